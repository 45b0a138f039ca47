"""Reading flow and mass cytometry files, FCS 2.0 to 3.1. An event is a row, a channel a column."""

import io
import re
import warnings
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from demarcate.data.columns import find_name, fold
from demarcate.errors import DemarcateError, import_extra, listed
from demarcate.tables.fcs.channels import Channels

FCS_MAGIC = re.compile(rb"FCS(\d\.\d)( {4}|\Z)")

_TIME = re.compile(r"(?i)time([\W_].*)?|hdr-t|t[lm]sw")
_SCATTER_OR_WIDTH = re.compile(r"(?i)[a-z]?[fs]sc.*|[fs]s(\d*|[\W_].*)|.*(-w|width)")
_DAMAGED = "It is a damaged or incomplete FCS file: {}. Copy or export it again."


def read_fcs(path: Path, version: str) -> tuple[list[str], np.ndarray, Channels, list[str]]:
    """Return the channels' names, the events, what else is known of the channels, and notes.

    The events are those of the first data set, scaled and not compensated.
    """
    if version not in ("2.0", "3.0", "3.1"):
        raise DemarcateError(f"It is FCS {version}. Export it as FCS 3.1 or CSV.")
    file, events = _read(path)
    names, markers = (
        [" ".join(x.split()) for x in own] for own in (file.pnn_labels, file.pns_labels)
    )
    notes = list[str]()
    time = [name for name in names if _TIME.fullmatch(name)]
    glows = [x not in time and not _SCATTER_OR_WIDTH.fullmatch(x) for x in names]
    channels = Channels(
        {x: m for x, m in zip(names, markers, strict=True) if fold(m) not in ("", fold(x))},
        time,
        list(compress(names, glows)),
        max(compress((_top(x) for _, x in sorted(file.channels.items())), glows), default=1.0),
        *_spillover(file.text, names, notes),
    )
    if file.text.get("nextdata", "0").strip("0 "):
        notes.append("It holds further data sets. Only the first was read.")
    return names, events, channels, notes


def _read(path: Path) -> tuple[Any, np.ndarray]:
    flowio = import_extra("flowio", "cytometry")
    # Many instruments put the end of the data one byte too far, so the number of events is checked
    # in place of that offset.
    options = {"nextdata_offset": 0, "ignore_offset_error": True, "ignore_offset_discrepancy": True}
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            repaired = _without_empty_values(path)

            def source() -> Any:
                return io.BytesIO(repaired) if repaired else path

            _check_form(flowio.FlowData(source(), only_text=True, **options).text)
            file = flowio.FlowData(source(), **options)
            start = file.header["data_start"]
            is_placed = file.version == "2.0" or start in (0, int(file.text["begindata"]))
            events = file.as_array(preprocess=True)
    except NotImplementedError as error:
        advice = "Export it as FCS 3.1 with floating-point values, or as CSV."
        raise DemarcateError(f"Its events are stored in an unusual form. {advice}") from error
    except KeyError as error:
        keyword = str(error.args[0]).upper()
        raise DemarcateError(_DAMAGED.format(f"it lacks the keyword ${keyword}")) from error
    except Exception as error:  # flowio raises errors of every kind.
        raise DemarcateError(_DAMAGED.format("its parts are not as its header says")) from error
    if not is_placed or events.shape != (file.event_count, len(file.pnn_labels)):
        raise DemarcateError(_DAMAGED.format("its events are not as its keywords say"))
    return file, events


def _without_empty_values(path: Path) -> bytes | None:
    """Return a file's content with a space for each empty value, or None if it has none.

    The standard forbids them, but instruments write them. flowio would join such a keyword to the
    next, which is then lost, be it a gain or the spillover. The space takes the place of the
    keyword's last letter, so that no offset changes.
    """
    with path.open("rb") as file:
        header = file.read(26)
        start, end = int(header[10:18]), int(header[18:26])
        file.seek(start)
        delimiter, text = file.read(1), file.read(max(min(end, path.stat().st_size) - start, 0))
    single = re.escape(delimiter)
    parts = re.split(b"(?<=[^%b])%b(?!%b)" % (single, single, single), text)
    empty = re.compile(b"[^%b]%b%b" % (single, single, single))
    parts[::2] = [empty.sub(lambda _: delimiter + b" " + delimiter, key) for key in parts[::2]]
    if (repaired := delimiter.join(parts)) == text:
        return None
    content = path.read_bytes()
    return content[: start + 1] + repaired + content[start + 1 + len(text) :]


def _top(channel: dict[str, Any]) -> float:
    """Return the top of a channel's range after scaling."""
    (decades, first), gain = channel["pne"], channel["png"] or 1
    top = (first * 10 ** min(decades, 20) if decades > 0 else channel["pnr"]) / gain
    return top if 0 < top < 1e30 else 1.0


def _check_form(keywords: dict[str, str]) -> None:
    """Refuse the forms of data that flowio would misread."""
    kind = keywords["mode"].upper() + keywords["datatype"].upper()
    bits = {int(x) for key, x in keywords.items() if kind == "LI" and re.fullmatch(r"p\d+b", key)}
    is_ordered = keywords["byteord"] in ("1,2,3,4", "4,3,2,1", "1,2", "2,1")
    if kind not in ("LI", "LF", "LD") or not bits <= {8, 16, 32} or not is_ordered:
        raise NotImplementedError


def _spillover(
    keywords: dict[str, str], names: list[str], notes: list[str]
) -> tuple[list[str], np.ndarray]:
    """Return the detectors and their spillover matrix. Both are empty if the file has none."""
    text = keywords.get("spillover") or keywords.get("spill") or ""
    count, *cells = [cell.strip() for cell in text.strip(", ").split(",")]
    try:
        size = int(count or 0)
        matrix = np.array(cells[size:], float).reshape(size, size)
        np.linalg.inv(np.asarray_chkfinite(matrix))
    except ValueError as error:
        raise DemarcateError(_DAMAGED.format("its spillover matrix is not valid")) from error
    by_number = {str(number): name for number, name in enumerate(names, 1)}
    given = [x if x in names else by_number.get(x, x) for x in cells[:size]]
    found = [find_name(name, names) for name in given]
    if absent := [name for name, at in zip(given, found, strict=True) if at is None]:
        # Programs that export compensated channels rename them, and keep the old keyword.
        notes.append(f"Its spillover matrix is not used, as it lacks {listed(absent, 3)}.")
        return [], np.eye(0)
    if len(set(found)) < size:
        raise DemarcateError(_DAMAGED.format("its spillover matrix names a channel twice"))
    return [names[at] for at in found if at is not None], matrix
