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
    results : dict
        The names of values that callers want to find again, under keys of their choice.
    """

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

    def any(self, mask: str) -> str:
        """Return whether each row of a mask has a true entry, shape (rows, 1)."""
        return self.add("Greater", self.add("ReduceSum", self.cast(mask, np.float64), [1]), 0.0)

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
        array = array.astype({"f": np.float64, "i": np.int64}.get(array.dtype.kind, array.dtype))
        if (key := fingerprint(array)) not in self._constants:
            name = self._new_name("constant")
            self._constants[key] = self._onnx.numpy_helper.from_array(array, name)
        return self._constants[key].name

    def _new_name(self, kind: str) -> str:
        return f"{kind}_{next(self._numbers)}"

    def _type_code(self, dtype: Any) -> int:
        return self._onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
