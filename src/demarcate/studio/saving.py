"""Saving the work as it changes, and finding where a later launch takes it up."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from demarcate.studio.editing.archive import Archive
from demarcate.studio.editing.files import Files
from demarcate.studio.editing.history import History, Moment

_SAVE_SECONDS = 2


class SavedWork:
    """The saved work on some given data. No failure of the disk stops the studio.

    Attributes
    ----------
    failure : str
        Why the latest work is not saved, if it is not.
    has_other : bool
        Whether another studio has left work on the same data.
    """

    def __init__(self, folder: Path | None, files: Files) -> None:
        self._folder, self._files, self._saved_at = folder, files, 0.0
        self._archive: Archive | None = None
        self.failure, self.has_other = "", False

    @property
    def place(self) -> str:
        """The folder in which the work is saved, or "" if it is not."""
        return str(self._folder) if self._archive else ""

    @property
    def set_aside(self) -> Path | None:
        """Where work that could not be read has been moved."""
        return self._archive.set_aside if self._archive else None

    @property
    def is_due(self) -> bool:
        """Whether a run that goes on should be saved again."""
        return time.monotonic() > self._saved_at + _SAVE_SECONDS

    def resume(self) -> tuple[History, Moment] | None:
        """Return the work that was last used, and on further calls each other studio's in turn."""
        if not self._folder:
            return None
        with self._reporting():
            given, before = self._files.given, self._archive
            free = Archive.free(self._folder, given.identity if given else "samples")
            used = [archive for archive in free if archive.has_work]
            self.has_other = len(used) + bool(before and before.has_work) > 1
            self._archive = next(reversed(used), before) if before else free[0]
            for other in {*free, before} - {self._archive}:
                if other:
                    other.close()
            assert self._archive
            if before:
                self._archive.mark_used()
            return self._read(self._archive)
        return None

    def _read(self, archive: Archive) -> tuple[History, Moment] | None:
        try:
            if contents := archive.read():
                work = History.read(contents, self._files.fingerprint)
                self._files.contents |= contents
                return work
        except (ValueError, LookupError, TypeError, sqlite3.DatabaseError):
            archive.start_again()
        return None

    def save(self, history: History, present: Moment) -> None:
        """Save the work. If that fails, what was saved before stays whole."""
        if not self._archive:
            return
        with self._reporting():
            # A glance at the first sample is no work to come back to.
            if history.past or history.future or (self._files.given and present.run):
                self._archive.write(history.saved(present, self._files.contents))
            else:
                self._archive.erase()
        self._saved_at = time.monotonic()

    def close(self) -> None:
        """Stop saving, and let another studio take the work up."""
        if self._archive:
            self._archive.close()
        self._archive = None

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
            self.failure = ""
        except (OSError, sqlite3.Error) as error:
            self.failure = f"Your work cannot be saved ({error}). Use Take away before you stop."
