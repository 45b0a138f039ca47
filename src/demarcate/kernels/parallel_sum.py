"""How the threads inside one kernel share its chunks of rows, without the GIL.

A step of a small model is shorter than the time it takes to wake a thread. So helpers stay inside
the kernel between steps and watch a board, on which the leader posts a wave of chunks. Whoever is
free claims the next one, so a helper that is absent delays nothing. Each chunk has its own row of
sums, and the leader adds the rows in order, so the result does not depend on who did what.

Shared arguments:

board : integers, zero at first but for the number of chunks at `CHUNKS`
wave : int
    For the leader, the wave's first chunk. A helper passes `HELPING`.
sums : (chunks of a wave, size + 1 or more)
    A chunk's gradient or moments, and in the last place its loss.
result : (size,) float64
    The sums of this wave and those before it. If it is empty, only the loss is computed.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from demarcate.kernels.compilation import inlined, routine
from demarcate.kernels.lanes import CPU_FEATURES, Pointer, intrinsic, scalars

HELPING = -1
# What several threads write has a cache line of its own.
CHUNKS, WANTS_SUMS, DISMISSED, WAITED, _OFFSET, _POSTED = range(6)
_CLAIMED, _DONE, BOARD_SIZE = 16, 32, 48

_HAS_PAUSE = "+sse2" in CPU_FEATURES
# Roughly a millisecond of looking at the board.
PATIENT_SPINS = 40_000 if _HAS_PAUSE else 2_000_000


@intrinsic
def _peek(_: Any, place: Any) -> Any:
    return types.int64(place), lambda _, builder, __, values: builder.load_atomic(
        values[0], "acquire", 8
    )


@intrinsic
def _add(_: Any, place: Any, amount: Any) -> Any:
    return types.int64(place, types.int64), lambda _, builder, __, values: builder.atomic_rmw(
        "add", *values, "acq_rel"
    )


@intrinsic
def _swap_if(_: Any, place: Any, expected: Any, wanted: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.extract_value(builder.cmpxchg(*values, "acq_rel", "acquire"), 1)

    return types.boolean(place, types.int64, types.int64), lower


@intrinsic
def _pause(_: Any) -> Any:
    """Leave the core's units to its other hardware thread for a moment."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if _HAS_PAUSE:
            kind = ir.FunctionType(ir.VoidType(), [])
            builder.call(builder.module.declare_intrinsic("llvm.x86.sse2.pause", (), kind), [])
        return context.get_dummy_value()

    return types.void(), lower


@inlined
def enter(board: Pointer, wave: int, slots: int, wants_sums: bool) -> int:
    """Return this thread's first chunk, or −1 to leave the kernel. The leader posts the wave."""
    if wave == HELPING:
        return _claim(board, wave)
    board[WANTS_SUMS], board[_OFFSET] = wants_sums, wave - board[_POSTED]
    _add(board + _CLAIMED, 1)
    _add(board + _POSTED, min(slots, board[CHUNKS] - wave))
    return wave


@inlined
def finish(board: Pointer, wave: int) -> int:
    """Report a chunk as done, and return the next one, or −1 to leave the kernel."""
    _add(board + _DONE, 1)
    return _claim(board, wave)


@routine
def _claim(board: Pointer, wave: int) -> int:
    spins = 0
    while True:
        ticket, posted = _peek(board + _CLAIMED), _peek(board + _POSTED)
        if wave == HELPING and (spins > PATIENT_SPINS or _peek(board + DISMISSED)):
            return -1
        if ticket < posted:
            if _swap_if(board + _CLAIMED, ticket, ticket + 1):
                return ticket + board[_OFFSET]
        elif wave != HELPING and _peek(board + _DONE) == posted:
            board[WAITED] = spins
            return -1
        spins += 1
        _pause()


@inlined
def chunk_start(board: Pointer, chunk: int, strips: int) -> int:
    """Return a chunk's first strip. The leader's chunk is never the shorter one."""
    return -(-chunk * strips // board[CHUNKS])


@routine
def gather(board: Pointer, wave: int, sums: np.ndarray, result: np.ndarray) -> float:
    """For the leader, add the wave's sums to `result` and return its loss."""
    value, target = 0.0, scalars(result)
    for slot in range(0 if wave == HELPING else min(len(sums), board[CHUNKS] - wave)):
        source = scalars(sums) + slot * sums.shape[1]
        value += source[sums.shape[1] - 1]
        for i in range(len(result)):
            target[i] = source[i] + (target[i] if wave or slot else 0.0)
    return value
