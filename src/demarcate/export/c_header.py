"""A classifier as one C99 header that allocates nothing and needs only libm."""

import re
import zlib
from importlib.metadata import version
from itertools import accumulate, chain
from pathlib import Path
from string import Template
from textwrap import indent
from typing import Any, NamedTuple

import numpy as np

from demarcate.errors import DemarcateError
from demarcate.export.c_code import HEADER, OPTIONAL, Code
from demarcate.export.c_literals import PRECISIONS, Precision, braced, lines, string, utf8
from demarcate.export.c_tables import CTables
from demarcate.export.pipeline import Pipeline
from demarcate.export.rounding import CLIP_AT, float_accuracy
from demarcate.prediction.fitted_model import FittedModel
from demarcate.prediction.predictor import as_predictor
from demarcate.sketch.locks import LOCK_MARGIN
from demarcate.storage import C_HEADER, PathLike, write_text

_POINTER_BYTES, _INT_BYTES = 8, 4
# The stack in use apart from arrays, rounded up from gcc for x86-64. A step that needs a scratch
# array has many more variables too.
_FRAME_BYTES, _FRAME_BYTES_WITH_SCRATCH = 224, 416
_AXES_FRAME_BYTES = 192


class Footprint(NamedTuple):
    """An upper estimate of the memory that a header needs, without libm. The RAM is all stack."""

    flash_bytes: int
    ram_bytes: int


def export_c(
    classifier: Any,
    path: PathLike,
    name: str | None = None,
    precision: str = "double",
    gaps: bool = True,
) -> Footprint:
    """Write the header of `to_c` to `path`, and return the memory that it needs.

    By default `name` is the file's stem made into an identifier: "my-model.h" gives my_model.
    """
    name = _identifier(Path(path).stem) if name is None else name
    text, footprint = _header(as_predictor(classifier), name, precision, gaps)
    C_HEADER.check_replaceable(path)
    write_text(path, text)
    return footprint


def to_c(classifier: Any, name: str = "model", precision: str = "double", gaps: bool = True) -> str:
    """Return a fitted classifier as the text of a header for C99 and C++.

    Parameters
    ----------
    name : str
        The prefix of everything that the header defines, as in ``name_predict(x, probabilities)``.
    precision : {"double", "float"}
        The type of the input, the tables and the arithmetic. "float" halves the tables. It is
        first tried on simulated rows: a change of over 1e-4 in any probability gives a warning,
        and one of over 0.01 on typical rows gives an error.
    gaps : bool
        False leaves out the code and tables for gaps, and a row that needs them gets no answer.
        Tied Gaussians are then written as their linear rule.
    """
    return _header(as_predictor(classifier), name, precision, gaps)[0]


def _identifier(stem: str) -> str:
    words = re.findall(r"[A-Za-z0-9]+", stem)
    return "_".join(words if words and words[0][0].isalpha() else ["model", *words])


def _header(fitted: FittedModel, name: str, precision: str, gaps: bool) -> tuple[str, Footprint]:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
        raise DemarcateError(
            f"{name!r} cannot be a name in C. Start with a letter, and use letters, digits and _."
        )
    if precision not in PRECISIONS:
        raise DemarcateError(
            f"Unknown precision {precision!r}. Choose from: {', '.join(PRECISIONS)}."
        )
    real = PRECISIONS[precision]
    pipeline = Pipeline.of(fitted, gaps)
    ensemble = fitted.ensemble
    tables = CTables(pipeline)
    code = _code(fitted, pipeline, tables, real)
    footprint = _footprint(fitted, pipeline, tables, real, code)
    kind = (
        ensemble[0].model.describe() if len(ensemble) == 1 else f"blend of {len(ensemble)} models"
    )
    fields = {
        "name": name,
        "NAME": name.upper(),
        "version": version("demarcate"),
        "description": f"{kind}, {fitted.n_parameters:,} parameters.",
        "flash": footprint.flash_bytes,
        "ram": footprint.ram_bytes,
        "accuracy": float_accuracy(fitted, gaps) if precision == "float" else "Computes in double.",
        "gaps": "NAN is a gap" if gaps else "no gaps",
        "refused": "infinity" if gaps else "infinity or a gap",
        "real": real.name,
        "f": real.suffix,
        "largest": real.largest,
        "clip": real.literals(CLIP_AT[real.dtype])[0],
        "lock_margin": real.literals(LOCK_MARGIN)[0],
        "features": len(fitted.columns()),
        "inputs": len(pipeline.left_out),
        "classes": len(fitted.classes),
        "member_count": len(tables.ensemble),
        "work": tables.work,
        "scratch": tables.scratch,
        **_text_tables(fitted),
        **_number_tables(pipeline, tables, real),
    }
    # With a checksum in the include guard, two different models of one name fail to compile
    # together. Otherwise the second would be skipped silently.
    guard = f"{name.upper()}_{zlib.crc32(repr((code, fields)).encode()):08X}_H"
    return Template(code.text).substitute(fields, guard=guard), footprint


