"""Opening a source: finding its bytes, unpacking them, and telling their format."""

import codecs
import csv
import gzip
import os
import re
import shutil
import sys
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa

from demarcate.data import samples
from demarcate.data.cells import is_word, tidy
from demarcate.data.fcs_keywords import FCS_MAGIC
from demarcate.errors import DemarcateError
from demarcate.problems import Option, Phrase, Problem
from demarcate.storage import PathLike
from demarcate.tables import arrays, text, toolkits
from demarcate.tables.body import grid_table
from demarcate.tables.excel import excel_table
from demarcate.tables.fcs.reading import fcs_table
from demarcate.tables.layout import find_separator
from demarcate.tables.table import RawTable, ReadOptions, check_unpacked
from demarcate.tables.words import with_meanings

#: A path, "-" for standard input, the name of a built-in sample, or (name, content).
Source = PathLike | tuple[str, bytes]

_DECIMALS = {None: None, ".": ".", "point": ".", ",": ",", "comma": ","}
_ENCODING_ADVICE = Phrase("Name its encoding with {}, or save it as UTF-8 CSV.", Option("encoding"))
_ONE_CELL = re.compile(r'\ufeff?("[^"]*"|[^,;\t\n]*)(\n|\Z)')
# A file from `ask` is a table even if it has been given a title.
_FORM_HEADER = re.compile(r"(?im)^\W*row\b.*\b(guess|why)\b.*\blabel\b")
_REFUSED = {
    b"\xd0\xcf\x11\xe0": "It is an old or encrypted Excel file. Save it as .xlsx or CSV.",
    b"MATLAB 7.3": "It is a MATLAB 7.3 file. Save it again with save(..., '-v7').",
    b"\x89HDF": "It is an HDF5 file. Save the table as CSV, Parquet or .npy.",
    b"\x80[\x02-\x05]": "It is a pickle, which could run code. Save it as CSV, Parquet or .npy.",
    b"\\Z": "It is empty. Check that it is the right file.",
}


def source_name(source: Source) -> str:
    """Return what messages call a source."""
    name = source[0] if isinstance(source, tuple) else os.fspath(source)
    return "standard input" if source == "-" else name


@contextmanager
def open_table(source: Source, options: ReadOptions) -> Iterator[RawTable]:
    """Open a source of any format, and name it in whatever goes wrong while it is open."""
    name = source_name(source)
    if options.decimal not in _DECIMALS:
        raise DemarcateError(
            Phrase('{} must be "point" or "comma", not "{}".', Option("decimal"), options.decimal)
        )
    try:
        "".encode(options.encoding or "utf-8")
    except LookupError:
        remedy = Phrase(
            "Give {} a name such as utf-8, cp1250, gbk or shift_jis.", Option("encoding")
        )
        raise DemarcateError(f'There is no encoding "{options.encoding}".', remedy) from None
    is_path = not isinstance(source, tuple) and source != "-"
    is_sample = is_path and name in samples.SAMPLES and not Path(name).is_file()
    if is_path and not is_sample and not os.path.lexists(name):
        known = ", ".join(samples.SAMPLES)
        raise DemarcateError(f"There is no file {name}. Give a data file, or one of: {known}.")
    try:
        with ExitStack() as stack:
            if is_sample:
                X, y = samples.sample(name)
                columns = [(str(key), pa.array(x.to_numpy())) for key, x in X.join(y).items()]
                yield arrays.memory_table(columns, str(y.name), named=True)
            else:
                options = options._replace(decimal=_DECIMALS[options.decimal])
                table = _by_content(_plain_file(source, stack), name, options, stack)
                if options.panel:
                    table.channels = options.panel.applied(table.channels, table.names)
                yield with_meanings(table, options.words or ())
    except DemarcateError as error:
        raise DemarcateError(error.problem.after(f"{name}: ")) from error
    except UnicodeError as error:
        encoding = options.encoding or "one encoding"
        raise DemarcateError(f"{name}: It is not all in {encoding}.", _ENCODING_ADVICE) from error
    except Exception as error:  # The libraries raise errors of every kind on a damaged file.
        detail = getattr(error, "strerror", None) or str(error)[:200] or type(error).__name__
        advice = "Check the file, or save it as CSV."
        raise DemarcateError(f"Could not read {name} ({detail}). {advice}") from error


