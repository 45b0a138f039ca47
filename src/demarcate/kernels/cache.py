"""The on-disk cache of compiled kernels.

It replaces Numba's ``cache=True``, which misses edits to other source files, raises if it cannot
write, and loads a damaged file, which can crash the process.
"""

import hashlib
import logging
import pickle
import secrets
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core import caching, serialize

_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_BUILD = hashlib.sha256(_SOURCES).hexdigest(), numba.__version__, llvmlite.__version__
_CHECKSUM_BYTES = 32


class KernelCache(caching.NullCache):
    """One kernel's compiled code, in a file for each signature and processor type.

    A file starts with a checksum of its name, its content, the kernel sources and the compiler's
    version. A file that is damaged or out of date fails the check, and is compiled and written
    again. There is no index file, so processes that compile at the same time cannot conflict.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._numba: Any = None
        # Numba chooses the folder, and raises if none is writable.
        with suppress(RuntimeError, OSError):
            self._numba = caching.CompileResultCacheImpl(function)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Return the compiled kernel, or None to have Numba compile it."""
        if content := self.stored(signature, context):
            # Numba's own cache would first load all of its compiler, which is slow. Kernels can do
            # without, as they do not use its runtime.
            return self._numba.rebuild(context, pickle.loads(content))
        _warn_once("Compiling for this processor. It takes some seconds; later runs use the cache.")
        return None

    def stored(self, signature: Any, context: Any) -> bytes | None:
        """Return the content of the kernel's file, if there is one that passes the check."""
        if self._numba:
            with suppress(OSError):
                path = self._path(signature, context.codegen())
                stored = path.read_bytes()
                checksum, content = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
                if checksum == _checksum(path, content):
                    return content
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Store the compiled kernel if possible."""
        if self._numba:
            if not self._numba.check_cachable(compiled):
                return
            content = serialize.dumps(self._numba.reduce(compiled))
            with suppress(OSError):
                path = self._path(signature, compiled.codegen)
                _replace(path, _checksum(path, content) + content)
                return
        _warn_once(
            "The compiled code could not be saved, so the next run will compile it again. "
            "Set NUMBA_CACHE_DIR to a writable folder with free space."
        )

    def _path(self, signature: Any, codegen: Any) -> Path:
        variant = hashlib.sha256(repr((signature, codegen.magic_tuple())).encode()).hexdigest()
        folder = self._numba.locator.get_cache_path()
        return Path(folder, f"{self._numba.filename_base}.{variant[:16]}.nbc")


def _checksum(path: Path, content: bytes) -> bytes:
    return hashlib.sha256(repr((_BUILD, path.name)).encode() + content).digest()


def _replace(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_suffix(f".{secrets.token_hex(4)}")
    try:
        temporary.write_bytes(content)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


@cache
def _warn_once(message: str) -> None:
    logging.getLogger("demarcate").warning(message)
