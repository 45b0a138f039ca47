"""Explicit SIMD vectors for Numba.

A `Vector` has several lanes, each holding one number. The data is stored in strips: groups of as
many rows as there are lanes, so that one vector holds one column of a strip. A kernel then reads
like the arithmetic for a single row, and LLVM maps it to the processor's registers.

Vectors support ``+ - * /``, `max`, `min` and comparisons, also with scalars. A `Pointer` indexes
vectors or scalars as in C, without bounds checks or reference counts.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, extending, types
from numba.core.codegen import get_host_cpu_features
from numba.extending import lower_builtin, models, register_model, type_callable

Vector = Any
Pointer = Any

_CHOSEN_FEATURES = getattr(config, "CPU_FEATURES", None)
CPU_FEATURES = get_host_cpu_features() if _CHOSEN_FEATURES is None else _CHOSEN_FEATURES
# Two registers, so that the processor has work while it waits for a result.
VECTOR_BYTES = 128 if "+avx512f" in CPU_FEATURES else 64

# Callers leave out an intrinsic's first argument, which a type checker cannot know.
intrinsic: Callable[..., Any] = extending.intrinsic

_INT32 = ir.IntType(32)
_POINTER_STRUCT = ir.LiteralStructType([ir.PointerType()])


def lane_count(dtype: np.dtype | type) -> int:
    """Return the number of rows in a strip."""
    return VECTOR_BYTES // np.dtype(dtype).itemsize


def aligned_zeros(shape: tuple[int, ...], dtype: np.dtype | type) -> np.ndarray:
    """Return zeros that start on a cache line, so that no vector straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)


class _VectorType(types.Type):
    def __init__(self, scalar: Any, is_mask: bool = False) -> None:
        self.scalar, self.is_mask = scalar, is_mask
        self.count = VECTOR_BYTES * 8 // scalar.bitwidth
        super().__init__(f"{'Mask' if is_mask else 'Vector'}({scalar})")


class _PointerType(types.Type):
    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"Pointer({target})")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _VectorType) -> None:
        element = ir.IntType(1) if kind.is_mask else manager.lookup(kind.scalar).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.count))


@register_model(_PointerType)
class _PointerModel(models.PrimitiveModel):
    """An opaque LLVM pointer, in a struct because Numba cannot keep a bare one in a variable."""

    def __init__(self, manager: Any, kind: _PointerType) -> None:
        super().__init__(manager, kind, _POINTER_STRUCT)

    # Functions receive the bare pointer, so that LLVM can work out what it aliases.
    def get_argument_type(self) -> Any:
        return ir.PointerType()

    def as_argument(self, builder: Any, value: Any) -> Any:
        return address_of(builder, value)

    def from_argument(self, builder: Any, value: Any) -> Any:
        return _pointer_to(builder, value)


def address_of(builder: Any, pointer: Any) -> Any:
    """Return the LLVM pointer inside a `Pointer`."""
    return builder.extract_value(pointer, 0)


def _pointer_to(builder: Any, address: Any) -> Any:
    return builder.insert_value(_POINTER_STRUCT(ir.Undefined), address, 0)


def _shuffle(builder: Any, first: Any, second: Any, picks: Sequence[int]) -> Any:
    order = ir.Constant(ir.VectorType(_INT32, len(picks)), list(picks))
    return builder.shuffle_vector(first, second, order)


def broadcast(builder: Any, scalar: Any, kind: Any) -> Any:
    """Copy an LLVM number to every lane of the LLVM vector type `kind`."""
    blank = kind(ir.Undefined)
    first = builder.insert_element(blank, scalar, _INT32(0))
    return _shuffle(builder, first, blank, [0] * kind.count)


