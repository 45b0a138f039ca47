"""Reading NumPy, MATLAB and Parquet files."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from demarcate.errors import DemarcateError, import_extra, listed, quoted
from demarcate.tables.table import (
    Table,
    check_unpacked,
    check_width,
    chunk_rows,
    frame_table,
    row_slices,
    typed_table,
)


def parquet_table(path: Path) -> Table:
    """Open a Parquet file."""
    parquet = import_extra("pyarrow.parquet", "parquet")

    def frames() -> Iterator[pd.DataFrame]:
        with parquet.ParquetFile(path, pre_buffer=False, buffer_size=2**20) as file:
            for batch in file.iter_batches(chunk_rows(len(file.schema_arrow))):
                frame = batch.to_pandas(ignore_metadata=True, types_mapper=pd.ArrowDtype)
                yield frame.rename(columns={"__index_level_0__": "index"})

    return typed_table(frames)


def npy_table(path: Path) -> Table:
    """Open a NumPy array: a vector, a matrix or records."""

    def mapped() -> np.ndarray:
        array = np.load(path, mmap_mode="r", allow_pickle=False)
        return array if array.ndim in (1, 2) else np.atleast_1d(array.squeeze())

    def frames() -> Iterator[pd.DataFrame]:
        # Mapping the file anew for each chunk lets go of the pages already read.
        return (_frame(np.array(mapped()[rows])) for rows in row_slices(len(array), width))

    array = mapped()
    if array.ndim > 2:
        raise DemarcateError(f"Its array has the shape {array.shape}. Save rows by columns.")
    width = array.shape[1] if array.ndim == 2 else len(array.dtype.names or "x")
    return typed_table(frames, named=bool(array.dtype.names))


def _frame(array: np.ndarray) -> pd.DataFrame:
    frame = pd.DataFrame(array.astype(array.dtype.newbyteorder("=")))
    return frame if array.dtype.names else frame.set_axis([""] * frame.shape[1], axis=1)


def npz_table(path: Path) -> Table:
    """Open a NumPy archive."""
    with np.load(path, allow_pickle=False) as archive:
        return _variables_table(dict(archive))


def matlab_table(path: Path) -> Table:
    """Open a MATLAB file of version 4 to 7."""
    from scipy import io, sparse

    with path.open("rb") as file:
        check_unpacked(sum(math.prod(shape) for _, shape, _ in io.whosmat(file)), path)
        content = io.loadmat(file, simplify_cells=True)
    variables = {}
    for name, value in content.items():
        fields = value if isinstance(value, dict) else {name: value}
        for key, array in fields.items():
            key = f"{name}.{key}" if key in variables else key
            variables[key] = array.toarray() if sparse.issparse(array) else array
    return _variables_table(variables)


def _variables_table(variables: dict[str, object]) -> Table:
    """Put the variables that share a length side by side."""
    found = {
        name: value.squeeze()
        for name, value in variables.items()
        if isinstance(value, np.ndarray) and value.squeeze().ndim in (1, 2) and value.size > 1
    }
    arrays, rows = _side_by_side(found)
    matrices = [
        name for name, array in arrays.items() if array.ndim == 2 or array.dtype.kind == "c"
    ]
    vectors = [name for name in arrays if name not in matrices]
    named = len(matrices) != 1 or len(vectors) > 1
    parts = []
    for name, array in arrays.items():
        array = array if len(array) == rows else array.T
        check_width(array.size // rows)
        part = _frame(array)
        if array.ndim == 1 and not array.dtype.names and (named or name in vectors):
            part.columns = [name]
        elif array.ndim == 2 and named:
            part.columns = [f"{name}{number}" for number in range(1, part.shape[1] + 1)]
        parts.append(part)
    frame = pd.concat(parts, axis=1)
    table = frame_table(frame, named, label=vectors[0] if vectors and not named else None)
    if unused := [name for name in found if name not in arrays]:
        table.choices.append(f"Read the variables {listed(arrays)}, not {listed(unused)}.")
    return table


def _side_by_side(found: dict[str, np.ndarray]) -> tuple[dict[str, np.ndarray], int]:
    """Return the variables that make up the table, and its number of rows."""
    if not found:
        raise DemarcateError("It holds no arrays. Save a matrix X and a vector of labels y.")
    usual = {name: array for name, array in found.items() if name in ("X", "y", "Y")}
    if len(usual) == 2 and "X" in usual and usual["X"].ndim == 2:
        found = usual
    largest = max(found.values(), key=lambda array: (array.size, array.dtype.kind in "fc"))
    lengths = {len(array) for array in found.values() if array.ndim == 1}
    rows = max(lengths & set(largest.shape), default=len(largest))
    arrays = {name: array for name, array in found.items() if rows in array.shape}
    if sum(array.ndim == 2 for array in found.values()) > 1:
        shapes = ", ".join(f"{quoted(name)} {array.shape}" for name, array in found.items())
        raise DemarcateError(
            f"It holds several matrices: {shapes}. Save one matrix X and a vector of labels y."
        )
    return arrays, rows
