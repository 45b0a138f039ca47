"""Saved work: one SQLite file of contents by key, which only its owner can read."""

import os
import sqlite3
from collections.abc import Mapping
from itertools import count
from pathlib import Path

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
    COMMIT;
"""


def state_folder() -> Path:
    """Return DEMARCATE_STATE_DIR, or else the folder in which the user's programs keep state."""
    chosen = os.environ.get("DEMARCATE_STATE_DIR")
    return Path(chosen or import_extra("platformdirs", "studio").user_state_dir("demarcate"))


class Archive:
    """The file of some `name` in a folder. If another studio is using that, it is the next one.

    Raises OSError or sqlite3.Error if the folder cannot be used.

    Attributes
    ----------
    set_aside : Path or None
        Where a file that could not be read has been moved.
    """

    def __init__(self, folder: Path, name: str) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.set_aside: Path | None = None
        for number in count(1):
            self.path = folder / f"studio-{name}-{number}.sqlite"
            try:
                self._connect()
                break
            except sqlite3.DatabaseError as error:
                self._file.close()
                if error.sqlite_errorname.startswith(("SQLITE_NOTADB", "SQLITE_CORRUPT")):
                    self.start_again()
                    break
                if error.sqlite_errorname != "SQLITE_BUSY":
                    raise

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

    def erase(self) -> None:
        """Remove all contents, from the log of past writes too."""
        self.write({})
        self._file.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        """Let another studio use the file."""
        self._file.close()
