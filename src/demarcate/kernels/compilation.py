"""How kernels are compiled and cached."""

import hashlib
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba import njit
from numba.core import event

# No `nnan` or `ninf`: a diverging run has to show its NaNs. `reassoc` lets plain loops over
# parameters vectorise their sums; it does not touch the explicit vectors of `lanes`.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}}
_INNER_OPTIONS = {**_OPTIONS, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}

_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_SOURCE_DIGEST = hashlib.sha256(_SOURCES).hexdigest()[:10]


def kernel(function: Callable[..., Any], nogil: bool = True) -> Any:
    """Compile an entry point on first use. It releases the GIL and is cached on disk."""
    # Numba names the cache file after the function and misses edits to other files.
    function.__qualname__ += f"_{_SOURCE_DIGEST}"
    try:
        return njit(function, cache=True, nogil=nogil, **_OPTIONS)
    except RuntimeError:  # No folder is writable, so every process compiles for itself.
        return njit(function, nogil=nogil, **_OPTIONS)


def brief_kernel(function: Callable[..., Any]) -> Any:
    """Compile an entry point that keeps the GIL: it ends sooner than another thread could wake."""
    return kernel(function, nogil=False)


def routine(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call."""
    return njit(function, **_INNER_OPTIONS)


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a small function into its callers, so that its vectors stay in registers."""
    return njit(function, forceinline=True, **_INNER_OPTIONS)


class _Announcer(event.Listener):
    """Explains the pause, once, when one of our kernels is not in the cache."""

    announced = False

    def on_start(self, started: event.Event) -> None:
        function = started.data["dispatcher"].py_func
        if not self.announced and function.__qualname__.endswith(_SOURCE_DIGEST):
            self.announced = True
            logging.getLogger("demarcate").warning(
                "Compiling for this processor. It takes some seconds; later runs use the cache."
            )

    def on_end(self, ended: event.Event) -> None:
        """Nothing is left to say."""


event.register("numba:compile", _Announcer())
