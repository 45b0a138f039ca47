"""Parsing XML safely, and finding things in it. Names are compared without their namespaces."""

import codecs
from typing import Any
from xml.etree.ElementTree import Element, ParseError, TreeBuilder

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser

from demarcate.errors import DemarcateError, quoted
from demarcate.limits import MAX_XML_BYTES, MAX_XML_DEPTH, MAX_XML_ELEMENTS


def is_xml(content: bytes) -> bool:
    """Tell whether a file that begins so is XML, in UTF-8 or UTF-16."""
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return content[:4096].decode("utf-16" if wide else "utf-8-sig", "ignore").lstrip()[:1] == "<"


class _BoundedTree(TreeBuilder):
    def __init__(self) -> None:
        super().__init__()
        self.elements = self.depth = 0

    def start(self, tag: Any, attrs: Any) -> Element:
        self.elements += 1
        self.depth += 1
        if self.elements > MAX_XML_ELEMENTS or self.depth > MAX_XML_DEPTH:
            raise DemarcateError(
                f"It is past the limit of {MAX_XML_ELEMENTS:,} elements, or of {MAX_XML_DEPTH} "
                "levels. Check that it is the right file."
            )
        return super().start(tag, {_local(key): value for key, value in attrs.items()})

    def end(self, tag: Any) -> Element:
        self.depth -= 1
        return super().end(tag)


def parse(content: bytes) -> Element:
    """Return the root of a document. Nothing outside it is ever read."""
    if len(content) > MAX_XML_BYTES:
        raise DemarcateError(
            f"It is larger than a Gating-ML file may be ({MAX_XML_BYTES // 2**20} MiB). "
            "Check that it is the right file."
        )
    parser = DefusedXMLParser(target=_BoundedTree(), forbid_dtd=True)
    try:
        parser.feed(content)
        return parser.close()
    except DemarcateError:
        raise
    except DefusedXmlException:
        raise DemarcateError(
            "It has a DOCTYPE, which could define entities or refer to other files. Gating-ML "
            "needs none: remove it."
        ) from None
    except (ParseError, LookupError, ValueError) as error:
        raise DemarcateError(f"It is damaged, and is not valid XML ({error}).") from error


def tag(element: Element) -> str:
    """Return an element's name."""
    return _local(element.tag)


def children(element: Element, name: str) -> list[Element]:
    """Return the children with some name."""
    return [child for child in element if tag(child) == name]


def child(element: Element, *names: str) -> Element:
    """Return the only child with one of some names."""
    found = [child for child in element if tag(child) in names]
    if len(found) != 1:
        raise DemarcateError(f"<{tag(element)}> needs one <{'> or <'.join(names)}>.")
    return found[0]


def text(element: Element, attribute: str) -> str:
    """Return an attribute that must be there."""
    if not (value := element.get(attribute)):
        raise DemarcateError(f'<{tag(element)}> needs the attribute "{attribute}".')
    return value


def flag(element: Element, attribute: str, default: bool = False) -> bool:
    """Return an attribute that is true or false."""
    value = element.get(attribute, str(default)).strip().lower()
    if value not in ("true", "1", "false", "0"):
        raise DemarcateError(f'"{attribute}" must be true or false, not {quoted(value)}.')
    return value in ("true", "1")


def number(spelling: str | None) -> float:
    """Return the number that some text spells."""
    try:
        if (value := float(spelling or "")) == value:
            return value
    except ValueError:
        pass
    raise DemarcateError(f"{quoted(spelling or '')} is not a number.")


def values(element: Element, name: str) -> list[float]:
    """Return the "value" attributes of the children with some name."""
    return [number(text(entry, "value")) for entry in children(element, name)]


def _local(name: str) -> str:
    return name.rpartition("}")[2]
