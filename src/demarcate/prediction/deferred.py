"""A value that is computed when it is first needed."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


class Deferred(Generic[Value]):
    """A value, or the function that gives it. A copy or a pickle has only the value.

    Two threads may both call the function, so it must give the same value each time.
    """

    def __init__(self, value: Value | Callable[[], Value]) -> None:
        self._held: Any = value

    def get(self) -> Value:
        """Return the value, and let go of whatever the function held."""
        held = self._held
        if callable(held):
            held = self._held = held()
        return held

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.get(),)
