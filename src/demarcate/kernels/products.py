"""The two matrix products of training, in blocks whose sums stay in registers."""

from collections.abc import Callable
from itertools import cycle
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from demarcate.kernels.compilation import routine
from demarcate.kernels.lanes import (
    VECTOR_BYTES,
    Pointer,
    address_of,
    broadcast,
    intrinsic,
    lane_sums,
)

# A vector takes two registers, of which AVX-512 has 32 and AVX2 has 16.
_UNITS_PER_BLOCK = VECTOR_BYTES // 16


def _element(builder: Any, pointer: Any, kind: Any, *offsets: Any) -> Any:
    """Return the address of the element of the LLVM type `kind` at the sum of the offsets."""
    address = address_of(builder, pointer)
    for offset in offsets:
        index = cgutils.intp_t(offset) if isinstance(offset, int) else offset
        address = builder.gep(address, [index], inbounds=True, source_etype=kind)
    return address


def _read(builder: Any, pointer: Any, kind: Any, *offsets: Any) -> Any:
    return builder.load(_element(builder, pointer, kind, *offsets), align=4, typ=kind)


def _sums_of_products(
    builder: Any, kind: Any, size: int, count: Any, factors: Callable[[Any], list[tuple[Any, Any]]]
) -> list[Any]:
    """Emit a loop of `count` turns, which adds the pairs' products to `size` sums in rotation."""
    sums = [cgutils.alloca_once_value(builder, kind(None)) for _ in range(size)]
    with cgutils.for_range(builder, count) as loop:
        for pair, target in zip(factors(loop.index), cycle(sums)):
            product = builder.fmul(*pair, flags=["contract"])
            builder.store(builder.fadd(builder.load(target), product, flags=["contract"]), target)
    return [builder.load(target) for target in sums]


def _combiner(units: int) -> Any:
    """Make `combine` for a fixed number of units."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        inputs, count, weights, input_step, unit_step, sums = values
        vector = context.get_value_type(signature.args[0].target)

        def factors(i: Any) -> list[tuple[Any, Any]]:
            x, row = _read(builder, inputs, vector, i), builder.mul(i, input_step)
            places = (builder.mul(unit_step, unit_step.type(j)) for j in range(units))
            chosen = (_read(builder, weights, vector.element, row, place) for place in places)
            return [(x, broadcast(builder, weight, vector)) for weight in chosen]

        for j, value in enumerate(_sums_of_products(builder, vector, units, count, factors)):
            builder.store(value, _element(builder, sums, vector, j), align=4)

    @intrinsic
    def block(
        _: Any, x: Any, count: Any, w: Any, input_step: Any, unit_step: Any, sums: Any
    ) -> Any:
        return types.void(x, types.intp, w, types.intp, types.intp, sums), lower

    return block


def _correlator(rows: int, columns: int) -> Any:
    """Make a function that adds Σ left[i] · right[j] to target[i · down + j · across]."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        left, right, strips, stride, target, down, across = values
        vector = context.get_value_type(signature.args[0].target)
        # Both halves of a vector go into one register, as its lanes are added up in the end.
        half, scalar = ir.VectorType(vector.element, vector.count // 2), vector.element

        def factors(strip: Any) -> list[tuple[Any, Any]]:
            start, pairs = builder.mul(strip, stride), []
            for part in range(2):
                xs, es = (
                    [_read(builder, side, half, start, start, 2 * n + part) for n in range(many)]
                    for side, many in ((left, rows), (right, columns))
                )
                pairs += [(x, e) for e in es for x in xs]
            return pairs

        sums = _sums_of_products(builder, half, rows * columns, strips, factors)
        for i in range(rows):
            totals = lane_sums(builder, sums[i::rows])
            for j in range(columns):
                place = builder.mul(down, down.type(i)), builder.mul(across, across.type(j))
                value = builder.extract_element(totals, cgutils.int32_t(j))
                value = builder.fadd(_read(builder, target, scalar, *place), value)
                builder.store(value, _element(builder, target, scalar, *place))

    @intrinsic
    def block(
        _: Any, left: Any, right: Any, strips: Any, stride: Any, target: Any, down: Any, across: Any
    ) -> Any:
        whole = types.intp
        return types.void(left, right, whole, whole, target, whole, whole), lower

    return block


_combine_block, _combine_one = _combiner(_UNITS_PER_BLOCK), _combiner(1)
_three_by_four, _one_by_four, _one_by_one = _correlator(3, 4), _correlator(1, 4), _correlator(1, 1)


@routine
def combine(
    inputs: Pointer,
    count: int,
    weights: Pointer,
    input_step: int,
    unit_step: int,
    sums: Pointer,
    units: int,
) -> None:
    """Set sums[j] = Σᵢ inputs[i] · weights[i · input_step + j · unit_step]."""
    blocked = units - units % _UNITS_PER_BLOCK
    for j in range(0, blocked, _UNITS_PER_BLOCK):
        _combine_block(inputs, count, weights + j * unit_step, input_step, unit_step, sums + j)
    for j in range(blocked, units):
        _combine_one(inputs, count, weights + j * unit_step, input_step, unit_step, sums + j)


@routine
def correlate(
    inputs: Pointer,
    count: int,
    errors: Pointer,
    units: int,
    strips: int,
    stride: int,
    gradient: Pointer,
) -> None:
    """Add Σ inputs[i] · errors[j], over the rows of all strips, to gradient[i · units + j].

    The strips lie `stride` vectors apart.
    """
    threes, fours, blocked = count - count % 3, count - count % 4, units - units % 4
    for j in range(0, blocked, 4):
        target = gradient + j
        for i in range(0, threes, 3):
            _three_by_four(inputs + i, errors + j, strips, stride, target + i * units, units, 1)
        for i in range(threes, count):
            _one_by_four(inputs + i, errors + j, strips, stride, target + i * units, 0, 1)
    for j in range(blocked, units):
        target = gradient + j
        for i in range(0, fours, 4):
            _one_by_four(errors + j, inputs + i, strips, stride, target + i * units, 0, units)
        for i in range(fours, count):
            _one_by_one(errors + j, inputs + i, strips, stride, target + i * units, 0, 0)
