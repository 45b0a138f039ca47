"""The table that `count` returns."""

from typing import Any

import pandas as pd

from demarcate.display import Displayed, Summary, Table, percent, percent_range


class CountTable(Displayed, pd.DataFrame):
    """A DataFrame that shows its shares in percent. Whatever is derived from it is a plain one."""

    def to_summary(self) -> Summary:
        """Return a table for each file, or one if the counts are not of files."""
        counts = pd.DataFrame(self).reset_index(drop=self.index.name is None)
        if "file" not in counts:
            return Summary("Counts", tables=[_table("", counts)])
        tables = []
        for name, own in counts.groupby("file", sort=False):
            flag = own["flag"].iloc[0]
            tables.append(_table(f"{name} ({flag})" if flag else str(name), own))
        return Summary("Counts", tables=tables)


def _table(title: str, counts: pd.DataFrame) -> Table:
    columns: dict[str, Any] = {"class": counts["class"]}
    is_nested = "parent" in counts and counts["parent"].notna().any()
    if is_nested:
        columns["parent"] = counts["parent"].fillna("")
    columns["rows"] = map("{:,}".format, counts["rows"])
    if is_nested:
        columns["of parent"] = map(percent, counts["share_of_parent"])
    columns["share"] = map(percent, counts["share"])
    columns["95% interval"] = map(percent_range, zip(counts["low"], counts["high"], strict=True))
    rows = list(zip(*columns.values(), strict=True))
    return Table(title, list(columns), rows, text_columns=2 if is_nested else 1)
