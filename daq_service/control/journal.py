"""What must outlive the process: the trip latch, the marker of a start, and the bookmark.

A thread of its own writes the file, so that a stalled disk cannot hold up a stop.
"""

import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter

from daq_service.control.schedule.cursor import Bookmark
from daq_service.processes.atomic_files import replacing, sync_folder

FILE_NAME = "control.json"
RETRY_S = 0.5
DIED = "rigwatch ended without stopping the motor (a crash, a kill or a power cut)"


@dataclass(frozen=True, slots=True)
class JournalEntry:
    started: bool = False  # the marker: the motor may be turning
    tripped: str | None = None
    coasting: bool = False  # the stop word did not stop the shaft, so it must not be sent again
    bookmark: Bookmark | None = None
    format_version: Literal[1] = 1

    @property
    def latch(self) -> str | None:
        """The cause of the trip with which a new process starts, if it finds this entry."""
        return self.tripped or (DIED if self.started else None)


_ENTRIES = TypeAdapter(JournalEntry)


def read_entry(data_dir: Path) -> JournalEntry:
    path = data_dir / FILE_NAME
    try:
        return _ENTRIES.validate_json(path.read_bytes())
    except FileNotFoundError:
        return JournalEntry()
    except (OSError, ValueError):
        return JournalEntry(
            tripped=f"{path} cannot be read, so it is not known how the last run ended"
        )


def write_entry(data_dir: Path, entry: JournalEntry) -> None:
    data_dir.mkdir(parents=True, exist_ok=True)
    with replacing(data_dir / FILE_NAME, sync=True) as file:
        file.write(_ENTRIES.dump_json(entry, exclude_none=True))
    sync_folder(data_dir)


class Journal:
    def __init__(self, data_dir: Path) -> None:
        self.found = self._wanted = self._written = read_entry(data_dir)
        self._data_dir = data_dir
        self._error: OSError | None = None
        self._changed = threading.Event()
        self._closing = False
        self._thread = threading.Thread(target=self._write_changes, name="journal", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def want(self, entry: JournalEntry) -> None:
        if entry != self._wanted:
            self._wanted = entry
            self._changed.set()

    def unsynced(self) -> str | None:
        """Why the latest entry is not yet safe on disk."""
        if self._written is self._wanted:
            return None
        if error := self._error:
            return f"{self._data_dir / FILE_NAME} cannot be written: {error.strerror}"
        return "the start marker is being written"

    def close(self, timeout_s: float) -> None:
        self._closing = True
        self._changed.set()
        self._thread.join(timeout_s)

    def _write_changes(self) -> None:
        closing = False
        while not closing:
            self._changed.wait(RETRY_S if self._error else None)
            self._changed.clear()
            closing, entry = self._closing, self._wanted
            try:
                if entry is not self._written:
                    write_entry(self._data_dir, entry)
                self._written, self._error = entry, None
            except OSError as error:
                self._error = error
