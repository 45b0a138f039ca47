"""A classifier or a sketch as one C99 header that allocates nothing and needs only libm."""

import re
import zlib
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from itertools import accumulate, chain
from pathlib import Path
from string import Template
from textwrap import indent
from typing import Any, NamedTuple

import numpy as np

from demarcate.data.classes import Classes
from demarcate.errors import DemarcateError
from demarcate.export.c_code import HEADER, MODEL_FUNCTIONS, OPTIONAL, Code
from demarcate.export.c_literals import PRECISIONS, Precision, braced, lines, string, utf8
from demarcate.export.c_sketch import CRules
from demarcate.export.c_tables import CTables
from demarcate.export.model_steps import CLIP_AT
from demarcate.export.pipeline import Pipeline
from demarcate.export.rounding import float_accuracy
from demarcate.prediction.fitted_model import FittedModel
from demarcate.prediction.predictor import as_predictor
from demarcate.sketch import Sketch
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


class _Body(NamedTuple):
    """What differs between a model and a sketch. The footprint lacks that of the code."""

    code: Code
    fields: Mapping[str, object]
    footprint: Footprint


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
    """Return a fitted classifier or a sketch as the text of a header for C99 and C++.

    Parameters
    ----------
    name : str
        The prefix of everything that the header defines, as in ``name_predict(x, probabilities)``.
    precision : {"double", "float"}
        The type of the input, the tables and the arithmetic. "float" halves the tables. A
        model is first tried on simulated rows: a change of over 1e-4 in any probability gives a
        warning, and one of over 0.01 on typical rows gives an error.
    gaps : bool
        False leaves out the code and tables for gaps, and a row that needs them gets no answer.
        Tied Gaussians are then written as their linear rule.
    """
    return _header(as_predictor(classifier), name, precision, gaps)[0]


def _identifier(stem: str) -> str:
    words = re.findall(r"[A-Za-z0-9]+", stem)
    return "_".join(words if words and words[0][0].isalpha() else ["model", *words])


def _header(
    predictor: FittedModel | Sketch, name: str, precision: str, gaps: bool
) -> tuple[str, Footprint]:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
        raise DemarcateError(
            f"{name!r} cannot be a name in C. Start with a letter, and use letters, digits and _."
        )
    if precision not in PRECISIONS:
        raise DemarcateError(
            f"Unknown precision {precision!r}. Choose from: {', '.join(PRECISIONS)}."
        )
    real = PRECISIONS[precision]
    columns, labels = predictor.columns(), Classes(predictor.classes).tolist()
    categories = [predictor.categories.get(name) for name in columns]
    texts = [*columns, *labels, *chain(*filter(None, categories))]
    if isinstance(predictor, Sketch):
        body = _sketch_body(predictor, real)
    else:
        body = _model_body(predictor, real, gaps)
    needs = {"double": precision == "double", "categories": any(categories)}
    code = _filled(HEADER, {"functions": body.code, **_optional(needs)})
    flash = code.flash_bytes + body.footprint.flash_bytes
    flash += sum(len(utf8(text)) + 1 + _POINTER_BYTES for text in texts)
    flash += _INT_BYTES * (len(columns) + 1) if any(categories) else 0
    fields = {
        "name": name,
        "NAME": name.upper(),
        "version": version("demarcate"),
        "flash": flash,
        "ram": body.footprint.ram_bytes,
        "accuracy": f"Computes in {precision}.",
        "gaps": "NAN is a gap",
        "real": real.name,
        "f": real.suffix,
        "largest": real.largest,
        "features": len(columns),
        "classes": len(labels),
        **_text_tables(columns, labels, categories),
        **body.fields,
    }
    # With a checksum in the include guard, two different models of one name fail to compile
    # together. Otherwise the second would be skipped silently.
    guard = f"{name.upper()}_{zlib.crc32(repr((code, fields)).encode()):08X}_H"
    text = Template(code.text).substitute(fields, guard=guard)
    return text, Footprint(flash, body.footprint.ram_bytes)


def _sketch_body(sketch: Sketch, real: Precision) -> _Body:
    rules = CRules(sketch, real)
    stack = _FRAME_BYTES + np.dtype(real.dtype).itemsize * len(rules.program.steps)
    description = "\n * ".join([f"{sketch.summary()}.", *rules.program.notes])
    return _Body(rules.functions(), {"description": description}, Footprint(0, stack))


