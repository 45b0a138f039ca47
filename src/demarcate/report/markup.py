"""Building HTML in which users' text stays text."""

from collections.abc import Iterable
from html import escape

from demarcate.display import printable


class Html(str):
    """Markup. Any other string is text, and is escaped."""


def tag(name: str, *content: object, **attributes: object) -> Html:
    """Return an element. `kind` is its class."""
    keys = ({"kind": "class"}.get(key, key) for key in attributes)
    pairs = zip(keys, attributes.values(), strict=True)
    stated = "".join(f' {key}="{escape(printable(value))}"' for key, value in pairs if value != "")
    return Html(f"<{name}{stated}>{together(content)}</{name}>")


def together(parts: Iterable[object]) -> Html:
    """Return markup and text, one after another."""
    return Html("".join(x if isinstance(x, Html) else escape(printable(x)) for x in parts))
