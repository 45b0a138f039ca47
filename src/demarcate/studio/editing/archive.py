"""Saved work: one SQLite file of contents by key, which only its owner can read."""

import os
import sqlite3
import time
from collections.abc import Mapping
from itertools import count
from pathlib import Path
from typing import Self

from demarcate.errors import import_extra

_SETUP = """
    PRAGMA locking_mode = EXCLUSIVE;
    PRAGMA auto_vacuum = FULL;
    PRAGMA journal_mode = WAL;
    PRAGMA journal_size_limit = 4000000;
    PRAGMA synchronous = NORMAL;
    PRAGMA secure_delete = ON;
    BEGIN EXCLUSIVE;
    CREATE TABLE IF NOT EXISTS contents (key TEXT PRIMARY KEY, content BLOB);
    CREATE TABLE IF NOT EXISTS use (id INTEGER PRIMARY KEY, nanoseconds INTEGER);
    COMMIT;
"""


def state_folder() -> Path:
    """Return DEMARCATE_STATE_DIR, or else the folder in which the user's programs keep state."""
    chosen = os.environ.get("DEMARCATE_STATE_DIR")
    return Path(chosen or import_extra("platformdirs", "studio").user_state_dir("demarcate"))


class Archive:
    """A file of saved work, which no other studio can use while it is open.

    Raises OSError or sqlite3.Error if the file cannot be used.

    Attributes
    ----------
    set_aside : Path or None
        Where a file that could not be read has been moved.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.set_aside: Path | None = None
        try:
            self._connect()
        except sqlite3.DatabaseError as error:
            self._file.close()
            if not error.sqlite_errorname.startswith(("SQLITE_NOTADB", "SQLITE_CORRUPT")):
                raise
            self.start_again()

    @classmethod
    def free(cls, folder: Path, name: str) -> list[Self]:
        """Open the files of some `name` that no studio is using, the last used first, or a new one.

        There are several if several studios have worked on the same data at once.
        """
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        found: list[Self] = []
        for number in count(1):
            path = folder / f"studio-{name}-{number}.sqlite"
            if found and not path.exists():
                break
            try:
                found.append(cls(path))
            except sqlite3.DatabaseError as error:
                if error.sqlite_errorname != "SQLITE_BUSY":
                    raise
        return sorted(found, key=lambda x: (x.has_work, x._used()), reverse=True)

    @property
    def has_work(self) -> bool:
        """Whether it has any contents."""
        return bool(self._file.execute("SELECT key FROM contents LIMIT 1").fetchall())

    def _used(self) -> int:
        return self._file.execute("SELECT coalesce(max(nanoseconds), 0) FROM use").fetchall()[0][0]

    def mark_used(self) -> None:
        """Make this the file that the next launch resumes."""
        with self._file as file:
            file.execute("REPLACE INTO use VALUES (1, ?)", [time.time_ns()])

    def _connect(self) -> None:
        # Opening and closing a file that exists would drop this process's locks on it.
        if not self.path.exists():
            self.path.touch(mode=0o600)
        self._file = sqlite3.connect(self.path, timeout=0, check_same_thread=False)
        self._file.executescript(_SETUP)

    def start_again(self) -> None:
        """Go on with an empty file, and keep the one that cannot be read under another name."""
        self._file.close()
        self.set_aside = self.path.replace(self.path.with_suffix(".unreadable"))
        self._connect()

    def read(self) -> dict[str, bytes]:
        """Return all contents."""
        return dict(self._file.execute("SELECT key, content FROM contents"))

    def write(self, contents: Mapping[str, bytes]) -> None:
        """Hold just these contents, all or nothing. A key must never stand for other content."""
        with self._file as file:
            known = {key for (key,) in file.execute("SELECT key FROM contents")}
            file.executemany("DELETE FROM contents WHERE key = ?", zip(known - contents.keys()))
            new = [(key, content) for key, content in contents.items() if key not in known]
            file.executemany("INSERT INTO contents VALUES (?, ?)", new)
        if new:
            self.mark_used()

    def erase(self) -> None:
        """Remove all contents, from the log of past writes too."""
        self.write({})
        self._file.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        """Let another studio use the file."""
        self._file.close()
