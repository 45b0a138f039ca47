"""Cytobank's Gating-ML, restated as the plain kind.

Its gates have no parents. A population is an "and" of the gates of all its ancestors and its own,
and a gate that was tailored to a file is a second gate with the same ``gate_id``.
"""

from collections import defaultdict
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from demarcate.limits import MAX_SKETCH_VERTICES, check_limit
from demarcate.sketch.gating_ml.document import children, flag, text

#: A gate's id, and whether the events outside it are meant.
Term = tuple[str, bool]


def is_export(root: Element) -> bool:
    """Tell whether Cytobank wrote a document."""
    is_nested = any(gate.get("parent_id") for gate in root)
    return not is_nested and root.find("*/custom_info/cytobank") is not None


class Export:
    """The gates and the populations of a document."""

    def __init__(self, root: Element) -> None:
        self._root = root
        self._rest = [x for x in root if not x.tag.endswith("Gate")]
        self._gates: dict[str, Element] = {}
        self._tailored: dict[str, dict[str, Element]] = defaultdict(dict)
        common_ids: dict[tuple[str, int], str] = {}
        gates = [x for x in root if x.tag.endswith("Gate")]
        for gate in sorted(gates, key=lambda x: bool(_noted(x, "fcs_file_filename"))):
            file = _noted(gate, "fcs_file_filename")
            for place, part in enumerate(_single_gates(gate)):
                key = _noted(gate, "gate_id"), place
                if file and key in common_ids:
                    self._tailored[file][common_ids[key]] = part
                else:
                    common_ids[key] = _id(part)
                    self._gates[_id(part)] = part
        check_limit(len(self._gates), MAX_SKETCH_VERTICES, "gates", "Use fewer.")
        self._tree = self._nested()

    @property
    def files(self) -> list[str]:
        """The files that some gate was tailored to."""
        return list(self._tailored)

    def document(self, file: str = "") -> Element:
        """Return nested gates, each named as its population, as they are for a file."""
        gates = self._gates | self._tailored.get(file, {})
        root = Element(self._root.tag)
        root.extend(self._rest)
        for new_id, (name, parent, (source, is_outside)) in self._tree.items():
            gate = _with(gates[source], parent_id=parent)
            gate.attrib |= {"eventsInside": "0"} if is_outside else {}
            if gate.tag == "QuadrantGate":
                gate[-1] = _with(gate[-1], id=new_id, name=name)
            else:
                gate.attrib |= {"id": new_id, "name": name}
            root.append(gate)
        return root

    def _nested(self) -> dict[str, tuple[str, str, Term]]:
        """Return the name, the parent and the gate of each population, under its id.

        The parent is the largest population whose gates are all among its own.
        """
        sets = {key: terms for key, x in self._gates.items() if (terms := self._terms(x))}
        tree: dict[str, tuple[str, str, Term]] = {}
        known: dict[frozenset[Term], str] = {frozenset(): ""}
        for key in sorted(sets, key=lambda key: len(sets[key])):
            own = frozenset(sets[key])
            held = max((terms for terms in known if terms < own), key=len)
            *further, last = [term for term in sets[key] if term not in held]
            for term in further:
                step = f"{key}_{len(held)}"
                tree[step] = self._name(term[0]), known[held], term
                held |= {term}
                known[held] = step
            tree[key] = self._name(key), known[held], last
            known.setdefault(own, key)
            check_limit(len(tree), MAX_SKETCH_VERTICES, "gates", "Use fewer.")
        others = [gate for key, gate in self._gates.items() if key not in sets]
        needed = {x.get("ref") for gate in others for x in gate.iter("gateReference")}
        used = {source for terms in sets.values() for source, _ in terms} - needed
        alone = [key for key in self._gates if key not in sets and key not in used]
        return {key: (self._name(key), "", (key, False)) for key in alone} | tree

    def _terms(self, gate: Element) -> list[Term]:
        """Return the gates of a population, each once, or none if this is no population."""
        references = gate.findall("and/gateReference")
        terms = dict.fromkeys((text(x, "ref"), flag(x, "use-as-complement")) for x in references)
        are_plain = (x in self._gates and self._gates[x].tag != "BooleanGate" for x, _ in terms)
        return list(terms) if all(are_plain) else []

    def _name(self, key: str) -> str:
        gate = self._gates[key]
        return _noted(gate[-1] if gate.tag == "QuadrantGate" else gate, "name") or key


def _noted(gate: Element, key: str) -> str:
    return gate.findtext(f"custom_info/cytobank/{key}", "").strip()


def _single_gates(gate: Element) -> Iterator[Element]:
    """Yield a gate, or for each of its quadrants a gate that ends in that one alone."""
    if not (quadrants := children(gate, "Quadrant")):
        yield gate
    for quadrant in quadrants:
        single = Element(gate.tag, gate.attrib)
        single.extend([*children(gate, "divider"), quadrant])
        yield single


def _id(gate: Element) -> str:
    return text((children(gate, "Quadrant") or [gate])[0], "id")


def _with(element: Element, **attributes: str) -> Element:
    """Return a copy with further attributes, and the same children."""
    changed = Element(element.tag, element.attrib | attributes)
    changed.extend(element)
    return changed
