"""Compiled arithmetic on arrays and scalars. Nothing here checks its arguments' shapes."""
