"""What all edits share: their registry, and finding things by id."""

from collections.abc import Callable, Iterable
from typing import Annotated, Any, TypeVar

from pydantic import ConfigDict, StringConstraints, validate_call

from demarcate.errors import DemarcateError
from demarcate.studio.editing.document import Reading
from demarcate.studio.editing.scene import Scene

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
Item = TypeVar("Item")
Edit = TypeVar("Edit", bound=Callable[..., Scene])

AS_IT_IS = Reading()
#: The edits by name, with their arguments checked.
EDITS: dict[str, Callable[..., Scene]] = {}
checking = validate_call(config=ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False))


def edit(function: Edit) -> Edit:
    """Offer a function to the page, under its name."""
    function.__annotations__["scene"] = Any  # It comes from the workspace, not from a page.
    EDITS[function.__name__] = checking(function)
    return function


def find(items: Iterable[Item], id: str | None, what: str) -> Item:
    """Return the item with an id. Another tab may have removed it."""
    for item in items:
        if dict(item)["id"] == id:  # type: ignore[call-overload]
            return item
    raise DemarcateError(f"That {what} is no longer there.")


def swapped(items: Iterable[Item], old: Item, *new: Item) -> list[Item]:
    """Return the items with others in the place of one."""
    return [x for item in items for x in (new if item is old else [item])]
