"""A classifier as one C99 header that allocates nothing and needs only libm."""

import re
import warnings
import zlib
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from string import Template
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.validation import check_is_fitted

from demarcate.classifiers import Classifier
from demarcate.errors import DemarcateError, DemarcateWarning
from demarcate.export import c_code
from demarcate.export.c_tables import CTables
from demarcate.export.rounding import REACH, TOLERANCE, rounding_drift
from demarcate.limits import MAX_C_STRING_BYTES, check_limit
from demarcate.storage import PathLike, write_text

# Past this change on typical rows, the float model is no longer the model that was fitted.
_WORST_FLOAT_DRIFT = 0.01

# Rounded up from gcc's output for x86-64 at -Os and -O2.
_CODE_BYTES = {"common": 900, "network": 500, "mixture": 600, "arcsinh": 300}
_FRAME_BYTES = 256
_POINTER_BYTES, _INT_BYTES = 8, 4


class Footprint(NamedTuple):
    """About how much memory a header needs, not counting libm. The RAM is all stack."""

    flash_bytes: int
    ram_bytes: int


class _Precision(NamedTuple):
    dtype: Any
    suffix: str
    largest: str

    def literals(self, values: Sequence[float]) -> list[str]:
        """Return the shortest constants that read back as the values, rounded to this type."""
        with np.errstate(over="ignore"):
            numbers = np.array(values, self.dtype)
        if not np.isfinite(numbers).all():
            raise DemarcateError("The model has numbers too large for float. Export it as double.")
        # Unlike str(), this does not depend on NumPy's print options.
        return [np.format_float_scientific(n, trim="0") + self.suffix for n in numbers]


_PRECISIONS = {
    "double": _Precision(np.float64, "", "DBL_MAX"),
    "float": _Precision(np.float32, "f", "FLT_MAX"),
}


def export_c(
    classifier: Classifier, path: PathLike, name: str | None = None, precision: str = "double"
) -> Footprint:
    """Write the header of `to_c` to `path`, and return the memory that it needs.

    By default `name` is the file's stem made into an identifier: "my-model.h" gives my_model.
    """
    name = _identifier(Path(path).stem) if name is None else name
    text, footprint = _header(classifier, name, precision)
    write_text(path, text)
    return footprint


def to_c(classifier: Classifier, name: str = "model", precision: str = "double") -> str:
    """Return a fitted classifier as the text of a header for C99 and C++.

    Parameters
    ----------
    name : str
        The prefix of everything that the header defines, as in ``name_predict(x, probabilities)``.
    precision : {"double", "float"}
        The type of the input, the tables and the arithmetic. "float" halves the memory. It is
        tried first: a warning says if it moves any probability by over 1e-4, and it is refused if
        it moves those of typical rows by over 0.01.
    """
    return _header(classifier, name, precision)[0]


def _identifier(stem: str) -> str:
    words = re.findall(r"[A-Za-z0-9]+", stem)
    return "_".join(words if words and words[0][0].isalpha() else ["model", *words])


def _header(classifier: Classifier, name: str, real: str) -> tuple[str, Footprint]:
    check_is_fitted(classifier)
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
        raise DemarcateError(
            f"{name!r} cannot be a name in C. Start with a letter, and use letters, digits and _."
        )
    if real not in _PRECISIONS:
        raise DemarcateError(f"Unknown precision {real!r}. Choose from: {', '.join(_PRECISIONS)}.")
    precision, tables, members = _PRECISIONS[real], CTables(classifier), classifier.members_
    features = [_encoded(feature) for feature in classifier.features_]
    labels = [_encoded(label) for label in classifier.classes_.tolist()]
    footprint = _footprint(tables, features, labels, np.dtype(precision.dtype).itemsize)
    kind = members[0].model.describe() if len(members) == 1 else f"blend of {len(members)} models"
    # Users' text appears in string constants only, never in a comment or an identifier.
    fields = {
        "name": name,
        "NAME": name.upper(),
        "version": version("demarcate"),
        "description": f"{kind}, {classifier.n_parameters_:,} parameters.",
        "flash": footprint.flash_bytes,
        "ram": footprint.ram_bytes,
        "accuracy": _float_accuracy(classifier) if real == "float" else "Computes in double.",
        "real": real,
        "f": precision.suffix,
        "largest": precision.largest,
        "reach": precision.literals([REACH[precision.dtype]])[0],
        "features": len(features),
        "classes": len(labels),
        "members": len(members),
        "width": tables.width,
        "feature_names": _lines([_string(feature) for feature in features], 1),
        "labels": _lines([_string(label) for label in labels], 1),
        "scalings": _lines(precision.literals(tables.scalings), 2),
        "shape": _lines([str(number) for number in tables.shape], 16),
        "values": _lines(precision.literals(tables.values), 3 if real == "double" else 5),
    }
    # Two different models with one name then clash, where the second would silently be the first.
    guard = f"{name.upper()}_{zlib.crc32(repr(fields).encode()):08X}_H"
    return _template(tables, real).substitute(fields, guard=guard), footprint


