"""Notices that an SQLite file in use was deleted, renamed or replaced, and keeps it readable.

SQLite goes on writing to a file that has lost its name, and reports no error.
"""

import logging
import os
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

log = logging.getLogger(__name__)


def _stat(path: Path) -> os.stat_result | None:
    try:
        return path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None


class HeldFile:
    """Its connection stops SQLite from removing the log, and can read a deleted file."""

    def __init__(self, path: Path, timeout_s: float) -> None:
        self._path = path = path.resolve()
        self._logs = [Path(f"{path}-wal"), Path(f"{path}-shm")]
        self.connection = sqlite3.connect(path, timeout_s, check_same_thread=False)
        try:
            self.connection.execute("SELECT COUNT(*) FROM sqlite_master").fetchall()
        except sqlite3.Error:
            self.connection.close()
            raise
        self._held = {each: found for each in (path, *self._logs) if (found := _stat(each))}
        self._size = 0

    def change(self) -> str | None:
        for path in self._held:
            if not self._in_place(path):
                return f"{path.name} was deleted, renamed or replaced"
        # Copying over a file keeps its identity. rigwatch never makes the file smaller.
        largest, found = self._size, _stat(self._path)
        if found and found.st_size < largest:
            return f"{self._path.name} was overwritten"
        self._size = found.st_size if found else largest
        return None

    def vacate(self) -> bool:
        """Make the path safe to open. Returns whether the held file is now another than that."""
        with suppress(sqlite3.Error):
            self.connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
        if self._in_place(self._path):
            if self._is_sound():
                return False
            aside = self._path.with_name(f"{self._path.name}.damaged-{time.time_ns() // 10**9}")
            self._path.rename(aside)
            log.warning("the damaged database is now %s", aside)
        # SQLite would apply the old file's log to whichever file it finds under that name.
        for path in filter(self._in_place, self._logs):
            path.unlink()
        if not self._path.exists():
            self._copy_back()
        return True

    def _in_place(self, path: Path) -> bool:
        held, found = self._held.get(path), _stat(path)
        return bool(held and found and os.path.samestat(held, found))

    def _is_sound(self) -> bool:
        with suppress(sqlite3.Error):
            self.connection.execute("PRAGMA shrink_memory")  # forget the pages of the old content
            return self.connection.execute("PRAGMA quick_check(1)").fetchall() == [("ok",)]
        return False

    def _copy_back(self) -> None:
        """Copying pages takes a small part of the time that copying rows does."""
        self._path.parent.mkdir(parents=True, exist_ok=True)
        if self._is_sound():
            with suppress(sqlite3.Error), closing(sqlite3.connect(self._path)) as new:
                self.connection.backup(new)
