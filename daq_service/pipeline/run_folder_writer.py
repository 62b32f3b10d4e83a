"""The thread that writes in run folders and deletes old samples. It may wait for the disk."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path

from daq_service.errors import InputError

log = logging.getLogger(__name__)

RETRY_S = 0.5
TIDY_EVERY_S = 2.0


class RunFolderWriter:
    def __init__(self, tidy: Callable[[], set[Path]]) -> None:
        """`tidy` deletes the samples that are not to be kept, and returns their runs."""
        self.shrunk: set[Path] = set()  # runs whose deleted samples the database does not yet list
        self.fault: str | None = None
        self._tidy = tidy
        self._writes: deque[tuple[Path, Callable[[], object]]] = deque()
        self._wake = threading.Event()
        self._leaving = False

    @property
    def idle(self) -> bool:
        return not self._writes

    def later(self, run_path: Path, write: Callable[[], object]) -> None:
        """Writes are done in order, and tried again until they succeed or their run is deleted."""
        self._writes.append((run_path, write))
        self._wake.set()

    def stop(self) -> None:
        self._leaving = True
        self._wake.set()

    def run(self) -> None:
        tidied = time.monotonic()
        while True:
            leaving = self._leaving
            self._wake.clear()
            self.flush()
            if leaving or time.monotonic() - tidied > TIDY_EVERY_S:
                # This also runs while writes fail, because they may need the space.
                self._attempt(lambda: self.shrunk.update(self._tidy()))
                tidied = time.monotonic()
            if leaving:
                return
            self._wake.wait(RETRY_S)

    def flush(self) -> None:
        """Do the queued writes. Only this writer's own thread may call it."""
        while self._writes:
            run_path, write = self._writes[0]
            if not self._attempt(write) and run_path.exists():
                return
            self._writes.popleft()
        self.fault = None

    def _attempt(self, write: Callable[[], object]) -> bool:
        try:
            write()
        except (OSError, InputError) as error:
            if self.fault is None:
                log.warning("cannot write in a run's folder: %s", error)
            self.fault = str(error)
            return False
        return True
