"""What a document refers to: uploads, the data given at launch, and what is read from them."""

import hashlib
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePath
from typing import Any, TypeVar

import pandas as pd

from demarcate import tables
from demarcate.data.columns import column_positions
from demarcate.datasets import SAMPLES, sample
from demarcate.errors import DemarcateError
from demarcate.problems import Option, Phrase
from demarcate.studio.editing.document import Reading, Source
from demarcate.studio.editing.table import StudioTable
from demarcate.studio.editing.wording import reading_choices
from demarcate.tables import Dataset, read_dataset
from demarcate.tables.fcs.channels import Channels
from demarcate.tables.sources import open_table
from demarcate.tables.table import RawTable, ReadOptions, TextOptions
from demarcate.tables.words import words_among_numbers

Result = TypeVar("Result")
_CACHED = 4  # results of each kind


def digest(content: bytes) -> str:
    """Return a key that differs for different content."""
    return hashlib.sha256(content).hexdigest()[:32]


def read_like(training: Source, batch: Source) -> Source:
    """Return a batch's source, with its words meaning what they do in the training data."""
    words = (*(batch.reading.words or ()), *(training.reading.words or ()))
    return batch.but(reading=batch.reading.but(words=words or None))


@dataclass(frozen=True, eq=False)
class Given:
    """The data that the studio was started with. `path` and `options` can read it again."""

    dataset: Dataset
    path: str | None = None
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def is_readable(self) -> bool:
        """Whether the rows can be read a second time, unlike those from a pipe or from memory."""
        return self.path is not None and (self.path in SAMPLES or Path(self.path).is_file())

    @property
    def saved_at(self) -> int | None:
        """When its file was last changed, if it has one."""
        path = Path(self.path or "")
        return path.stat().st_mtime_ns if path.is_file() else None

    @property
    def identity(self) -> str:
        """A key for the work on this data: its file and label, or else its rows."""
        if not (self.path and self.is_readable):
            return self.fingerprint
        place = Path(self.path).resolve() if Path(self.path).is_file() else self.path
        return digest(repr([str(place), self.dataset.label]).encode())

    @cached_property
    def fingerprint(self) -> str:
        """A key that changes if the rows do."""
        data = self.dataset
        parts = [part for part in (data.X, data.y, data.groups) if part is not None]
        hashes = b"".join(pd.util.hash_pandas_object(x).to_numpy().tobytes() for x in parts)
        return digest(hashes + repr([data.features, data.X.attrs]).encode())


