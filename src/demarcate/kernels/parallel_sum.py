"""How threads divide a loss kernel's rows among them, without the GIL.

A training step of a small model takes less time than waking a thread. So between steps the worker
threads stay inside the kernel and poll shared counters, through which the calling thread queues
chunks of rows. Any free thread claims the next chunk, so no one waits for a worker that has not
started. Each chunk has its own partial sums, and the calling thread adds them in order, so the
result does not depend on which thread did which chunk.

A loss kernel's first four arguments are:

counters : (COUNTERS_SIZE,) int64
    Shared by the threads. All start at zero, except for the number of chunks at `CHUNKS`.
first_chunk : int
    The first chunk of this call. A worker thread passes `WORKER` instead.
sums : (chunks per call, size + 1 or more)
    Each chunk's gradient or moments, with its loss in the last column.
result : (size,) float64
    The running total over all calls. If it is empty, only the loss is computed.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from demarcate.kernels.compilation import inlined, routine
from demarcate.kernels.lanes import CPU_FEATURES, Pointer, address_of, intrinsic, scalars

WORKER = -1
CHUNKS, WANTS_SUMS, STOP, FAILED, _OFFSET, _QUEUED = range(6)
# Every thread writes these two, so each has its own cache line.
_CLAIMED, _DONE, COUNTERS_SIZE = 16, 32, 48

_HAS_PAUSE = "+sse2" in CPU_FEATURES
# Roughly a millisecond of polling.
MAX_SPINS = 40_000 if _HAS_PAUSE else 2_000_000


@intrinsic
def _atomic_load(_: Any, counter: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load_atomic(address_of(builder, values[0]), "acquire", 8, typ=ir.IntType(64))

    return types.int64(counter), lower


@intrinsic
def _atomic_add(_: Any, counter: Any, amount: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.atomic_rmw("add", address_of(builder, values[0]), values[1], "acq_rel")

    return types.int64(counter, types.int64), lower


@intrinsic
def _compare_and_swap(_: Any, counter: Any, expected: Any, wanted: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        outcome = builder.cmpxchg(address_of(builder, values[0]), *values[1:], "acq_rel", "acquire")
        return builder.extract_value(outcome, 1)

    return types.boolean(counter, types.int64, types.int64), lower


@intrinsic
def _pause(_: Any) -> Any:
    """Tell the processor that this is a spin loop, so that it favours the core's other thread."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if _HAS_PAUSE:
            kind = ir.FunctionType(ir.VoidType(), [])
            builder.call(builder.module.declare_intrinsic("llvm.x86.sse2.pause", (), kind), [])
        return context.get_dummy_value()

    return types.void(), lower


@inlined
def enter(counters: Pointer, first_chunk: int, slots: int, wants_sums: bool) -> int:
    """Queue this call's chunks, unless on a worker. Return a chunk to do, or −1 for none."""
    if first_chunk == WORKER:
        return _claim(counters, first_chunk)
    counters[WANTS_SUMS], counters[_OFFSET] = wants_sums, first_chunk - counters[_QUEUED]
    _atomic_add(counters + _CLAIMED, 1)
    _atomic_add(counters + _QUEUED, min(slots, counters[CHUNKS] - first_chunk))
    return first_chunk


@inlined
def finish(counters: Pointer, first_chunk: int) -> int:
    """Count a chunk as done. Return the next chunk to do, or −1 for none."""
    _atomic_add(counters + _DONE, 1)
    return _claim(counters, first_chunk)


@routine
def _claim(counters: Pointer, first_chunk: int) -> int:
    spins = 0
    while True:
        claimed, queued = _atomic_load(counters + _CLAIMED), _atomic_load(counters + _QUEUED)
        if _atomic_load(counters + FAILED):
            return -1
        if first_chunk == WORKER and (spins > MAX_SPINS or _atomic_load(counters + STOP)):
            return -1
        if claimed < queued:
            if _compare_and_swap(counters + _CLAIMED, claimed, claimed + 1):
                return claimed + counters[_OFFSET]
        elif first_chunk != WORKER and _atomic_load(counters + _DONE) == queued:
            return -1
        spins += 1
        _pause()


@inlined
def chunk_start(counters: Pointer, chunk: int, strips: int) -> int:
    """Return a chunk's first strip. Rounding up gives the calling thread a longest chunk."""
    return -(-chunk * strips // counters[CHUNKS])


@routine
def gather(counters: Pointer, first_chunk: int, sums: np.ndarray, result: np.ndarray) -> float:
    """Add this call's partial sums to `result` and return their loss, unless on a worker."""
    value, target = 0.0, scalars(result)
    for slot in range(
        0 if first_chunk == WORKER else min(len(sums), counters[CHUNKS] - first_chunk)
    ):
        source = scalars(sums) + slot * sums.shape[1]
        value += source[sums.shape[1] - 1]
        for i in range(len(result)):
            target[i] = source[i] + (target[i] if first_chunk or slot else 0.0)
    return value