def _plain_file(source: Source, stack: ExitStack) -> Path:
    """Return an uncompressed file that can be read twice: the source, or a temporary copy."""
    folder = Path(stack.enter_context(TemporaryDirectory(prefix="demarcate-")))
    path = folder / "copy"
    if isinstance(source, tuple):
        path.write_bytes(source[1])
    elif source == "-" or Path(source).is_fifo():
        stdin = nullcontext(sys.stdin.buffer) if source == "-" else None
        with stdin or Path(source).open("rb") as pipe, path.open("wb") as file:
            shutil.copyfileobj(pipe, file)
    elif not (path := Path(source)).is_file():
        raise DemarcateError("It is a folder or a device. Name the data files themselves.")
    if not _magic(path).startswith(b"\x1f\x8b"):
        return path
    with gzip.open(path) as packed, (folder / "unpacked").open("wb") as file:
        while block := packed.read(text.BLOCK):
            file.write(block)
            check_unpacked(file.tell(), path)
    return folder / "unpacked"


def _magic(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(16)


def _by_content(path: Path, name: str, options: ReadOptions, stack: ExitStack) -> RawTable:
    """Open a file by its content, because extensions are often wrong or missing."""
    magic = _magic(path)
    for start, message in _REFUSED.items():
        if re.match(start, magic):
            raise DemarcateError(message)
    if FCS_MAGIC.match(magic):
        return fcs_table(path, options.sheet)
    if magic.startswith(b"\x93NUMPY"):
        return arrays.npy_table(path)
    if magic.startswith(b"PAR1\x15"):
        return arrays.parquet_table(path)
    if magic.startswith(b"MATLAB 5.0") or (name.lower().endswith(".mat") and 0 in magic[:4]):
        return arrays.matlab_table(path)
    if magic.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(path) as archive:
            check_unpacked(sum(member.file_size for member in archive.infolist()), path)
            members = archive.namelist()
        if "xl/workbook.xml" in members:
            return excel_table(path, options)
        if all(member.endswith(".npy") for member in members):
            return arrays.npz_table(path)
        raise DemarcateError("It is an archive, but not .xlsx or .npz. Unpack it first.")
    encoding = codecs.lookup(options.encoding or text.find_encoding(path)).name
    stream = stack.enter_context(path.open(encoding=encoding))
    sample = "".join(text.read_lines(stream, size) for size in [text.SAMPLE] + [0] * 10)
    stream.seek(0)
    # Loggers pad their text with NUL, and leave a stray one here and there.
    if len(re.findall(r"[\0-\x08]", sample[:512].strip("\0\n"))) > 4:
        raise DemarcateError("Its format or its encoding is unknown.", _ENCODING_ADVICE)
    if toolkits.is_arff(sample):
        table = toolkits.arff_table(list(map(tidy, stream)))
    elif toolkits.is_libsvm(sample):
        table = toolkits.libsvm_table(list(map(tidy, stream)), options.features)
    elif options.label_rows and _ONE_CELL.match(sample) and not _FORM_HEADER.search(sample):
        table = _list_table(stream, options.label_rows)
    else:
        separator = find_separator(sample, options.decimal)
        lines = text.split(sample, separator).sample()
        table = grid_table(lines, text.read_grids(stream, separator), separator, options)
    if not options.encoding and encoding != "utf-8":
        advice = Phrase(
            "If names or labels look wrong, name its encoding with {}.", Option("encoding")
        )
        table.notes.append(Problem(f"It is not UTF-8, and was read as {encoding}.", advice))
    return table


def _list_table(lines: Iterable[str], rows: Sequence[int]) -> RawTable:
    """Read each line as one cell. The first is the header if it is a word that does not recur."""
    cells = [",".join(row) for row in csv.reader(map(tidy, lines))]
    name = cells.pop(0) if is_word(cells[0]) and cells.count(cells[0]) == 1 else ""
    while cells and not cells[-1] and len(cells) not in rows:
        cells.pop()
    return arrays.memory_table([(name, pa.array(cells, pa.string()))], None, named=True)
