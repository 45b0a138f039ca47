"""A small builder of ONNX graphs, which names values and stores equal constants once."""

from collections.abc import Callable, Hashable, Sequence
from importlib.metadata import version
from itertools import count
from typing import TYPE_CHECKING, Any

import numpy as np

from demarcate.errors import import_extra

if TYPE_CHECKING:
    from onnx import ModelProto

# Those of ONNX 1.8, from 2020.
_OPSET, _IR_VERSION = 13, 7
# Each logical operator as a test of how many operands are true.
_COUNTS = {
    "Not": ("Less", 0.5),
    "Or": ("Greater", 0.5),
    "And": ("Greater", 1.5),
    "Xor": ("Equal", 1.0),
}

#: The NumPy type and the number of axes of a subgraph's input or output.
Signature = Sequence[tuple[Any, int]]


def fingerprint(value: Any) -> Hashable:
    """Return a key that is equal for arrays of the same type, shape and content."""
    array = np.asarray(value)
    return (
        array.dtype,
        array.shape,
        repr(array.tolist()) if array.dtype == object else array.tobytes(),
    )


class Graph:
    """A graph under construction. Its methods take and return the names of values.

    Attributes
    ----------
    real : NumPy type
        That of the arithmetic, and so of all constants that are not whole numbers.
    results : dict
        The names of values that callers want to find again, under keys of their choice.
    """

    real: Any = np.float64

    def __init__(self) -> None:
        self.results: dict[Hashable, str] = {}
        self._onnx = import_extra("onnx", "onnx")
        self._nodes: list[Any] = []
        self._constants: dict[Hashable, Any] = {}
        self._numbers = count()

    def add(self, operator: str, *operands: Any, output: str = "", **attributes: Any) -> str:
        """Add a node and return its output. An operand is a name, a number or an array."""
        output = output or self._new_name(operator)
        self._add_node(operator, operands, [output], attributes)
        return output

    def shared(self, operator: str, *operands: Any, **attributes: Any) -> str:
        """Like `add`, but return the output of an equal node if this method has added one."""
        key = operator, *map(fingerprint, operands), *attributes.items()
        if key not in self.results:
            self.results[key] = self.add(operator, *operands, **attributes)
        return self.results[key]

    def add_pair(self, operator: str, *operands: Any, **attributes: Any) -> list[str]:
        """Like `add`, for a node with two outputs."""
        outputs = [self._new_name(operator), self._new_name(operator)]
        self._add_node(operator, operands, outputs, attributes)
        return outputs

    def cast(self, values: str, dtype: Any, output: str = "") -> str:
        """Convert values to a NumPy type."""
        return self.add("Cast", values, to=self._type_code(dtype), output=output)

    def is_nan(self, values: str) -> str:
        """Return a mask of the NaNs. Older onnxruntimes lack IsNaN for float64."""
        return self.add("Not", self.add("Equal", values, values))

    def arcsinh(self, values: str) -> str:
        """Return the inverse hyperbolic sine, which onnxruntime has in float32 only."""
        root = self.add("Sqrt", self.add("Add", self.add("Mul", values, values), 1.0))
        size = self.add("Log", self.add("Add", self.add("Abs", values), root))
        return self.add("Mul", self.add("Sign", values), size)

    def any(self, mask: str) -> str:
        """Return whether each row of a mask has a true entry, shape (rows, 1)."""
        return self.add("Greater", self.add("ReduceSum", self.cast(mask, self.real), [1]), 0.0)

    def subgraph(
        self, build: Callable[..., Sequence[str]], inputs: Signature, outputs: Signature
    ) -> Any:
        """Return the body of an If, Loop or Scan, in which the enclosing graph's values are known.

        `build` gets the names of the inputs, adds the nodes, and returns the names of the outputs.
        """
        outer, self._nodes = self._nodes, []
        arguments = [self._new_name("argument") for _ in inputs]
        results = build(*arguments)
        nodes, self._nodes = self._nodes, outer

        def declared(names: Sequence[str], signature: Signature) -> list[Any]:
            pairs = zip(names, signature, strict=True)
            return [self.declare(name, dtype, [None] * axes) for name, (dtype, axes) in pairs]

        return self._onnx.helper.make_graph(
            nodes, self._new_name("body"), declared(arguments, inputs), declared(results, outputs)
        )

    def declare(self, name: str, dtype: Any, shape: Sequence[int | str | None]) -> Any:
        """Describe an input or an output."""
        return self._onnx.helper.make_tensor_value_info(name, self._type_code(dtype), shape)

    def model(self, inputs: list[Any], outputs: list[Any]) -> "ModelProto":
        """Return the model made of the nodes so far."""
        helper, constants = self._onnx.helper, list(self._constants.values())
        return helper.make_model(
            helper.make_graph(self._nodes, "classifier", inputs, outputs, constants),
            opset_imports=[helper.make_opsetid("", _OPSET)],
            ir_version=_IR_VERSION,
            producer_name="demarcate",
            producer_version=version("demarcate"),
        )

    def _add_node(
        self, operator: str, operands: Sequence[Any], outputs: list[str], attributes: dict[str, Any]
    ) -> None:
        names = [each if isinstance(each, str) else self._constant(each) for each in operands]
        self._nodes.append(self._onnx.helper.make_node(operator, names, outputs, **attributes))

    def _constant(self, values: Any) -> str:
        array = np.asarray(values)
        if array.dtype.kind == "f":  # What is finite stays so in float32.
            largest = np.finfo(self.real).max
            array = np.where(np.isinf(array), array, array.astype(float).clip(-largest, largest))
        array = array.astype({"f": self.real, "i": np.int64}.get(array.dtype.kind, array.dtype))
        if (key := fingerprint(array)) not in self._constants:
            name = self._new_name("constant")
            self._constants[key] = self._onnx.numpy_helper.from_array(array, name)
        return self._constants[key].name

    def _new_name(self, kind: str) -> str:
        return f"{kind}_{next(self._numbers)}"

    def _type_code(self, dtype: Any) -> int:
        return self._onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


class PlainGraph(Graph):
    """A graph in float32 for OpenCV, whose version 4 has no logical operators or constants."""

    real = np.float32

    def add(self, operator: str, *operands: Any, output: str = "", **attributes: Any) -> str:
        """Add a node, or for logic some that count the true operands."""
        if operator == "Where" and not isinstance(operands[0], str):
            operands = self.add("Greater", 1.0 * operands[0], 0.5), *operands[1:]
        if operator not in _COUNTS:
            return super().add(operator, *operands, output=output, **attributes)
        first, *second = (self.cast(operand, self.real) for operand in operands)
        comparison, number = _COUNTS[operator]
        return self.add(comparison, self.add("Add", first, *second) if second else first, number)

    def arcsinh(self, values: str) -> str:
        """Return the inverse hyperbolic sine. Near 0 a series avoids the formula's rounding."""
        squares = self.add("Mul", values, values)
        series = self.add("Mul", values, self.add("Add", self.add("Mul", squares, -1 / 6), 1.0))
        return self.add("Where", self.add("Less", squares, 0.003), series, super().arcsinh(values))