def _template(tables: CTables, real: str) -> Template:
    """Return the code that these tables need, and no more."""
    pieces, calls = [c_code.OPENING, c_code.DOUBLE_CHECK * (real == "double"), c_code.TABLES], []
    if tables.has_networks:
        pieces.append(c_code.NETWORK)
        calls.append("${name}_network(&at, z, spare)")
    if tables.has_mixtures:
        pieces.append(c_code.MIXTURE)
        calls.append("${name}_mixture(&at, z, spare)")
    cases = [
        f"    case {number}: return {c_code.ACTIVATIONS[activation]};\n"
        for number, activation in enumerate(tables.activations)
    ]
    code = Template("".join([*pieces, c_code.PUBLIC])).safe_substitute(
        activations="".join(cases),
        inputs=c_code.ARCSINH_INPUTS if tables.has_arcsinh else c_code.LINEAR_INPUTS,
        scores=calls[0] if len(calls) == 1 else "*at.shape++ ? {} : {}".format(*calls),
    )
    return Template(code)


def _footprint(tables: CTables, features: list[bytes], labels: list[bytes], size: int) -> Footprint:
    numbers = size * (len(tables.values) + len(tables.scalings)) + _INT_BYTES * len(tables.shape)
    strings = sum(len(text) + 1 + _POINTER_BYTES for text in features + labels)
    parts = {
        "common": True,
        "network": tables.has_networks,
        "mixture": tables.has_mixtures,
        "arcsinh": tables.has_arcsinh,
    }
    code = sum(_CODE_BYTES[part] for part, present in parts.items() if present)
    stack = size * (2 * tables.width + len(labels)) + _FRAME_BYTES
    return Footprint(numbers + strings + code, stack)


def _float_accuracy(classifier: Classifier) -> str:
    typical, worst = rounding_drift(classifier, np.float32)
    if typical > _WORST_FLOAT_DRIFT:
        raise DemarcateError(
            f"In float, ordinary rows' probabilities would be off by up to {typical:.1g}. "
            "Export it as double, or fit it on columns with their offsets removed."
        )
    finding = (
        f"In a trial, float moved probabilities by up to {worst:.1g} on a boundary "
        f"and {typical:.1g} elsewhere."
    )
    if worst > TOLERANCE:
        warnings.warn(f"{finding} Export it as double to avoid that.", DemarcateWarning, 4)
    return finding


def _encoded(text: object) -> bytes:
    content = str(text).encode(errors="backslashreplace")
    advice = "C99 promises no longer strings. Shorten it and fit again."
    check_limit(len(content), MAX_C_STRING_BYTES, "bytes in a label or column name", advice)
    return content


def _string(content: bytes) -> str:
    """Return a string constant. An octal escape, unlike a hex one, ends after three digits."""
    # A question mark could start a trigraph, and an asterisk could end a comment around the line.
    plain = set(range(0x20, 0x7F)) - set(b'"\\?*')
    return '"' + "".join(chr(b) if b in plain else f"\\{b:03o}" for b in content) + '"'


def _lines(entries: list[str], per_line: int) -> str:
    starts = range(0, len(entries), per_line)
    return "\n".join(f"    {', '.join(entries[start : start + per_line])}," for start in starts)