def _model_body(fitted: FittedModel, real: Precision, gaps: bool) -> _Body:
    pipeline, ensemble = Pipeline.of(fitted, gaps), fitted.ensemble
    tables, first = CTables(pipeline), ensemble[0]
    kind = (
        f"blend of {len(ensemble)} models" if ensemble[1:] else first.describe(len(fitted.classes))
    )
    fields = {
        "description": f"{kind}, {fitted.n_parameters:,} parameters.",
        "refused": "infinity" if gaps else "infinity or a gap",
        "clip": real.literals(CLIP_AT[real.dtype])[0],
        "lock_margin": real.literals(LOCK_MARGIN)[0],
        "inputs": len(pipeline.left_out),
        "member_count": len(tables.ensemble),
        "work": tables.work,
        "scratch": tables.scratch,
    }
    if real.name == "float":
        fields["accuracy"] = float_accuracy(fitted, gaps)
    if not gaps:
        fields["gaps"] = "no gaps"
    fields |= _number_tables(pipeline, tables, real)
    footprint = _footprint(len(fitted.classes), pipeline, tables, real)
    return _Body(_model_code(pipeline, tables), fields, footprint)


def _model_code(pipeline: Pipeline, tables: CTables) -> Code:
    """Return the template of a model's tables and functions, with only what this one needs."""
    needs = {
        "axes": pipeline.axes is not None,
        "integers": bool(tables.integers.entries),
        "limits": pipeline.limits is not None,
        "left_out": pipeline.left_out.any(),
        "shrinkage": pipeline.shrinkage is not None,
        "factors": pipeline.class_factors is not None,
        "locks": pipeline.locks is not None,
    }
    cases = [
        f"case {number}: {{\n{indent(kind.text, '    ')}\n    break;\n}}"
        for number, kind in enumerate(tables.kinds)
    ]
    switch = Code("\n".join(cases), sum(kind.flash_bytes for kind in tables.kinds))
    code = _filled(MODEL_FUNCTIONS, {"cases": switch, **_optional(needs)})
    text = Template(code.text).safe_substitute(
        is_gap="${name}_is_gap(x, i)" if needs["limits"] else "isnan(x[i])",
        # A locked shape holds even beyond the limits, and shrinking would bring back the classes
        # that it rules out.
        unless_locks="member > 0 && " if needs["locks"] else "",
        unless_locked="!locked && " if needs["locks"] else "",
    )
    return code._replace(text=text)


def _optional(needs: Mapping[str, Any]) -> dict[str, Code]:
    """Return the pieces for the placeholders of some needs: empty for those that are not there."""
    return {
        placeholder: code if is_needed else Code("")
        for need, is_needed in needs.items()
        for placeholder, code in OPTIONAL[need].items()
    }


def _filled(template: Code, pieces: Mapping[str, Code]) -> Code:
    def filled(line: re.Match[str]) -> str:
        text = pieces[line[2]].text
        return indent(text, line[1]) + "\n" if text else ""

    text = re.sub(rf"(?m)^( *)\$({'|'.join(pieces)})\n", filled, template.text)
    return Code(text, template.flash_bytes + sum(piece.flash_bytes for piece in pieces.values()))


def _text_tables(
    columns: list[str], labels: list[Any], categories: Sequence[Sequence[str] | None]
) -> dict[str, str]:
    """Return the tables of the user's text, which never goes into a comment or an identifier."""
    notes = ["" if x is None else ": a category's code" if x else ": ignored" for x in categories]
    by_feature = [own or () for own in categories]
    return {
        "feature_names": "\n".join(
            f"    {string(column)}, /* x[{j}]{notes[j]} */" for j, column in enumerate(columns)
        ),
        "labels": lines(map(string, labels)),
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


def _footprint(classes: int, pipeline: Pipeline, tables: CTables, real: Precision) -> Footprint:
    """Return the size of a model's tables of numbers, and its stack."""
    # A member's count of steps is padded to the size of a number.
    numbers = len(tables.numbers.entries) + 3 * len(tables.ensemble)
    numbers += 0 if pipeline.limits is None else pipeline.limits.size
    numbers += sum(map(len, pipeline.shrinkage or ()))
    numbers += 0 if pipeline.class_factors is None else classes
    integers = len(tables.integers.entries) + 4 * len(tables.steps)
    size = np.dtype(real.dtype).itemsize
    arrays = size * (tables.work + tables.scratch + classes)
    arrays += classes if pipeline.locks else 0
    if axes := pipeline.axes:
        integers += len(axes.terms()[0])
        numbers += len(axes.terms()[1]) + axes.numbers.size
        arrays += size * len(axes.kinds) + _AXES_FRAME_BYTES
    flash = size * numbers + _INT_BYTES * integers
    return Footprint(
        flash, arrays + (_FRAME_BYTES_WITH_SCRATCH if tables.scratch else _FRAME_BYTES)
    )
