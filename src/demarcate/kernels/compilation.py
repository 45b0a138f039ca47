"""The decorators that compile functions with Numba."""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any

from numba import jit, types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Flags, compile_extra
from numba.core.registry import cpu_target
from numba.extending import lower_builtin, type_callable

from demarcate.kernels.cache import KernelCache

_OPTIONS: dict[str, Any] = {
    "nopython": True,
    "error_model": "numpy",
    # No `nnan` or `ninf`, because a diverging run has to produce NaN. `reassoc` lets LLVM
    # vectorise sums in plain loops; it does not apply to the explicit vectors of `lanes`.
    "fastmath": {"contract", "reassoc", "nsz"},
    # Kernels allocate nothing, so they need no reference counts.
    "_nrt": False,
    "no_cfunc_wrapper": True,
    "no_rewrites": True,
}


def kernel(function: Callable[..., Any], nogil: bool = True) -> Any:
    """Compile, on first use, a function that Python calls. It releases the GIL and is cached."""
    dispatcher: Any = jit(function, nogil=nogil, **_OPTIONS)
    dispatcher._cache = KernelCache(function)
    return dispatcher


def brief_kernel(function: Callable[..., Any]) -> Any:
    """Compile a kernel that keeps the GIL, because it runs for less time than a thread switch."""
    return kernel(function, nogil=False)


class _UnoptimisedLibrary(JITCodeLibrary):
    """LLVM code that is optimised, and turned into machine code, only as a part of a kernel."""

    def _optimize_functions(self, _: Any) -> None:
        pass

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def routine(function: Callable[..., Any], inline: bool = False) -> Any:
    """Compile a function that only kernels call.

    Under `njit`, it would be optimised and turned into machine code on its own, again in each of
    its callers, and all that once more for each constant argument.
    """

    @cache
    def compiled(*kinds: Any) -> Any:
        flags: Any = Flags()
        target = cpu_target.target_context
        options = _OPTIONS | {"no_cpython_wrapper": True, "forceinline": inline}
        cpu_target.options.parse_as_flags(flags, options)
        flags.no_compile = True
        library = _UnoptimisedLibrary(target.codegen(), function.__name__)
        return compile_extra(
            target.typing_context, target, function, kinds, None, flags, {}, library
        )

    def typer(*kinds: Any) -> Any:
        return compiled(*map(types.unliteral, kinds)).signature

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = compiled(*signature.args)
        context.add_linking_libs([result.library])
        return context.call_internal_no_propagate(builder, result.fndesc, signature, values)[1]

    typer.pysig = inspect.signature(function)  # type: ignore[attr-defined]
    type_callable(function)(lambda _: typer)
    lower_builtin(function, types.VarArg(types.Any))(lower)
    return function


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a small function into its callers, so that its vectors stay in registers."""
    return routine(function, inline=True)
