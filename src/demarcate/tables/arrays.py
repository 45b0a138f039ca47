"""Reading the formats that store typed arrays: Parquet, NumPy and MATLAB."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from demarcate.errors import DemarcateError, listed, quoted
from demarcate.tables.table import RawTable, check_unpacked, check_width, numbered, row_slices


def parquet_table(path: Path) -> RawTable:
    """Open a Parquet file."""
    from pyarrow import parquet

    def parts() -> Iterator[list[pa.Array]]:
        with parquet.ParquetFile(path, pre_buffer=False, buffer_size=2**20) as file:
            batch_size = next(row_slices(1, len(names))).stop
            yield from (batch.columns for batch in file.iter_batches(batch_size))

    schema = parquet.read_schema(path)
    names = ["index" if name == "__index_level_0__" else name for name in schema.names]
    stored = (schema.pandas_metadata or {}).get("index_columns", [])
    index = [name for name, own in zip(names, schema.names, strict=True) if own in stored]
    return RawTable(names, numbered(parts()), index=index)


def npy_table(path: Path) -> RawTable:
    """Open a NumPy array: a vector, a matrix or records."""

    def mapped() -> np.ndarray:  # Mapping the file anew for each block frees the pages read.
        array = np.load(path, mmap_mode="r", allow_pickle=False)
        return array if array.ndim in (1, 2) else np.atleast_1d(array.squeeze())

    if (array := mapped()).ndim > 2:
        raise DemarcateError(f"Its array has the shape {array.shape}. Save rows by columns.")
    header = [name for name, _ in _columns(array[:0], "")]
    blocks = (np.array(mapped()[rows]) for rows in row_slices(len(array), len(header)))
    parts = ([column for _, column in _columns(block, "")] for block in blocks)
    return RawTable(header, numbered(parts), named=any(header))


def npz_table(path: Path) -> RawTable:
    """Open a NumPy archive."""
    with np.load(path, allow_pickle=False) as archive:
        return _variables_table(dict(archive))


def matlab_table(path: Path) -> RawTable:
    """Open a MATLAB file of version 4 to 7."""
    from scipy import io, sparse

    with path.open("rb") as file:
        check_unpacked(sum(math.prod(shape) for _, shape, _ in io.whosmat(file)), path)
        content = io.loadmat(file, simplify_cells=True)
    variables: dict[str, object] = {}
    for name, value in content.items():
        for key, array in (value if isinstance(value, dict) else {name: value}).items():
            # SciPy gives names such as __function_workspace__ to what is not a user's array.
            if not name.startswith("__") and not isinstance(array, io.matlab.MatlabOpaque):
                key = f"{name}.{key}" if key in variables else key
                variables[key] = array.toarray() if sparse.issparse(array) else array
    return _variables_table(variables)


def _variables_table(variables: dict[str, object]) -> RawTable:
    """Put X and y side by side, or else the one matrix and the vectors of its length."""
    found = {name: x.squeeze() for name, x in variables.items() if isinstance(x, np.ndarray)}
    found = {name: x for name, x in found.items() if x.ndim in (1, 2) and x.size > 1}
    if not found:
        raise DemarcateError("It holds no arrays. Save a matrix X and a vector of labels y.")
    usual = {name: x for name, x in found.items() if name in ("X", "y", "Y")}
    arrays = usual if len(usual) == 2 and "X" in usual and usual["X"].ndim == 2 else found
    if sum(x.ndim == 2 for x in arrays.values()) > 1:
        shapes = ", ".join(f"{quoted(name)} {x.shape}" for name, x in arrays.items())
        raise DemarcateError(
            f"It holds several matrices: {shapes}. Save one as X, the labels as y."
        )
    largest = max(arrays.values(), key=lambda x: (x.size, x.dtype.kind in "fc"))
    lengths = {len(x) for x in arrays.values() if x.ndim == 1}
    rows = max(lengths & set(largest.shape), default=len(largest))
    arrays = {name: x if len(x) == rows else x.T for name, x in arrays.items() if rows in x.shape}
    vectors = [name for name, x in arrays.items() if x.ndim == 1 and x.dtype.kind != "c"]
    # One matrix has no column names, and a single vector beside it is its label.
    named = len(arrays) - len(vectors) != 1 or len(vectors) > 1
    names = {name: name if named or name in vectors else "" for name in arrays}
    columns = [column for name, x in arrays.items() for column in _columns(x, names[name])]
    table = memory_table(columns, vectors[0] if vectors and not named else None, named)
    if unused := [name for name in found if name not in arrays]:
        table.notes.append(f"Read the variables {listed(arrays)}, not {listed(unused)}.")
    return table


def memory_table(columns: list[tuple[str, pa.Array]], label: str | None, named: bool) -> RawTable:
    """Make a table of named columns that are in memory."""
    slices = row_slices(len(columns[0][1]), len(columns))
    parts = ([column[rows] for _, column in columns] for rows in slices)
    return RawTable([name for name, _ in columns], numbered(parts), named, label)


def _columns(array: np.ndarray, name: str) -> Iterator[tuple[str, pa.Array]]:
    """Yield the named columns of an array. A complex column becomes two."""
    if array.dtype.names:
        for field in array.dtype.names:
            yield from _columns(array[field], field)
    elif array.ndim == 2:
        check_width(array.shape[1])
        for number, column in enumerate(array.T, 1):
            yield from _columns(column, name and f"{name}{number}")
    elif array.dtype.kind == "c":
        yield from _columns(array.real, name and f"{name}_real")
        yield from _columns(array.imag, name and f"{name}_imag")
    elif array.dtype.kind in "SUO":  # An empty cell of a MATLAB cell array is an empty array.
        texts = [x.decode() if isinstance(x, bytes) else str(x) * (np.size(x) > 0) for x in array]
        yield name, pa.array(texts, pa.string())
    else:
        arrow_type = float if array.dtype == np.longdouble else array.dtype.newbyteorder("=")
        yield name, pa.array(array.astype(arrow_type))
