"""The kernels' own LLVM types."""

from numba import types
from numba.core.registry import cpu_target

from demarcate.kernels.lanes import _PointerType, _VectorType


def test_pointers_are_opaque():
    for target in types.int64, _VectorType(types.float32):
        pointer = cpu_target.target_context.get_value_type(_PointerType(target))
        assert str(pointer) == "{ptr}"
