"""Several sources read as one table."""

from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

import numpy as np

from demarcate.data.classes import label_key
from demarcate.data.columns import ColumnRef, find_name
from demarcate.errors import DemarcateError, listed
from demarcate.tables.columns import Column, Columns
from demarcate.tables.roles import find_label
from demarcate.tables.sources import Source, open_table, reading, source_name

#: The label's name when each file is a class. `--label file` asks for that.
BY_FILE = "file"


class Files:
    """The joined columns of some sources, and the notes made on the way to a dataset."""

    def __init__(
        self,
        sources: Source | Sequence[Source],
        decimal: str | None,
        header: bool | None,
        group: ColumnRef | None = None,
        width: int = 0,
    ) -> None:
        self.notes: list[str] = []
        self.sizes: list[tuple[str, int]] = []
        self.group: Column | None = None
        many = _as_list(sources)
        for source in many:
            name = source_name(source)
            prefix = f"{name}: " if len(many) > 1 else ""
            with open_table(source, decimal, header, width) as table, reading(name):
                if not self.sizes:
                    self.columns = Columns(table)
                    if group is not None:
                        self.group = self.columns.get(group, "--group")
                        self.group.most_spellings = np.inf
                before = self.columns.rows
                self.columns.read(table, prefix)
                if self.columns.rows == before:
                    raise DemarcateError("It has no rows. Check that it is the right file.")
            self.sizes.append((name, self.columns.rows - before))
            self.notes += [prefix + note for note in table.choices + table.skipped]

    def label(
        self, given: ColumnRef | None, free: list[Column], other_way: str, required: bool
    ) -> Column | None:
        """Return the label column: the one given, the one found, or the files' names."""
        if given == BY_FILE and find_name(BY_FILE, self.columns.names) is None:
            return self.by_file()
        if given is not None:
            return self.columns.get(given, "--label")
        several = len(self.sizes) > 1
        other_way = f"--label {BY_FILE} if each file is a class" if several else other_way
        advice = "Name it with --label" + (f", or pass {other_way}." if other_way else ".")
        found = find_label(self.columns, free, advice)
        if found or several:
            return found or self.by_file()
        if required and free and free[-1].distinct == 1 and free[-1].kind == "text":
            return free[-1]  # a file of one class
        if required:
            names = listed(self.columns.names)
            raise DemarcateError(f"No column looks like a label among {names}. {advice}")
        return None

    def _stems(self) -> list[str]:
        paths = [PurePath(name.removesuffix(".gz")) for name, _ in self.sizes]
        stems = [path.stem for path in paths]
        # ground/shots.npy and excited/shots.npy are told apart by their folders.
        folders = [path.parent.name for path in paths]
        return folders if len(set(stems)) == 1 < len(set(folders)) else stems

    def named_as(self, classes: Sequence[Any]) -> bool:
        """Whether every file is named after one of some classes."""
        return set(map(label_key, self._stems())) <= set(map(label_key, classes))

    def by_file(self) -> Column:
        """Return a column that holds the name of each row's file."""
        column = Column(BY_FILE, titled=True)
        column.add_runs(self._stems(), [size for _, size in self.sizes])
        self.notes.append("Each row is labelled with the name of its file.")
        return column


def _as_list(sources: Any) -> list[Source]:
    upload = isinstance(sources, tuple) and len(sources) == 2 and isinstance(sources[1], bytes)
    many = [sources] if upload or not isinstance(sources, list | tuple) else list(sources)
    if not many:
        raise DemarcateError("Give at least one data file.")
    return many
