"""Compiling a mixture's kernels in a second process, while the first compiles a network's.

Numba compiles on one thread at a time. The two processes share nothing but the cache, so if the
second is late or fails, the first compiles those kernels itself.
"""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from numba import float64, int64

from demarcate.kernels.clusters import move_centres, seed_centres
from demarcate.kernels.mixture import build_terms, mixture_loss, mixture_scores

_INTEGERS, _VECTOR, _MATRIX, _CUBE = int64[::1], float64[::1], float64[:, ::1], float64[:, :, ::1]
_SUMMING = _INTEGERS, int64, _MATRIX, _VECTOR, _CUBE, _CUBE

# In the order in which a fit needs them.
SIGNATURES: dict[Any, tuple[Any, ...]] = {
    seed_centres: (_MATRIX, _VECTOR, _MATRIX, _MATRIX, _MATRIX),
    move_centres: (_MATRIX, _VECTOR, int64, _MATRIX, _VECTOR, _CUBE, _MATRIX),
    build_terms: (_VECTOR, _INTEGERS, _INTEGERS, _VECTOR, _MATRIX, _MATRIX),
    mixture_loss: (*_SUMMING, _MATRIX, _INTEGERS, int64, float64),
    mixture_scores: (_MATRIX, _INTEGERS, _CUBE, _MATRIX, _CUBE),
}


@contextmanager
def precompiling_mixtures() -> Iterator[None]:
    """Run the second process during the block, unless the cache already has its work."""
    with ExitStack() as stack:
        if not mixture_loss._cache.stored(SIGNATURES[mixture_loss], mixture_loss.targetctx):
            # -P keeps the user's own Python files in the working folder from being imported.
            command, nowhere = [sys.executable, "-P", "-m", __name__], subprocess.DEVNULL
            with suppress(OSError):
                process = subprocess.Popen(command, stdin=nowhere, stdout=nowhere, stderr=nowhere)
                stack.enter_context(process)
                stack.callback(process.kill)
        yield


if __name__ == "__main__":
    for dispatcher, signature in SIGNATURES.items():
        dispatcher.compile(signature)
