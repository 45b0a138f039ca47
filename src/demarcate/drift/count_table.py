"""The table that `count` returns."""

from typing import Any

import numpy as np
import pandas as pd

from demarcate.display import Displayed, Summary, Table, percent, percent_range, with_interval

#: The flag of a class or a population whose count depends much on the adapting.
CHANGED_MUCH = "changed much"
_MUCH = 0.25


def differ_much(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Mask the counts that differ by much of the larger, and by more than chance moves them."""
    larger = np.maximum(before, after)
    return np.abs(after - before) > np.maximum(_MUCH * larger, 2 * np.sqrt(larger))


class CountTable(Displayed, pd.DataFrame):
    """A DataFrame that shows its shares in percent. Whatever is derived from it is a plain one."""

    def to_summary(self) -> Summary:
        """Return a table for each file, or one if the counts are not of files."""
        counts = pd.DataFrame(self).reset_index(drop=self.index.name is None)
        if "file" not in counts:
            return Summary("Counts", _check_facts(counts), [_table("", counts)])
        tables = []
        for name, own in counts.groupby("file", sort=False):
            flag = own["flag"].iloc[0].removesuffix(CHANGED_MUCH).rstrip(", ")
            tables.append(_table(f"{name} ({flag})" if flag else str(name), own))
        return Summary("Counts", _check_facts(counts), tables)


def _check_facts(counts: pd.DataFrame) -> list[tuple[str, object]]:
    if "checked" not in counts:
        return []
    error, *interval = counts[["error", "error_low", "error_high"]].iloc[0]
    return [
        ("Checked labels", f"{counts['checked'].sum():,}"),
        ("Error on this batch", with_interval(percent(error), interval)),
    ]


def _table(title: str, counts: pd.DataFrame) -> Table:
    columns: dict[str, Any] = {"class": counts["class"]}
    is_nested = "parent" in counts and counts["parent"].notna().any()
    if is_nested:
        columns["parent"] = counts["parent"].fillna("")
    columns["rows"] = map("{:,}".format, counts["rows"])
    if "rows_unadapted" in counts:
        columns["unadapted"] = map("{:,}".format, counts["rows_unadapted"])
    if "rows_off_axis" in counts and counts["rows_off_axis"].any():
        columns["off axis"] = map("{:,}".format, counts["rows_off_axis"])
    if is_nested:
        columns["of parent"] = map(percent, counts["share_of_parent"])
    columns["share"] = map(percent, counts["share"])
    columns["95% interval"] = map(percent_range, zip(counts["low"], counts["high"], strict=True))
    if "flag" in counts and (is_flagged := counts["flag"].str.endswith(CHANGED_MUCH)).any():
        columns["flag"] = np.where(is_flagged, CHANGED_MUCH, "").tolist()
    rows = list(zip(*columns.values(), strict=True))
    return Table(title, list(columns), rows, text_columns=2 if is_nested else 1)
