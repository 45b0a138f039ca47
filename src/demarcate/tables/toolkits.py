"""Reading the formats of machine-learning toolkits: ARFF (Weka and KEEL) and libsvm."""

import io
import re
from collections.abc import Sequence

import arff
import numpy as np
import pyarrow as pa

from demarcate.data.columns import default_features
from demarcate.errors import DemarcateError, listed
from demarcate.limits import MAX_CELLS, check_limit
from demarcate.problems import Option, Phrase, Problem
from demarcate.tables.arrays import memory_table
from demarcate.tables.table import RawTable, check_width, numbered, row_slices

_LIBSVM_ROW = re.compile(r"\s*[-+.\deE]+(\s+qid:\d+)?(\s+\d+:[-+.\deE]+)*\s*")
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)")
_NUMERIC = "(?i)^(numeric|real|integer).*"
_INNER_SPACE = re.compile(r"[^,\s]\s+[^,\s]")
_VALUE = re.compile(rf"{_QUOTED}|([^,\s](?:[^,]*[^,\s])?)")


def is_arff(sample: str) -> bool:
    """Whether the top of a file is that of ARFF or KEEL."""
    return bool(re.search(r"(?im)^[ \t]*@attribute\s", sample))


def is_libsvm(sample: str) -> bool:
    """Whether the top of a file has labels followed by index:value pairs."""
    rows = [row for line in sample.split("\n") if (row := line.partition("#")[0].strip())]
    return any(":" in row for row in rows) and all(map(_LIBSVM_ROW.fullmatch, rows))


def _without_comments(lines: list[str], marker: str) -> list[str]:
    comment = re.compile(rf"({_QUOTED})|(?:^|(?<=[\s'\"}}])){marker}.*")
    return [(comment.sub(r"\1", line) if marker in line else line).strip() for line in lines]


def _with_lines(table: RawTable, lines: list[str], contents: list[str]) -> RawTable:
    """Number a table's rows by their lines, and count the lines that hold at most a comment."""
    rows = np.flatnonzero([content[:1] not in ("", "@") for content in contents]) + 1
    table.unit, blocks = "line", table.blocks
    table.blocks = (block._replace(numbers=rows[block.numbers - 1]) for block in blocks)
    for at in np.flatnonzero([not content for content in contents]).tolist():
        table.skip("with a comment" if lines[at] else "with no content", [at + 1], lines[at])
    return table


def arff_table(lines: list[str]) -> RawTable:
    """Open an ARFF file. KEEL's files are ARFF with lines that name the inputs and the output."""
    contents, outputs, types = _without_comments(lines, "%"), list[str](), list[str]()

    def simplified(line: str) -> str:
        """Rewrite a line in the part of ARFF that liac-arff knows, so that values stay as typed."""
        if attribute := _ATTRIBUTE.fullmatch(line):
            types.append(kind := attribute[2])
            kind = f"{{{_with_quotes(kind[1:].removesuffix('}'))}}}" if kind[:1] == "{" else kind
            return f"@attribute {attribute[1]} {re.sub(f'{_NUMERIC}|^date.*', 'string', kind)}"
        if line.startswith("@"):
            outputs.extend(re.findall(r"(?i)^@outputs?\s+(.*)", line))
            return re.sub(r"(?i)^@relation.*", "@relation data", line)
        line = (line if "," in line else line.replace("\t", ",")).replace("<null>", "?")
        return _with_quotes(line) if line[:1] != "{" and _INNER_SPACE.search(line) else line

    try:
        content = arff.load(map(simplified, contents))
    except arff.ArffException as error:
        error.message = re.sub(r"%(?!d)", "%%", error.message)  # It quotes the line unescaped.
        raise DemarcateError(f"It is not valid ARFF. {str(error)[:200]}") from error
    columns = []
    for at, ((name, _), kind) in enumerate(zip(content["attributes"], types, strict=True)):
        cells = pa.array([row[at] for row in content["data"]], pa.string())
        columns.append((name, cells if re.match(_NUMERIC, kind) else cells.dictionary_encode()))
    label = outputs[0] if outputs else columns[-1][0] if types[-1].startswith("{") else None
    return _with_lines(memory_table(columns, label, named=True), lines, contents)


def _with_quotes(values: str) -> str:
    """Quote the bare values that need it, because people leave New York unquoted."""
    return ", ".join(arff.encode_string(x[1]) if x[1] else x[0] for x in _VALUE.finditer(values))


def libsvm_table(lines: list[str], wanted: Sequence[str]) -> RawTable:
    """Open a libsvm file. Index i is the column xi, and a `wanted` column that is absent is 0."""
    from sklearn.datasets import load_svmlight_file

    rows = list(filter(None, contents := _without_comments(lines, "#")))
    matrix, _ = load_svmlight_file(io.BytesIO("\n".join(rows).encode()), zero_based=True)
    indices = [int(name[1:]) for name in wanted if re.fullmatch(r"x[0-9]+", name)]
    first = 0 if 0 in matrix.indices or 0 in indices else 1
    # A model with the default names x1 to xn may have been fitted on the indices 0 to n - 1.
    is_doubtful = list(wanted) == default_features(len(wanted)) and matrix.shape[1] <= len(wanted)
    shift = int(is_doubtful and first == 0)
    end = max(matrix.shape[1], max(indices) + 1 - shift if indices else first + len(wanted))
    check_width(end - first)
    check_limit(len(rows) * end, MAX_CELLS, "cells", "Use a part of the rows.")
    matrix.resize(len(rows), end)
    labels = pa.array([row.split(maxsplit=1)[0] for row in rows])  # as typed: +1 stays +1
    slices = row_slices(*matrix.shape)
    parts = ([labels[at], *map(pa.array, matrix[at].toarray().T[first:])] for at in slices)
    header = ["label", *(f"x{index + shift}" for index in range(first, end))]
    table = RawTable(header, numbered(parts), bool(indices or not wanted), "label")
    if is_doubtful:
        note = f"It has no index {len(wanted)}. Index {first} is read as x1."
        remedy = Phrase(
            "If the model's indices began at 0, give {} as x0,x1,...", Option("features")
        )
        table.notes.append(note if shift else Problem(note, remedy))
    elif indices and (unused := [name for name in header[1:] if name not in wanted]):
        table.notes.append(f"The model has no features for the indices of {listed(unused)}.")
    return _with_lines(table, lines, contents)
