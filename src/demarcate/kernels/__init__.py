"""Numba kernels on arrays and scalars. They do not check shapes; their callers must."""
