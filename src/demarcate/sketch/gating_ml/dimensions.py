"""Reading Gating-ML's dimensions as axes, with their transformations and spectrum matrices."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from demarcate.data.axes import FILE, Axis, Compensation
from demarcate.data.scales import PARAMETERS, Scale
from demarcate.errors import DemarcateError, quoted
from demarcate.limits import MAX_FEATURES, check_limit
from demarcate.sketch.gating_ml import standard
from demarcate.sketch.gating_ml.document import child, children, flag, number, text, values

_KINDS = {element: kind for kind, element in standard.TRANSFORMS.items()}
#: A dimension's channel or ratio, whether it is a ratio, its compensation and its transformation.
Key = tuple[str, bool, str | None, str | None]


class Dimensions:
    """The axes of a document, each made when a gate first asks for it.

    Parameters
    ----------
    root : Element
    originals : list of Axis
        The axes of the sketch that the document was written from, if it was.
    """

    def __init__(self, root: Element, originals: Sequence[Axis]) -> None:
        self._shared = {
            (element.tag, element.get("id")): element
            for element in root
            if element.tag in ("transformation", "spectrumMatrix")
        }
        self._originals = {axis.name: axis for axis in originals}
        self._axes = dict(self._originals)
        self._names: dict[tuple[Key, str | None], str] = {}
        self._matrices: dict[str, Compensation] = {}
        dimensions = (x for gate in root for x in gate if x.tag in ("dimension", "divider"))
        keys = {_key(dimension) for dimension in dimensions}
        check_limit(len(keys), MAX_FEATURES, "axes", "Use fewer gates.")
        self._uses = Counter(key[0] for key in keys)

    @property
    def axes(self) -> list[Axis]:
        """The axes so far, without those that are just a column."""
        return [x for x in self._axes.values() if x.name in self._originals or not x.is_plain]

    def name(self, dimension: Element, original: str | None = None) -> str:
        """Return the name of a dimension's axis: `original`, if that is still the same axis."""
        key = _key(dimension)
        if (key, original) not in self._names:
            self._names[key, original] = self._register(self._axis(key), original)
        return self._names[key, original]

    def _register(self, axis: Axis, original: str | None) -> str:
        if original:
            known = self._axes.get(original) or Axis(original)
            if standard.standard_axis(known) == replace(axis, name=original):
                return self._axes.setdefault(original, known).name
        while self._axes.setdefault(axis.name, axis) != axis:
            axis = replace(axis, name=axis.name + "'")
        return axis.name

    def _axis(self, key: Key) -> Axis:
        source, is_ratio, matrix, transformation = key
        fields: dict[str, Any] = {"column": source, "compensation": self._compensation(matrix)}
        scale, ends = Scale(), np.array([-np.inf, np.inf])
        if is_ratio:
            holder = self._find("transformation", source)
            ratio, ends = child(holder, "fratio"), _bounds(holder)
            if len(columns := _channels(ratio)) != 2:
                raise DemarcateError("<fratio> needs two <fcs-dimension>.")
            parameters = tuple(number(text(ratio, name)) for name in "ABC")
            fields |= {"column": columns[0], "over": columns[1], "ratio": parameters}
        elif matrix is None and source.startswith(standard.COMPENSATED):
            fields = {"column": source.removeprefix(standard.COMPENSATED), "compensation": FILE}
        if transformation is not None:
            holder = self._find("transformation", transformation)
            element = child(holder, *_KINDS)
            kind = _KINDS[element.tag]
            scale = Scale(kind, **{name: number(text(element, name)) for name in PARAMETERS[kind]})
            # A scale is increasing, so clipping a ratio before it is clipping after it.
            ends = np.clip(scale.forward(ends), *_bounds(holder))
            ends = np.where(np.isnan(ends), _bounds(holder), ends)
        clip: Any = tuple(end if math.isfinite(end) else None for end in ends.tolist())
        details = ", ".join(x for x in (matrix, transformation) if x not in (None, "uncompensated"))
        name = f"{source} ({details})" if details and self._uses[source] > 1 else source
        return Axis(name, scale=scale, clip=clip, **fields)

    def _compensation(self, reference: str | None) -> Compensation | str | None:
        if reference is None or reference in ("uncompensated", "FCS"):
            return FILE if reference == "FCS" else None
        if reference not in self._matrices:
            self._matrices[reference] = _matrix(self._find("spectrumMatrix", reference))
        return self._matrices[reference]

    def _find(self, element: str, reference: str) -> Element:
        if (element, reference) not in self._shared:
            raise DemarcateError(f"There is no <{element}> with the id {quoted(reference)}.")
        return self._shared[element, reference]


def _key(dimension: Element) -> Key:
    source = child(dimension, "fcs-dimension", "new-dimension")
    is_ratio = source.tag == "new-dimension"
    name = text(source, "transformation-ref" if is_ratio else "name")
    return name, is_ratio, dimension.get("compensation-ref"), dimension.get("transformation-ref")


def _bounds(transformation: Element) -> np.ndarray:
    spellings = transformation.get("boundMin", "-inf"), transformation.get("boundMax", "inf")
    return np.array([number(spelling) for spelling in spellings])


def _channels(element: Element) -> tuple[str, ...]:
    return tuple(text(channel, "name") for channel in children(element, "fcs-dimension"))


def _matrix(element: Element) -> Compensation:
    outputs, detectors = (_channels(child(element, x)) for x in ("fluorochromes", "detectors"))
    rows: Any = [values(spectrum, "coefficient") for spectrum in children(element, "spectrum")]
    if not flag(element, "matrix-inverted-already"):
        return Compensation(detectors, rows, outputs)
    # An inverse has a row for each detector. One that is not square can be told either way round.
    if len(rows) == len(detectors):
        rows = _transposed(rows)
    inverse = Compensation(detectors, rows, outputs)
    return Compensation(detectors, inverse.unmixing.T.tolist(), outputs)


def _transposed(rows: Iterable[list[float]]) -> list[tuple[float, ...]]:
    try:
        return list(zip(*rows, strict=True))
    except ValueError:
        raise DemarcateError("The rows of a <spectrumMatrix> differ in length.") from None
