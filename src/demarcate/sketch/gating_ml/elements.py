"""Building XML in Gating-ML's namespaces, which FlowJo's workspaces use too."""

import re
from collections.abc import Iterable, Mapping
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from demarcate.errors import DemarcateError, quoted
from demarcate.sketch.gating_ml.standard import NAMESPACES

_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def new_root(tag: str, **plain: str) -> Element:
    """Return a root that declares the namespaces."""
    return Element(tag, plain | {f"xmlns:{prefix}": uri for prefix, uri in NAMESPACES.items()})


def to_text(root: Element) -> str:
    """Return a document, with a replacement for each character that XML cannot hold."""
    indent(root)
    body = _NOT_IN_XML.sub("\ufffd", tostring(root, "unicode"))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{body}\n'


def attributes(prefix: str, values: Mapping[str, Any]) -> dict[str, str]:
    """Return the values that are not None, as attributes in a namespace, if one is given."""
    start = f"{prefix}:" if prefix else ""
    return {start + key: str(value) for key, value in values.items() if value is not None}


def add(parent: Element, tag: str, /, **values: Any) -> Element:
    """Add a child whose attributes are in its own namespace."""
    return SubElement(parent, tag, attributes(tag.rpartition(":")[0], values))


def add_values(parent: Element, tag: str, values: Iterable[float]) -> None:
    """Add a child for each number."""
    for value in values:
        SubElement(parent, tag, attributes("data-type", {"value": value}))


def add_channels(parent: Element, names: Iterable[str], tag: str = "fcs-dimension") -> None:
    """Add a child for each channel."""
    for name in names:
        if _NOT_IN_XML.search(name):
            raise DemarcateError(f"XML cannot hold the control character in {quoted(name)}.")
        add(parent, f"data-type:{tag}", name=name)