def _as(context: Any, builder: Any, value: Any, given: Any, wanted: Any) -> Any:
    """Convert a value to the type `wanted`, copying a scalar to every lane of a vector."""
    if not isinstance(wanted, _VectorType) or isinstance(given, _VectorType):
        return context.cast(builder, value, given, wanted)
    scalar = context.cast(builder, value, given, wanted.scalar)
    return broadcast(builder, scalar, context.get_value_type(wanted))


def _vector_among(*kinds: Any) -> _VectorType | None:
    return next((kind for kind in kinds if isinstance(kind, _VectorType)), None)


def _define_operator(symbol: Any, emit: Callable[..., Any], compares: bool = False) -> None:
    def result_type(left: Any, right: Any) -> Any:
        vector = _vector_among(left, right)
        return _VectorType(vector.scalar, compares) if vector else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = _vector_among(*signature.args)
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_as(context, builder, *pair, vector) for pair in pairs))

    type_callable(symbol)(lambda _: result_type)
    lower_builtin(symbol, _VectorType, _VectorType)(lower)
    lower_builtin(symbol, _VectorType, types.Number)(lower)
    lower_builtin(symbol, types.Number, _VectorType)(lower)


def _arithmetic(instruction: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"])


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(sign, a, b)


def _extremum(sign: str) -> Callable[..., Any]:
    # An ordered comparison is false for NaN, so a NaN in the first argument comes through.
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(sign, b, a), b, a)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_operator(getattr(operator, _name), _arithmetic(_instruction))
    _define_operator(getattr(operator, f"i{_name}"), _arithmetic(_instruction))
for _name, _sign in {"lt": "<", "gt": ">", "eq": "=="}.items():
    _define_operator(getattr(operator, _name), _comparison(_sign), compares=True)
_define_operator(max, _extremum(">"))
_define_operator(min, _extremum("<"))


@type_callable(operator.neg)
def _type_negation(_: Any) -> Any:
    return lambda value: _vector_among(value)


@lower_builtin(operator.neg, _VectorType)
def _negate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.fneg(values[0])


@intrinsic
def where(_: Any, mask: Any, chosen: Any, other: Any) -> Any:
    """Take `chosen` in the lanes where `mask` holds, and `other` in the rest."""
    vector = _VectorType(mask.scalar)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first, second = (
            _as(context, builder, values[i], signature.args[i], vector) for i in (1, 2)
        )
        return builder.select(values[0], first, second)

    return vector(mask, chosen, other), lower


@intrinsic
def filled(_: Any, like: Any, value: Any) -> Any:
    """Broadcast `value` to a vector of the type that the pointer `like` points to."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _as(context, builder, values[1], value, like.target)

    return like.target(like, value), lower


def lane_sums(builder: Any, parts: list[Any]) -> Any:
    """Return one LLVM vector of the sums of the lanes of 1, 2 or 4, which share the shuffles."""
    wanted, width, step = len(parts), parts[0].type.count, 1
    while len(parts) > 1:
        own = [lane + (width if lane & step else 0) for lane in range(width)]
        picks = own, [lane ^ step for lane in own]
        parts = [
            builder.fadd(*(_shuffle(builder, first, second, each) for each in picks))
            for first, second in zip(parts[::2], parts[1::2], strict=True)
        ]
        step *= 2
    (sums,) = parts
    while width > wanted:
        width //= 2
        halves = range(width), range(width, 2 * width)
        sums = builder.fadd(*(_shuffle(builder, sums, sums, half) for half in halves))
    return sums


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """Return the sum of the lanes."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lane = builder.extract_element(lane_sums(builder, list(values)), _INT32(0))
        return context.cast(builder, lane, vector.scalar, types.float64)

    return types.float64(vector), lower


