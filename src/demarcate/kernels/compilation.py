"""The decorators that compile functions with Numba."""

from collections.abc import Callable
from typing import Any

from numba import njit

from demarcate.kernels.cache import KernelCache

# No `nnan` or `ninf`, because a diverging run has to produce NaN. `reassoc` lets LLVM vectorise
# sums in plain loops; it does not apply to the explicit vectors of `lanes`.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}}
_INNER_OPTIONS = {**_OPTIONS, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def kernel(function: Callable[..., Any], nogil: bool = True) -> Any:
    """Compile, on first use, a function that Python calls. It releases the GIL and is cached."""
    dispatcher: Any = njit(function, nogil=nogil, **_OPTIONS)
    dispatcher._cache = KernelCache(function)
    return dispatcher


def brief_kernel(function: Callable[..., Any]) -> Any:
    """Compile a kernel that keeps the GIL, because it runs for less time than a thread switch."""
    return kernel(function, nogil=False)


def routine(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call."""
    return njit(function, **_INNER_OPTIONS)


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a small function into its callers, so that its vectors stay in registers."""
    return njit(function, forceinline=True, **_INNER_OPTIONS)
