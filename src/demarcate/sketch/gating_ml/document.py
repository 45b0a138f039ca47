"""Parsing XML safely, and finding things in it. Names are compared without their namespaces."""

import codecs
from functools import lru_cache
from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder
from xml.sax import ContentHandler, SAXException

from defusedxml import DefusedXmlException
from defusedxml.expatreader import create_parser

from demarcate.errors import DemarcateError, quoted
from demarcate.limits import MAX_XML_ATTRIBUTES, MAX_XML_BYTES, MAX_XML_DEPTH, MAX_XML_ELEMENTS
from demarcate.sketch.gating_ml.standard import NAMESPACES


def is_xml(content: bytes) -> bool:
    """Tell whether a file that begins so is XML, in UTF-8 or UTF-16."""
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return content[:4096].decode("utf-16" if wide else "utf-8-sig", "ignore").lstrip()[:1] == "<"


class _BoundedTree(ContentHandler):
    """Builds a tree of local names. Expanding the prefixes would let a small file grow huge."""

    def __init__(self) -> None:
        super().__init__()
        self.builder = TreeBuilder()
        self.depth = 0

    def startElement(self, name: str, attrs: Any) -> None:
        if not self.depth:
            _check_root(name, attrs)
        self.depth += 1
        if self.depth > MAX_XML_DEPTH:
            raise _too_large(f"{MAX_XML_DEPTH} levels")
        own = {_local(key): value for key, value in attrs.items() if not key.startswith("xmlns")}
        self.builder.start(_local(name), own)

    def endElement(self, name: str) -> None:
        self.depth -= 1
        self.builder.end(_local(name))

    def characters(self, content: str) -> None:
        self.builder.data(content)


def _check_root(name: str, attrs: Any) -> None:
    prefix, _, local = name.rpartition(":")
    declared = attrs.get(f"xmlns:{prefix}" if prefix else "xmlns")
    if local != "Workspace" and (declared, local) != (NAMESPACES["gating"], "Gating-ML"):
        raise DemarcateError(
            "It is XML, but not Gating-ML 2.0 or a workspace of FlowJo 10. Export the gates as "
            "one of those."
        )


def parse(content: bytes) -> Element:
    """Return the root of Gating-ML or of a workspace. Nothing outside it is ever read."""
    if len(content) > MAX_XML_BYTES:
        raise _too_large(f"{MAX_XML_BYTES // 2**20} MiB")
    if content.count(b"<") - content.count(b"</") > MAX_XML_ELEMENTS:
        raise _too_large(f"{MAX_XML_ELEMENTS:,} elements")
    if content.count(b"=") > MAX_XML_ATTRIBUTES:
        raise _too_large(f"{MAX_XML_ATTRIBUTES:,} attributes")
    parser, tree = create_parser(forbid_dtd=True), _BoundedTree()
    parser.setContentHandler(tree)
    try:
        parser.feed(content)
        parser.close()
        return tree.builder.close()
    except DemarcateError:
        raise
    except DefusedXmlException:
        raise DemarcateError(
            "It has a DOCTYPE, which could define entities or refer to other files. A file "
            "of gates needs none: remove it."
        ) from None
    except (SAXException, LookupError, ValueError) as error:
        raise DemarcateError(
            f"It is damaged, and is not valid XML ({str(error).removeprefix('<unknown>:')})."
        ) from error


def children(element: Element, name: str) -> list[Element]:
    """Return the children with some name."""
    return [child for child in element if child.tag == name]


def child(element: Element, *names: str) -> Element:
    """Return the only child with one of some names."""
    found = [child for child in element if child.tag in names]
    if len(found) != 1:
        raise DemarcateError(f"<{element.tag}> needs one <{'> or <'.join(names)}>.")
    return found[0]


def text(element: Element, attribute: str) -> str:
    """Return an attribute that must be there."""
    if not (value := element.get(attribute)):
        raise DemarcateError(f'<{element.tag}> needs the attribute "{attribute}".')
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


@lru_cache(1000)  # A large file then holds each name once.
def _local(name: str) -> str:
    return name.rpartition(":")[2]


def _too_large(limit: str) -> DemarcateError:
    return DemarcateError(f"It is past the limit of {limit}. Save a part of the samples or gates.")
