"""The table that `count` returns."""

import pandas as pd

from demarcate.display import Displayed, Summary, percent


class CountTable(Displayed, pd.DataFrame):
    """A DataFrame that a notebook shows in percent. Whatever is derived from it is a plain one."""

    def _summary(self) -> Summary:
        frame = pd.DataFrame(self).reset_index(drop=self.index.name is None)
        frame = frame.loc[:, (frame.notna() & frame.ne("")).any()]
        table: list[list[object]] = [[str(name).replace("_", " ") for name in frame]]
        for row in frame.to_dict("records"):
            table.append([_cell(name, value) for name, value in row.items()])
        return Summary("Counts, with 95% intervals from low to high", (), table)


def _cell(column: object, value: object) -> object:
    if column in ("share", "low", "high", "share_of_parent") and isinstance(value, float):
        return percent(value)
    return (
        f"{value:,}"
        if column == "rows" and isinstance(value, int)
        else ""
        if pd.isna(value)
        else value
    )