def _code(fitted: FittedModel, pipeline: Pipeline, tables: CTables, real: Precision) -> Code:
    """Return the header's template, with only the code that this model needs."""
    needs = {
        "axes": pipeline.axes is not None,
        "double": real.name == "double",
        "categories": any(fitted.inputs.table.categories.values()),
        "integers": bool(tables.integers.entries),
        "limits": pipeline.limits is not None,
        "left_out": pipeline.left_out.any(),
        "shrinkage": pipeline.shrinkage is not None,
        "factors": pipeline.class_factors is not None,
        "locks": pipeline.locks is not None,
    }
    pieces = {
        placeholder: code if needs[need] else Code("")
        for need, own in OPTIONAL.items()
        for placeholder, code in own.items()
    }
    cases = [
        f"case {number}: {{\n{indent(kind.text, '    ')}\n    break;\n}}"
        for number, kind in enumerate(tables.kinds)
    ]
    pieces["cases"] = Code("\n".join(cases), sum(kind.flash_bytes for kind in tables.kinds))

    def filled(line: re.Match[str]) -> str:
        text = pieces[line[2]].text
        return indent(text, line[1]) + "\n" if text else ""

    text = re.sub(rf"(?m)^( *)\$({'|'.join(pieces)})\n", filled, HEADER.text)
    text = Template(text).safe_substitute(
        is_gap="${name}_is_gap(x, i)" if needs["limits"] else "isnan(x[i])",
        # A locked shape holds even beyond the limits, and shrinking would bring back the classes
        # that it rules out.
        unless_locks="member > 0 && " if needs["locks"] else "",
        unless_locked="!locked && " if needs["locks"] else "",
    )
    return Code(text, HEADER.flash_bytes + sum(piece.flash_bytes for piece in pieces.values()))


def _text_tables(fitted: FittedModel) -> dict[str, str]:
    """Return the tables of the user's text, which never goes into a comment or an identifier."""
    features, categories = fitted.columns(), fitted.inputs.table.categories
    notes = {j: ": a category's code" if own else ": ignored" for j, own in categories.items()}
    by_feature = [categories.get(j, ()) for j in range(len(features))]
    return {
        "feature_names": "\n".join(
            f"    {string(feature)}, /* x[{j}]{notes.get(j, '')} */"
            for j, feature in enumerate(features)
        ),
        "labels": lines(map(string, fitted.classes.tolist())),
        "categories": "\n".join(
            f"    {string(category)}, /* x[{j}] = {code} */"
            for j, own in enumerate(by_feature)
            for code, category in enumerate(own)
        ),
        "category_starts": lines(accumulate(map(len, by_feature), initial=0), 16),
    }


def _number_tables(pipeline: Pipeline, tables: CTables, real: Precision) -> dict[str, str]:
    per_line = 3 if real.name == "double" else 5
    found = {
        "ensemble": lines(
            braced([steps, *real.literals(rest)]) for steps, *rest in tables.ensemble
        ),
        "steps": lines(map(braced, tables.steps), 4),
        "integers": lines(tables.integers.entries, 16),
        "numbers": lines(real.literals(tables.numbers.entries), per_line),
    }
    largest = float(np.finfo(real.dtype).max)
    if pipeline.axes:
        (integers, weights), numbers = pipeline.axes.terms(), pipeline.axes.numbers.copy()
        numbers[:, -2:] = np.clip(numbers[:, -2:], -largest, largest)
        found["axis_integers"] = lines(integers, 16)
        found["axis_weights"] = lines(real.literals(weights), per_line)
        found["axis_numbers"] = lines(braced(real.literals(row)) for row in numbers)
    if pipeline.limits is not None:
        limits = np.clip(pipeline.limits, -largest, largest)
        found["limits"] = lines(braced(real.literals(pair)) for pair in limits.T)
    if pipeline.shrinkage:
        found["shrinkage"], found["priors"] = (
            lines(real.literals(part), per_line) for part in pipeline.shrinkage
        )
    if pipeline.class_factors is not None:
        found["factors"] = lines(real.literals(pipeline.class_factors), per_line)
    return found


def _footprint(
    fitted: FittedModel, pipeline: Pipeline, tables: CTables, real: Precision, code: Code
) -> Footprint:
    features, classes = fitted.columns(), fitted.classes.tolist()
    categories = list(chain(*fitted.inputs.table.categories.values()))
    # A member's count of steps is padded to the size of a number.
    numbers = len(tables.numbers.entries) + 3 * len(tables.ensemble)
    numbers += 0 if pipeline.limits is None else pipeline.limits.size
    numbers += sum(map(len, pipeline.shrinkage or ()))
    numbers += 0 if pipeline.class_factors is None else len(classes)
    integers = len(tables.integers.entries) + 4 * len(tables.steps)
    integers += len(features) + 1 if categories else 0
    strings = sum(len(utf8(text)) + 1 + _POINTER_BYTES for text in features + classes + categories)
    size = np.dtype(real.dtype).itemsize
    arrays = size * (tables.work + tables.scratch + len(classes))
    arrays += len(classes) if pipeline.locks else 0
    if axes := pipeline.axes:
        integers += len(axes.terms()[0])
        numbers += len(axes.terms()[1]) + axes.numbers.size
        arrays += size * len(axes.kinds) + _AXES_FRAME_BYTES
    flash = size * numbers + _INT_BYTES * integers + strings + code.flash_bytes
    return Footprint(
        flash, arrays + (_FRAME_BYTES_WITH_SCRATCH if tables.scratch else _FRAME_BYTES)
    )