class Files:
    """Contents by key, and a cache of the last few results of each kind.

    No request can name a path: a source is a sample, an upload, or the `given` data.
    """

    def __init__(self, given: Given | None = None) -> None:
        self.given, self._saved_at = given, given and given.saved_at
        self.contents: dict[str, bytes] = {}
        self._results: dict[str, dict[Hashable, Any]] = defaultdict(dict)
        self._lock = threading.Lock()

    @property
    def first_source(self) -> Source:
        """What a new document shows."""
        if self.given is None:
            return Source(kind="sample", name="spirals")
        return Source(kind="given", name=PurePath(self.given.path or "data").name)

    @property
    def fingerprint(self) -> str:
        """That of the given data, if there is any."""
        return self.given.fingerprint if self.given else ""

    def add(self, content: bytes) -> str:
        """Keep some content, and return its key."""
        self.contents[key := digest(content)] = content
        return key

    def keep_only(self, keys: Iterable[str]) -> None:
        """Let go of all other contents."""
        self.contents = {key: self.contents[key] for key in keys}

    def cached(
        self, kind: str, key: Hashable, make: Callable[[], Result], most: int = _CACHED
    ) -> Result:
        """Return what `make` gave for this key, if that was among the `most` last of its kind."""
        results = self._results[kind]
        found = results.get(key, self)
        result: Any = make() if found is self else found
        with self._lock:
            result = results[key] = results.pop(key, result)
            if len(results) > most:
                del results[next(iter(results))]
        return result

    def table(self, source: Source) -> StudioTable:
        """Return a source's table."""
        with self._offering_sheets(source):
            return self.cached("table", source, lambda: self._table(source))

    def batch(self, training: Source, source: Source) -> Dataset:
        """Read a batch: the training data's columns, and its label if the batch has that too."""
        table = self.table(training)
        advice = f"{source.name} needs the columns of the training data."

        def read() -> Dataset:
            present = self.columns(source)
            column_positions(wanted := table.file_columns(present), present, advice)
            label = table.rows.label_name if table.rows.label_name in present else ""
            alike = read_like(training, source)
            data = self.read(alike.but(reading=alike.reading.but(label=label)), features=wanted)
            if len(data.X.columns) != len(table.X.columns) and not data.X.attrs:
                raise DemarcateError(advice)
            return data

        with self._offering_sheets(source):
            return self.cached("batch", (table, source), read)

    @contextmanager
    def _offering_sheets(self, source: Source) -> Iterator[None]:
        """Add to a refusal that another sheet can be chosen, if the source has several."""
        try:
            yield
        except DemarcateError as error:
            sheets: list[str] = []
            with suppress(DemarcateError), self._open(source) as table:
                sheets = list(table.sheets)
            if len(sheets) < 2:
                raise
            choice = Phrase("Or choose another {}.", Option("sheet", sheets))
            raise DemarcateError(error.problem, choice) from error

    def read(self, source: Source, **options: Any) -> Dataset:
        """Read a source. If it is unclear which column is the label, leave that to the user."""
        file, options = self.file(source), self._options(source) | options
        try:
            return read_dataset(file, **options)
        except DemarcateError as error:
            # The library's remedy for a column that it cannot read is to choose others.
            if Option("features") in error.problem.options and (words := self.words(source)):
                choice = Phrase("Or give {} a value.", Option("words", words))
                raise DemarcateError(error.problem, choice) from error
            is_settled = options.get("label") or options.get("no_label")
            if is_settled or reading_choices(error.problem) != ["label"]:
                raise
        return self.read(source, **options | {"no_label": True})

    def columns(self, source: Source) -> list[str]:
        """Return the names of all of a source's columns."""
        with self._open(source) as table:
            return table.names

    def channels(self, source: Source) -> Channels | None:
        """Return what a source says of its channels, if it is an FCS file."""

        def read() -> Channels | None:
            with self._open(source) as table:
                return table.channels

        return self.cached("channels", source, read) if self.has_file(source) else None

    def words(self, source: Source) -> list[tuple[str, str]]:
        """Return the words among a source's numbers, each after its column's name."""
        with self._open(source) as table:
            return words_among_numbers(table)

    def _open(self, source: Source) -> AbstractContextManager[RawTable]:
        """Open a source, with its words as they are written."""
        options = ReadOptions(**self.text_options(source))._replace(words=None)
        return open_table(self.file(source), options)

    def text_options(self, source: Source) -> dict[str, Any]:
        """Return the options with which a source's cells are read."""
        options = self._options(source)
        return {name: options.get(name) for name in TextOptions.__annotations__}

    def has_file(self, source: Source) -> bool:
        """Tell whether a source has a `file`, unlike the blank sheet and rows from memory."""
        is_readable = self.given is not None and self.given.is_readable
        return is_readable if source.kind == "given" else source.kind != "blank"

    def file(self, source: Source) -> tables.Source:
        """Return a source as the library's readers take it."""
        if not self.has_file(source):
            raise DemarcateError("These rows cannot be read again. Open their file here first.")
        if source.kind == "upload":
            return source.name, self.contents[source.key]
        if source.kind == "sample":  # as content, because a file may have the same name
            return source.name, pd.concat(sample(source.name), axis=1).to_csv(index=False).encode()
        assert self.given
        return str(self.given.path)

    def is_as_read(self, source: Source) -> bool:
        """Tell whether a source has a `file` that has not been saved anew since the launch."""
        is_newer = source.kind == "given" and self.given and self.given.saved_at != self._saved_at
        return self.has_file(source) and not is_newer

    def rows_as_file(self, source: Source) -> tables.Source:
        """Return the rows that were read as a file, in which each has its old number."""
        table = self.table(source)
        rows = table.X.set_axis(table.positions).reindex(range(table.positions.max(initial=-1) + 1))
        return "rows.csv", rows.to_csv(index=False, na_rep="NA").encode()

    def _table(self, source: Source) -> StudioTable:
        if source.kind == "blank":
            return StudioTable.blank()
        keep = source.reading.keep or ()
        if source.kind == "given" and self.given:
            dataset = self.given.dataset
            if source.reading.but(keep=None) == Reading() and set(keep) <= set(dataset.X):
                columns = self.columns(source) if self.given.is_readable else []
                return StudioTable.of(dataset, source.name, columns, keep)
        return StudioTable.of(self.read(source), source.name, self.columns(source), keep)

    def _options(self, source: Source) -> dict[str, Any]:
        # Whether to use a column that restates the label is a setting of the model.
        options: dict[str, Any] = {"require_label": False, "drop_leaks": False}
        if source.kind == "sample":
            options["label"] = sample(source.name)[1].name
        if source.kind == "given" and self.given:
            options |= self.given.options
        options |= source.reading.model_dump(exclude_none=True)
        if (label := source.reading.label) is not None:
            options |= {"label": label or None, "no_label": not label, "label_file": None}
            options["features"] = None
        return options
