"""Reading the formats of machine-learning toolkits: ARFF (Weka and KEEL) and libsvm."""

import io
import re
from collections.abc import Iterator
from urllib.parse import quote, unquote

import pandas as pd

from demarcate.errors import DemarcateError
from demarcate.limits import MAX_CELLS, check_limit
from demarcate.tables.table import Table, check_width, frame_table, row_slices, typed_table
from demarcate.tables.text import Opener

_LIBSVM_ROW = re.compile(r"\s*[-+.\deE]+(\s+qid:\d+)?(\s+\d+:[-+.\deE]+)*\s*")
_SINGLE_QUOTED = re.compile(r"(^|,)'([^'\"]*)'(?=,|$)")
_KEEL_ROLE = re.compile(r"^[ \t]*@(input|output)s?[ \t]+(.*)$", re.IGNORECASE | re.MULTILINE)


def is_arff(lines: list[str]) -> bool:
    """Whether the first lines of a file are those of ARFF or KEEL."""
    return any(line.lstrip().lower().startswith("@attribute") for line in lines)


def is_libsvm(lines: list[str]) -> bool:
    """Whether the first lines of a file are labels followed by index:value pairs."""
    rows = [row for line in lines if (row := line.partition("#")[0].strip())]
    return any(":" in row for row in rows) and all(map(_LIBSVM_ROW.fullmatch, rows))


def arff_table(opener: Opener) -> Table:
    """Open an ARFF file. KEEL's are ARFF with lines that name the inputs and the output."""
    from scipy.io import arff

    with opener() as stream:
        text = stream.read()
    outputs = [name.strip() for role, name in _KEEL_ROLE.findall(text) if role.lower() == "output"]
    text = _KEEL_ROLE.sub("", text).replace("<null>", "?")
    text = ",".join(part.strip(" \t") for part in text.split(","))
    # SciPy expects double quotes in the rows, unless the very first row has single ones.
    text = re.sub(r"(?m)^(?![ \t]*@).*'.*", lambda row: _SINGLE_QUOTED.sub(r'\1"\2"', row[0]), text)
    # SciPy keeps classes as ASCII, so other letters pass through it escaped.
    escaped = re.sub(r"[^\0-\x7f]+|(?<=\S)%", lambda match: quote(match[0]), text)
    try:
        rows, meta = arff.loadarff(io.StringIO(escaped))
    except NotImplementedError as error:
        raise DemarcateError("ARFF string attributes cannot be read. Save it as CSV.") from error
    frame = pd.DataFrame(rows)
    nominal = [name for name in meta.names() if meta[name][0] == "nominal"]
    for name in nominal:
        frame[name] = frame[name].map(unquote)
    last = [unquote(name) for name in nominal if name == meta.names()[-1]]
    return frame_table(frame.rename(columns=unquote), label=next(iter(outputs + last), None))


def libsvm_table(opener: Opener, width: int) -> Table:
    """Open a libsvm file, as at least `width` features: an index that is absent is zero."""
    from sklearn.datasets import load_svmlight_file

    with opener() as stream:
        rows = [row for line in stream if (row := line.partition("#")[0].strip())]
    matrix, _ = load_svmlight_file(io.BytesIO("\n".join(rows).encode()))
    matrix.resize(len(rows), max(width, matrix.shape[1]))
    check_width(matrix.shape[1])
    check_limit(len(rows) * matrix.shape[1], MAX_CELLS, "cells", "Use a part of the rows.")
    labels = [row.split(maxsplit=1)[0] for row in rows]  # as typed: +1 stays +1

    def frames() -> Iterator[pd.DataFrame]:
        for part in row_slices(*matrix.shape):
            frame = pd.DataFrame(matrix[part].toarray(), columns=[""] * matrix.shape[1])
            frame.insert(0, "label", labels[part])
            yield frame

    return typed_table(frames, named=False, label="label")