def _pointer_into(array: Any, target: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        return _pointer_to(builder, data)

    return (_PointerType(target)(array), lower) if array.layout == "C" else None


@intrinsic
def vectors(_: Any, array: Any) -> Any:
    """Return a pointer that indexes a contiguous array by vectors."""
    return _pointer_into(array, _VectorType(array.dtype))


@intrinsic
def scalars(_: Any, array: Any) -> Any:
    """Return a pointer that indexes a contiguous array by single numbers."""
    return _pointer_into(array, array.dtype)


def _pointer_typer(symbol: Any, result: Callable[[_PointerType], Any]) -> None:
    def typer(pointer: Any, index: Any, value: Any = None) -> Any:
        fits = isinstance(pointer, _PointerType) and isinstance(index, types.Integer)
        return result(pointer) if fits else None

    type_callable(symbol)(lambda _: typer)


_pointer_typer(operator.add, lambda pointer: pointer)
_pointer_typer(operator.iadd, lambda pointer: pointer)
_pointer_typer(operator.getitem, lambda pointer: pointer.target)
_pointer_typer(operator.setitem, lambda _: types.void)


def _element_address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    start, element = (
        address_of(builder, values[0]),
        context.get_value_type(signature.args[0].target),
    )
    return builder.gep(start, [values[1]], inbounds=True, source_etype=element)


@lower_builtin(operator.add, _PointerType, types.Integer)
@lower_builtin(operator.iadd, _PointerType, types.Integer)
def _advance(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return _pointer_to(builder, _element_address(context, builder, signature, values))


@lower_builtin(operator.getitem, _PointerType, types.Integer)
def _read(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    element = context.get_value_type(signature.return_type)
    return builder.load(_element_address(context, builder, signature, values), align=4, typ=element)


@lower_builtin(operator.setitem, _PointerType, types.Integer, types.Any)
def _write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    pointer, _, given = signature.args
    value = _as(context, builder, values[2], given, pointer.target)
    builder.store(value, _element_address(context, builder, signature, values), align=4)
    return context.get_dummy_value()


@intrinsic
def is_single(_: Any, vector: Any) -> Any:
    """Tell, at compile time, whether the lanes are float32."""
    return types.boolean(vector), lambda *_: ir.IntType(1)(vector.scalar == types.float32)


def _bit_layout(vector: _VectorType) -> tuple[Any, int, int]:
    """Return a constructor of same-width integer vectors, the mantissa bits and exponent bias."""
    integers = ir.VectorType(ir.IntType(vector.scalar.bitwidth), vector.count)
    mantissa, bias = (23, 127) if vector.scalar == types.float32 else (52, 1023)
    return (lambda value: ir.Constant(integers, [value] * vector.count)), mantissa, bias


@intrinsic
def power_of_two(_: Any, shifted: Any) -> Any:
    """Return 2ⁿ, given a float whose lowest mantissa bits hold the whole number n."""
    constant, mantissa, bias = _bit_layout(shifted)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.add(builder.bitcast(values[0], constant(0).type), constant(bias))
        return builder.bitcast(builder.shl(bits, constant(mantissa)), values[0].type)

    return shifted(shifted), lower


@intrinsic
def binary_exponent(_: Any, vector: Any) -> Any:
    """Return ⌊log₂ x⌋ for positive x."""
    constant, mantissa, bias = _bit_layout(vector)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.lshr(builder.bitcast(values[0], constant(0).type), constant(mantissa))
        return builder.sitofp(builder.sub(bits, constant(bias)), values[0].type)

    return vector(vector), lower


def polynomial(single: Sequence[float], double: Sequence[float] = ()) -> Any:
    """Make a polynomial of a vector, with coefficients (constant first) for each precision."""

    @intrinsic
    def evaluate(_: Any, vector: Any) -> Any:
        coefficients = double if double and vector.scalar == types.float64 else single

        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            kind = values[0].type
            result, *rest = (ir.Constant(kind, [c] * kind.count) for c in reversed(coefficients))
            for coefficient in rest:
                product = _arithmetic("fmul")(builder, result, values[0])
                result = _arithmetic("fadd")(builder, product, coefficient)
            return result

        return vector(vector), lower

    return evaluate
