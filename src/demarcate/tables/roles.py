"""Deciding which column is the label, which are features, and which only number the rows."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from demarcate.data.categories import as_codes
from demarcate.data.columns import find_name
from demarcate.data.leaks import ID_NAME, why_leaking
from demarcate.data.numbers import FEW_VALUES
from demarcate.data.subjects import Subjects, find_subjects
from demarcate.errors import DemarcateError, listed, quoted
from demarcate.limits import MAX_CLASSES
from demarcate.problems import Option, Phrase, Problem
from demarcate.tables.columns import Column, Columns, Kind

#: Names that mean the label, whatever else the table holds.
LABEL_NAME = re.compile(r"(?i)(class[ _.]?|true[ _.]?)?labels?|class(es)?|target|klasse|classe")
#: Names that mean the label if the values look like classes.
LIKELY_LABEL_NAME = re.compile(
    r"(?i)species|category|outcome|diagnosis|variety|cultivar|.+[ _.](label|class)"
)
# Names of counters and clocks. The values must agree with the name.
_COUNTER_NAME = re.compile(
    r"(?i)(no|nr|t|time\w*|date\w*|clock|elapsed|epoch|millis|sample|trial|frame|seq\w*|counter)"
    r"([\W_].*)?"
)
_REMARK_NAME = re.compile(r"(?i)(remark|comment|note|bemerkung)(s|en)?")
_MOST_NUMBERED_CLASSES = 30


def find_label(columns: Columns, free: list[Column], *advice: Phrase) -> Column | None:
    """Return the label among the `free` columns, or None. If several can be, end with `advice`."""
    if columns.declared_label in free or columns.channels:
        return columns.declared_label
    named = [column for column in free if LABEL_NAME.fullmatch(column.name)]
    likely = named or [column for column in free if _has_likely_name(column, columns)]
    if len(likely) == 1:
        return likely[0]
    candidates = [column for column in free if _holds_classes(column, columns)]
    varying = [c for c in free if c.kind is Kind.NUMBERS and c.distinct > 1]
    useful = [c for c in free if c in candidates or (c in varying and not counter_kind(c, columns))]
    edges = useful[:1] + useful[-1:]
    rivals = likely or _by_place(candidates, edges, len(useful))
    if len(rivals) == 1 and (rivals[0].kind is not Kind.NUMBERS or rivals[0] in edges):
        return rivals[0]
    if rivals:
        # The label is most often the last column, so a long list must not hide that one.
        last = [column for column in edges[-1:] if column in candidates]
        shown = dict.fromkeys([*rivals[: FEW_VALUES - 1], rivals[-1], *last])
        described = ", ".join(f"{quoted(c.name)} ({c.distinct:g} values)" for c in shown)
        if hidden := len(set(rivals) - set(shown)):
            described += f" and {hidden:,} more"
        raise DemarcateError(f"It is not clear which column is the label: {described}.", *advice)
    return None


def _holds_classes(column: Column, columns: Columns) -> bool:
    """Whether a column has few enough different values to be a label."""
    most, rows = 0, columns.rows
    if column.is_whole:
        most = min(_MOST_NUMBERED_CLASSES, max(2, rows // 2))
    elif column.kind is Kind.QUANTITIES:
        most = min(FEW_VALUES, rows // 2)
    elif column.kind in (Kind.TEXT, Kind.BOOLEANS):
        is_tiny = rows <= FEW_VALUES and column is columns.all[-1]
        most = FEW_VALUES if is_tiny else min(MAX_CLASSES, rows * 2 // 3)
    if not 2 <= column.distinct <= most or column.is_index:  # An index may be the label.
        return 2 <= column.distinct <= most
    is_id = column.is_whole and ID_NAME.fullmatch(column.name)
    return not is_id and not counter_kind(column, columns)


def _has_likely_name(column: Column, columns: Columns) -> bool:
    if column.name.lower() == "y":
        is_coordinate = "x" in map(str.lower, columns.names)
        return column is columns.all[-1] and not is_coordinate and _holds_classes(column, columns)
    is_likely = bool(LIKELY_LABEL_NAME.fullmatch(column.name))
    return is_likely and (column.distinct < 2 or _holds_classes(column, columns))


def _by_place(candidates: list[Column], edges: list[Column], width: int) -> list[Column]:
    """Narrow the candidates by the habit of putting the label first or last (at the `edges`)."""
    texts = [column for column in candidates if column.kind is not Kind.NUMBERS]
    counts = [column for column in candidates if column.kind is Kind.NUMBERS]
    fewest = min((column.distinct for column in counts), default=0)
    # Where most columns are small whole numbers, only one with far fewer values stands out.
    most = 2 * fewest if len(counts) > max(2, width / 2) else max(FEW_VALUES, 2 * fewest)
    counts = [column for column in counts if column.distinct <= most]
    outer = [column for column in counts if column in edges]
    if texts:
        return (
            texts if texts == edges[-1:] else texts + [c for c in outer if c.distinct <= FEW_VALUES]
        )
    return outer if len(outer) == 1 and outer[0].distinct == fewest else counts


def counter_kind(column: Column, columns: Columns) -> str | None:
    """Return how a column of numbers only tells the rows apart, or None if it may measure."""
    has_many = column.distinct >= min(10, columns.rows * 0.9)
    if column.kind is not Kind.NUMBERS or not (has_many or column.is_index):
        return None
    values, is_first = column.values(), column is columns.all[0]
    unnamed = (is_first and not column.has_name) or re.fullmatch(r"Unnamed: \d+", column.name)
    if column.is_index or (unnamed and columns.named and column.is_whole):
        return "stored index"
    is_id, is_counter = ID_NAME.fullmatch(column.name), _COUNTER_NAME.fullmatch(column.name)
    hinted, steps = bool(is_id or is_counter), np.diff(values[:10])
    if not (hinted or unnamed) and (steps > 0).any() and (steps < 0).any():
        return None  # The first rows settle it for nearly every measurement.
    ends = np.cumsum([rows for _, rows in columns.files])  # A count may restart in each file.
    runs = [run[np.isfinite(run)] for run in np.split(values, ends[:-1])]
    long = [run for run in runs if len(run) >= (3 if hinted else 10)]
    if sum(map(len, long)) > columns.rows / 2 and all(_steps_evenly(x, hinted) for x in long):
        if column.is_whole:
            return "row numbers"
        # A cytometer counts in whole numbers, and names its clocks.
        return "even steps" if hinted or not columns.channels else None
    if is_counter and re.search("(?i)date|stamp", column.name) and np.nanmin(values) > 1e7:
        return "dates"  # seconds since 1970, or 20240501
    # Serial numbers are long, and files are mostly in their order.
    serial = unnamed and np.nanmin(values) >= 1e4 and np.mean(np.diff(values) >= 0) > 0.8
    if column.is_whole and (is_id or (serial and columns.rows >= 30)):
        return "identifiers" if all(len(np.unique(x)) >= 0.9 * len(x) for x in runs) else None
    return None


def _steps_evenly(values: np.ndarray, hinted: bool) -> bool:
    """Whether values rise or fall at one rate. A name such as "time" makes the test less strict.

    An axis of a grid repeats its values or starts again, so only such a name can make it pass.
    """
    steps = np.diff(values)
    if not hinted and not ((steps > 0).all() or (steps < 0).all()):
        return False
    usual, span = np.median(steps), abs(values[-1] - values[0])
    if np.mean(abs(steps - usual) < 0.05 * abs(usual)) >= 0.9:  # A few samples may be lost.
        return True
    # Rounding makes the steps unequal, but keeps every value close to a straight line.
    deviation = abs(values - np.linspace(values[0], values[-1], len(values))).max()
    if hinted and len(values) >= 10:
        return abs(steps).sum() <= 1.001 * span and deviation < 0.05 * span
    return deviation <= 1.001 * np.ptp(steps) <= 1.002 * abs(steps).min() and len(values) >= 10


def _why_unused(column: Column, columns: Columns) -> str | None:
    """Return why a column is no feature unless it is chosen, or None if it is one."""
    if column.kind in (Kind.EMPTY, Kind.DATES) or column.categories == ():
        return column.kind.value
    if columns.channels and column.name in columns.channels.time:
        return "time"
    if columns.named and not column.has_name and column.numbers + column.words < columns.rows / 2:
        return "no name, and mostly empty"  # sums beside a sheet's table
    if _REMARK_NAME.fullmatch(column.name) and column.numbers < column.words < columns.rows:
        return "remarks on some rows"
    if column.is_index:
        return "stored index"
    if column.kind is Kind.TEXT and column.categories is None:
        return "more words than numbers"
    if column.kind is not Kind.NUMBERS and len(column.spellings or ()) == 1:
        return "the same in every row"
    return counter_kind(column, columns)


def find_leaks(features: list[Column], labels: np.ndarray) -> dict[Column, str]:
    """Return the features that a classifier would leave out, with the reasons, unless it is all."""
    leaks = {}
    for column in features:
        known = column.categories
        values = as_codes(column.categorical(), known) if known else column.values()
        if reason := why_leaking(column.name, values, labels, known):
            leaks[column] = reason
    return leaks if len(leaks) < len(features) else {}


def subjects_among(free: list[Column], labels: np.ndarray, keep: Sequence[str]) -> Subjects | None:
    """Return the subjects that any of the `free` columns names, except those in `keep`."""

    def cells(column: Column) -> pd.Series:
        if column.kind is Kind.TEXT or column.kind is Kind.DATES:
            return column.identities()
        return pd.Series(column.values(), copy=False)

    return find_subjects(((column.name, cells(column)) for column in free), labels, keep)


def find_features(
    columns: Columns,
    free: list[Column],
    labels: np.ndarray | None,
    no_label: bool,
    keep: Sequence[str] = (),
    identifiers: Sequence[str] = (),
) -> tuple[list[Column], dict[str, str]]:
    """Return the features among the `free` columns, and why each other one is left out.

    `labels` are the positions of the rows' classes, if columns that restate them are to go.
    `identifiers` are the columns that name subjects.
    """
    kept = [columns.names[at] for x in keep if (at := find_name(x, columns.names)) is not None]
    reasons = {c: None if c.name in kept else _why_unused(c, columns) for c in free}
    if any(not reasons[c] and c.name not in identifiers for c in free):
        reasons |= {c: "names groups" for c in free if c.name in identifiers}
    with suppress(DemarcateError):  # Text labels that the user ignores must not steer the fit.
        if no_label and (label := find_label(columns, free)) and label.kind is not Kind.NUMBERS:
            reasons[label] = "looks like a label"
    features = [column for column in free if not reasons[column]]
    # With nothing else to learn from, even steps are a designed input, such as a dose.
    even = [c for c in free if reasons[c] in ("row numbers", "even steps")]
    features = features or [c for c in even if not ID_NAME.fullmatch(c.name)]
    if not features:
        raise DemarcateError(
            f"No column of numbers or categories is left among {listed(columns.names)}.",
            "Check the file.",
            Phrase("Or name the columns with {} and {}.", Option("label"), Option("features")),
        )
    leaks = {} if labels is None else find_leaks(features, labels)
    reasons |= {column: reason for column, reason in leaks.items() if column.name not in kept}
    features = [column for column in features if column not in leaks or column.name in kept]
    # An empty column without a name is only a stray separator.
    others = [c for c in free if c not in features and (c.has_name or c.kind is not Kind.EMPTY)]
    if told := ", ".join(f"{quoted(c.name)} ({reasons[c]})" for c in others):
        is_usable = any(column.is_usable for column in others)
        advice = [Phrase("To use one, list it in {}.", Option("features"))] if is_usable else []
        columns.notes.append(Problem(f"Columns left out: {told}.", *advice))
    screened = [] if labels is None else features  # Otherwise a model may yet leave one out.
    for name in (quoted(c.name) for c in screened if ID_NAME.fullmatch(c.name)):
        remedy = Phrase("If it identifies groups, pass it to {}.", Option("group"))
        columns.notes.append(Problem(f"{name} is a feature.", remedy))
    return features, {column.name: str(reasons[column]) for column in others}
