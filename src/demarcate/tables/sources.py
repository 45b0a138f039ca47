"""Opening a source: finding its bytes, unpacking them, and telling their format."""

import gzip
import io
import os
import re
import shutil
import sys
import zipfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

import pandas as pd

from demarcate import datasets
from demarcate.errors import DemarcateError
from demarcate.storage import PathLike
from demarcate.tables import arrays, toolkits
from demarcate.tables.excel import excel_table
from demarcate.tables.table import Table, check_unpacked, frame_table
from demarcate.tables.text import BLOCK, text_opener, text_table, top_lines

#: A path, "-" for standard input, the name of a built-in sample, or (name, content).
Source = PathLike | tuple[str, bytes]

_DECIMALS = {None: None, ".": ".", "point": ".", ",": ",", "comma": ","}
_BINARY = re.compile(r"[\0-\x08]")
_REFUSED = {
    b"\xd0\xcf\x11\xe0": "It is an old or encrypted Excel file. Save it as .xlsx or CSV.",
    b"MATLAB 7.3": "It is a MATLAB 7.3 file. Save it again with save(..., '-v7').",
    b"\x89HDF": "It is an HDF5 file. Save the table as CSV, Parquet or .npy.",
    **dict.fromkeys(
        [b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"],
        "It is a pickle, which could run code. Save the table as CSV, Parquet or .npy.",
    ),
}


def source_name(source: Source) -> str:
    """Return what messages call a source."""
    name = source[0] if isinstance(source, tuple) else os.fspath(source)
    return "standard input" if source == "-" else name


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Name the file in whatever goes wrong while it is parsed."""
    try:
        yield
    except DemarcateError as error:
        raise DemarcateError(f"{name}: {error}") from error
    except UnicodeDecodeError as error:
        raise DemarcateError(f"{name}: It mixes text encodings. Save it as UTF-8.") from error
    except Exception as error:
        # The libraries of these formats raise errors of every kind on a damaged file.
        detail = getattr(error, "strerror", None) or str(error)[:200] or type(error).__name__
        raise DemarcateError(
            f"Could not read {name} ({detail}). Check the file, or save it as CSV."
        ) from error


@contextmanager
def open_table(
    source: Source, decimal: str | None = None, header: bool | None = None, width: int = 0
) -> Iterator[Table]:
    """Open a source of any format. `width` is the least number of features of a sparse file."""
    if decimal not in _DECIMALS:
        raise DemarcateError(f'--decimal must be "point" or "comma", not "{decimal}".')
    name = source_name(source)
    if not isinstance(source, tuple) and source != "-":
        if name in datasets.SAMPLES and not Path(name).is_file():
            X, y = datasets.sample(name)
            yield frame_table(pd.concat([X, y], axis=1), label=str(y.name))
            return
        if not os.path.lexists(name):
            samples = ", ".join(datasets.SAMPLES)
            raise DemarcateError(
                f"There is no file {name}. Give a data file, or one of: {samples}."
            )
    with TemporaryDirectory(prefix="demarcate-") as folder:
        with reading(name):
            path = _unpacked(_on_disk(source, Path(folder, "copy")), Path(folder, "unpacked"))
            table = _table(path, name, _DECIMALS[decimal], header, width)
        yield table


def _on_disk(source: Source, copy: Path) -> Path:
    """Return a file that can be read twice, copying a pipe or an upload to `copy`."""
    opened: AbstractContextManager[BinaryIO]
    if isinstance(source, tuple):
        opened = io.BytesIO(source[1])
    elif source == "-":
        opened = nullcontext(sys.stdin.buffer)
    elif Path(source).is_fifo():
        opened = Path(source).open("rb")  # noqa: SIM115
    elif Path(source).is_file():
        return Path(source)
    else:
        raise DemarcateError("It is a folder or a device. Name the data files themselves.")
    with opened as stream, copy.open("wb") as file:
        shutil.copyfileobj(stream, file)
    return copy


def _unpacked(path: Path, copy: Path) -> Path:
    if not _magic(path).startswith(b"\x1f\x8b"):
        return path
    with gzip.open(path) as packed, copy.open("wb") as file:
        while block := packed.read(BLOCK):
            file.write(block)
            check_unpacked(file.tell(), path)
    return copy


def _magic(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(16)


def _table(path: Path, name: str, decimal: str | None, header: bool | None, width: int) -> Table:
    """Open a file by its content, as extensions are often wrong or missing."""
    magic = _magic(path)
    if not magic:
        raise DemarcateError("It is empty. Check that it is the right file.")
    for start, message in _REFUSED.items():
        if magic.startswith(start):
            raise DemarcateError(message)
    if magic.startswith(b"\x93NUMPY"):
        return arrays.npy_table(path)
    if magic.startswith(b"PAR1\x15"):
        return arrays.parquet_table(path)
    if magic.startswith(b"MATLAB 5.0") or (name.lower().endswith(".mat") and 0 in magic[:4]):
        return arrays.matlab_table(path)
    if magic.startswith(b"PK\x03\x04"):
        return _zipped_table(path, decimal, header)
    opener = text_opener(path)
    lines = top_lines(opener)
    # Loggers pad their text with NUL, and leave a stray one here and there.
    if len(_BINARY.findall("".join(lines)[:512].strip("\0\n"))) > 4:
        raise DemarcateError("Its format or its encoding cannot be read. Save it as UTF-8 CSV.")
    if toolkits.is_arff(lines):
        return toolkits.arff_table(opener)
    if toolkits.is_libsvm(lines):
        return toolkits.libsvm_table(opener, width)
    return text_table(opener, decimal, header)


def _zipped_table(path: Path, decimal: str | None, header: bool | None) -> Table:
    with zipfile.ZipFile(path) as archive:
        check_unpacked(sum(member.file_size for member in archive.infolist()), path)
        members = archive.namelist()
    if "xl/workbook.xml" in members:
        return excel_table(path, decimal, header)
    if all(member.endswith(".npy") for member in members):
        return arrays.npz_table(path)
    raise DemarcateError("It is an archive, but not .xlsx or .npz. Unpack it, or save it as CSV.")
