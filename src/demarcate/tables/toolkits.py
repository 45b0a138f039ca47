"""Reading the formats of machine-learning toolkits: ARFF (Weka and KEEL) and libsvm."""

import io
import re
from collections.abc import Iterator, Sequence
from typing import TextIO

import arff
import pyarrow as pa

from demarcate.data.columns import default_features
from demarcate.errors import DemarcateError
from demarcate.limits import MAX_CELLS, check_limit
from demarcate.tables.arrays import memory_table
from demarcate.tables.table import RawTable, SkippedLines, check_width, numbered, row_slices

_LIBSVM_ROW = re.compile(r"\s*[-+.\deE]+(\s+qid:\d+)?(\s+\d+:[-+.\deE]+)*\s*")
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)")
_ARFF_VALUE = re.compile(rf"{_QUOTED}|([^,\s](?:[^,]*[^,\s])?)")


def is_arff(sample: str) -> bool:
    """Whether the top of a file is that of ARFF or KEEL."""
    return bool(re.search(r"(?im)^[ \t]*@attribute\s", sample))


def is_libsvm(sample: str) -> bool:
    """Whether the top of a file has labels followed by index:value pairs."""
    rows = [row for line in sample.split("\n") if (row := line.partition("#")[0].strip())]
    return any(":" in row for row in rows) and all(map(_LIBSVM_ROW.fullmatch, rows))


def _contents(stream: TextIO, comment: str, skipped: SkippedLines) -> Iterator[str]:
    """Yield every line without its comment, and count the lines that have nothing else."""
    pattern = re.compile(rf"({_QUOTED})|(?:^|(?<=[\s'\"}}])){comment}.*")
    for number, line in enumerate(stream, 1):
        content = (pattern.sub(r"\1", line) if comment in line else line).strip()
        if not content:
            skipped.add(
                "with a comment" if line.strip() else "with no content", number, line.strip()
            )
        yield content


def arff_table(stream: TextIO) -> RawTable:
    """Open an ARFF file. KEEL's files are ARFF with lines that name the inputs and the output."""
    skipped, outputs, declared = SkippedLines(), list[str](), list[str]()

    def simplified(line: str) -> str:
        """Rewrite a line in the part of ARFF that liac-arff knows, with the values kept as typed."""
        if attribute := _ATTRIBUTE.fullmatch(line):
            name, kind = attribute.groups()
            declared.append(kind.lower())
            if re.match(r"(?i)numeric|real|integer|date", kind):
                kind = "string"
            elif kind.startswith("{"):
                kind = "{" + _with_quotes(kind[1:].removesuffix("}")) + "}"
            return f"@attribute {name} {kind}"
        if role := re.match(r"(?i)@(?:input|(output)|relation)s?\b\s*(.*)", line):
            outputs.extend([role[2]] if role[1] else [])
            return "@relation data" * line.lower().startswith("@relation")
        line = line.replace("<null>", "?")
        return _with_quotes(line) if re.search(r"^[^{@].*[^,\s]\s+[^,\s]", line) else line

    try:
        content = arff.load(map(simplified, _contents(stream, "%", skipped)))
    except arff.ArffException as error:
        error.message = re.sub(r"%(?!d)", "%%", error.message)  # It quotes the line unescaped.
        raise DemarcateError(f"It is not valid ARFF: {str(error)[:200]}") from error
    columns = []
    for at, ((name, _), kind) in enumerate(zip(content["attributes"], declared, strict=True)):
        cells = pa.array([row[at] for row in content["data"]], pa.string())
        is_numeric = kind.startswith(("numeric", "real", "integer"))
        columns.append((name, cells if is_numeric else cells.dictionary_encode()))
    outputs += [columns[-1][0]] if declared[-1].startswith("{") else []
    table = memory_table(columns, outputs[0] if outputs else None, named=True)
    table.notes += skipped.notes()
    return table


def _with_quotes(values: str) -> str:
    """Quote every bare value, because people leave "New York" unquoted."""
    found = _ARFF_VALUE.finditer(values)
    return ", ".join(arff.encode_string(x[1]) if x[1] else x[0] for x in found)


def libsvm_table(stream: TextIO, wanted: Sequence[str]) -> RawTable:
    """Open a libsvm file. Index i is the column xi, and a `wanted` column that is absent is 0."""
    from sklearn.datasets import load_svmlight_file

    skipped = SkippedLines()
    rows = list(filter(None, _contents(stream, "#", skipped)))
    matrix, _ = load_svmlight_file(io.BytesIO("\n".join(rows).encode()), zero_based=True)
    indices = [int(name[1:]) for name in wanted if re.fullmatch(r"x[0-9]+", name)]
    has_zero, end, notes = 0 in matrix.indices, matrix.shape[1], list(skipped.notes())
    # A model with the default names x1 to xn may have been fitted on the indices 0 to n - 1.
    shift = 0
    if list(wanted) == default_features(len(wanted)) and end <= len(wanted):
        shift = int(has_zero)
        notes.append(
            f"It has no index {len(wanted)}, so it may count from 0 or 1. Index {1 - shift} is read "
            f"as x1{'' if shift else '; if the model began at index 0, pass --features x0,x1,...'}."
        )
    first = 0 if has_zero or 0 in indices else 1
    end = max(end, max(indices) + 1 - shift if indices else first + len(wanted))
    check_width(end - first)
    check_limit(len(rows) * end, MAX_CELLS, "cells", "Use a part of the rows.")
    matrix.resize(len(rows), end)
    labels = pa.array([row.split(maxsplit=1)[0] for row in rows])  # as typed: +1 stays +1
    parts = (
        [labels[part], *map(pa.array, matrix[part].toarray().T[first:])]
        for part in row_slices(*matrix.shape)
    )
    header = ["label", *(f"x{index + shift}" for index in range(first, end))]
    return RawTable(header, numbered(parts), bool(indices or not wanted), "label", notes=notes)
