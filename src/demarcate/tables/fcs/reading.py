"""Reading flow and mass cytometry files, FCS 2.0 to 3.2. An event is a row, a channel a column."""

import re
from itertools import compress, islice
from pathlib import Path
from statistics import median_low

import numpy as np
import pyarrow as pa

from demarcate.data.columns import find_name, fold
from demarcate.data.fcs_keywords import DataSet, data_sets
from demarcate.errors import DemarcateError, listed
from demarcate.problems import Option, Phrase, Problem
from demarcate.tables.fcs.channels import Channels, as_fractions
from demarcate.tables.fcs.events import Storage, read_events
from demarcate.tables.table import RawTable, check_width, numbered, row_slices

_TIME = re.compile(r"(?i)time([\W_\d].*)?|hdr-t|t[lm]sw")
_SCATTER_OR_WIDTH = re.compile(r"(?i)[a-z]?[fs]sc.*|[fs]s(\d*|[\W_].*)|.*(-w|width)")
_MASS_CYTOMETER = re.compile(r"(?i)cytof|helios")
_ISOTOPE = re.compile(r"[A-Z][a-z]?\d{2,3}\)?D[di]\b")
_MOST_DATA_SETS = 2_000


def fcs_table(path: Path, chosen: str | None) -> RawTable:
    """Open the first data set, or the `chosen` one. Its events are scaled and not compensated."""
    with path.open("rb") as file:
        every = list(islice(data_sets(file), _MOST_DATA_SETS))
        numbers = [str(number) for number in range(1, len(every) + 1)]
        if (wanted := str(chosen or 1).strip()) not in numbers:
            advice = Phrase("Give {} a number from 1 to {}.", Option("sheet"), len(every))
            raise DemarcateError(f"It has no data set {listed([wanted])}.", advice)
        data, notes = every[numbers.index(wanted)], list[str]()
        names = _names(data)
        storages = [
            Storage.of(data, number, _type(data, number, name) == "time", notes)
            for number, name in enumerate(names, 1)
        ]
        events = read_events(file, data, storages)
    if len(every) > 1 and not chosen:
        advice = Phrase("Choose another with {}.", Option("sheet"))
        notes.append(Problem(f"It holds {len(every):,} data sets. The first was read.", advice))
    table = RawTable(
        names,
        numbered([*map(pa.array, events[rows].T)] for rows in row_slices(*events.shape)),
        sheets=sorted(numbers, key=wanted.__ne__) if len(every) > 1 else (),
    )
    table.channels = _channels(data, table.names, storages, notes)
    table.notes += notes
    return table


def _names(data: DataSet) -> list[str]:
    """Return the channels' names. FCS 2.0 does not ask for them."""
    if not (count := data.count("$PAR")):
        raise data.fault("$PAR")
    check_width(count)
    get = data.keywords.get
    return [get(f"$P{n}N") or get(f"$P{n}S") or f"P{n}" for n in range(1, count + 1)]


def _type(data: DataSet, number: int, name: str) -> str:
    """Return what FCS 3.2 says that a channel measures, or else its name, in lower case."""
    return data.keywords.get(f"$P{number}TYPE", name).lower()


def _channels(
    data: DataSet, names: list[str], storages: list[Storage], notes: list[str]
) -> Channels:
    markers, time, glows = {}, [], []
    for number, name in enumerate(names, 1):
        marker, kind = data.keywords.get(f"$P{number}S", ""), _type(data, number, name)
        if fold(marker) not in ("", fold(name)):
            markers[name] = " ".join(marker.split())
        if _TIME.fullmatch(kind):
            time.append(name)
        glows.append(not (name in time or _SCATTER_OR_WIDTH.fullmatch(name) or "scatter" in kind))
    # The median, since a counter or a second clock may pass for fluorescence.
    tops = [x.top for x in compress(storages, glows) if x.top and 0 < x.top < 1e30]
    is_mass = _MASS_CYTOMETER.search(data.keywords.get("$CYT", "")) or any(
        map(_ISOTOPE.search, names)
    )
    return Channels(
        markers,
        time,
        list(compress(names, glows)),
        median_low(tops) if tops else None,
        *_spillover(data.keywords, names, notes),
        is_mass=bool(is_mass),
        keywords=data.keywords,
    )


def _spillover(
    keywords: dict[str, str], names: list[str], notes: list[str]
) -> tuple[list[str], np.ndarray]:
    """Return the detectors and their spillover matrix. Both are empty without a usable one."""
    for keyword in "$SPILLOVER", "SPILL", "$SPILL", "SPILLOVER":
        if keywords.get(keyword, "0").strip("0, "):
            try:
                return _matrix(keywords[keyword], names)
            except ValueError as error:
                notes.append(f"Its spillover matrix ({keyword}) is not used, as it {error}.")
    if "$COMP" in keywords:
        notes.append(
            "Its $COMP matrix is not used, as that may have been applied to the events already."
        )
    return [], np.eye(0)


def _matrix(text: str, names: list[str]) -> tuple[list[str], np.ndarray]:
    """Read a number, that many detectors, and their matrix. A ValueError says what is wrong."""
    count, *cells = [cell.strip() for cell in text.strip(", ").split(",")]
    size = int(count) if count.isdecimal() else len(cells)
    given, numbers = cells[:size], cells[size:]
    if len(numbers) == 2 * size**2:  # It was saved with decimal commas.
        numbers = [*map("{}.{}".format, numbers[::2], numbers[1::2])]
    if len(numbers) != size**2 or not size:
        raise ValueError("lacks a number for each pair of detectors")
    try:
        matrix = np.array(numbers, float).reshape(size, size)
        is_regular = np.linalg.matrix_rank(np.asarray_chkfinite(matrix)) == size
    except ValueError:
        is_regular = False
    if not is_regular:
        raise ValueError("cannot be inverted")
    by_number = {str(number): name for number, name in enumerate(names, 1)}
    given = [x if x in names else by_number.get(x, x) for x in given]
    found = [find_name(name, names) for name in given]
    # Programs that export compensated channels rename them, and keep the old keyword.
    if absent := [name for name, at in zip(given, found, strict=True) if at is None]:
        raise ValueError(f"is for channels that the file lacks: {listed(absent, 3)}")
    if len(set(found)) < size:
        raise ValueError("names a channel twice")
    return [names[at] for at in found if at is not None], as_fractions(matrix)
