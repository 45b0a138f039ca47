"""The report's tables, with a row for each tube, in parts that fit the width of a page."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from demarcate.display import percent
from demarcate.drift.count_table import CHANGED_MUCH
from demarcate.report.markup import Html, tag, together
from demarcate.tables.study.medians import MEDIAN
from demarcate.tables.study.tubes import Tube

_COUNTS_ACROSS, _MEDIANS_ACROSS = 5, 8


class TableEntry(NamedTuple):
    """A tube in the report: its short name, its anchor, and its rows of the table by class."""

    tube: Tube
    name: str
    anchor: str
    rows: Mapping[Any, Mapping[str, Any]]
    about: Mapping[str, str]  # what the sample sheet says

    @property
    def link(self) -> Html:
        """The name, marked if the tube is flagged."""
        return tag(
            "a", self.name, href=f"#{self.anchor}", kind="flagged" if self.tube.flags else ""
        )

    @property
    def described(self) -> str:
        """What the sample sheet says, in a line."""
        return ", ".join(f"{name} {value}" for name, value in self.about.items() if value)


def sample_table(entries: Sequence[TableEntry], noun: str) -> Html:
    """Return each tube's size, its row of the sample sheet and its flags."""
    header = [*entries[0].about, noun, "flags"]
    rows = [[*x.about.values(), f"{x.tube.rows:,}", ", ".join(x.tube.flags)] for x in entries]
    return _table(entries, header, rows, "samples")


def count_tables(entries: Sequence[TableEntry]) -> Iterator[Html]:
    """Yield each population's share of its parent, with the interval and the count."""
    parents = {name: row.get("parent") for x in entries for name, row in x.rows.items()}
    for names in _parts(list(parents), _COUNTS_ACROSS):
        header = [
            together([name, tag("small", "of all" if pd.isna(x := parents[name]) else f"of {x}")])
            for name in names
        ]
        yield _table(entries, header, [[_count(x.rows.get(n)) for n in names] for x in entries])


def median_tables(entries: Sequence[TableEntry], table: pd.DataFrame) -> Iterator[Html]:
    """Yield each population's medians, on the channels with markers, or else with fluorescence."""
    channels = [x.removeprefix(MEDIAN) for x in table.loc[:, "flag":].columns[1:]]
    markers = {name: own for x in entries for name, own in x.tube.markers.items() if own}
    glowing = {name for x in entries for name in x.tube.markers}
    shown = [name for name in channels if name in (markers or glowing)] or channels
    for population in table["class"].unique():
        for names in _parts(shown, _MEDIANS_ACROSS):
            header = [together([markers[x], tag("small", x)]) if x in markers else x for x in names]
            found = (x.rows.get(population, {}) for x in entries)
            rows = [[_median(row.get(MEDIAN + name, np.nan)) for name in names] for row in found]
            yield _table(entries, header, rows, corner=population)


def _table(
    entries: Sequence[TableEntry],
    header: Sequence[object],
    rows: Sequence[Sequence[object]],
    kind: str = "",
    corner: object = "file",
) -> Html:
    head = tag("tr", *(tag("th", cell) for cell in [corner, *header]))
    body = (
        tag("tr", *(tag("td", cell) for cell in [entry.link, *row]))
        for entry, row in zip(entries, rows, strict=True)
    )
    return tag("table", tag("thead", head), tag("tbody", *body), kind=kind)


def _parts(names: list[Any], most: int) -> list[list[Any]]:
    """Cut some names into the fewest parts, which are of about one size."""
    size = -(-len(names) // -(-len(names) // most)) if names else 1
    return [names[start : start + size] for start in range(0, len(names), size)]


def _count(row: Mapping[str, Any] | None) -> Html | str:
    if row is None:
        return "-"
    ending = "_of_parent" if "share_of_parent" in row else ""
    share, low, high = (percent(row[name + ending]) for name in ("share", "low", "high"))
    lines = [f"{low.removesuffix('%')} to {high}"] if share != "-" else []
    lines.append(f"n = {row['rows']:,}")
    if row.get("rows_unadapted", row["rows"]) != row["rows"]:
        lines.append(f"unadapted {row['rows_unadapted']:,}")
    if row.get("rows_off_axis"):
        lines.append(f"off axis {row['rows_off_axis']:,}")
    is_flagged = row["flag"].endswith(CHANGED_MUCH) or row.get("rows_off_axis")
    figure = tag("b", share, kind="flagged" if is_flagged else "")
    return together([figure, *(tag("small", line) for line in lines)])


def _median(value: float) -> str:
    if np.isnan(value):
        return "-"
    return (f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}").replace("-", "−", value < 0)
