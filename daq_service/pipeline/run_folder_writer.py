"""The service's writing in run folders, on a thread that may wait for the disk."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path

log = logging.getLogger(__name__)

RETRY_S = 0.5
TIDY_EVERY_S = 2.0


class Clerk:
    def __init__(self, tidy: Callable[[], object]) -> None:
        self.fault: str | None = None
        self._tidy = tidy
        self._chores: deque[tuple[Path, Callable[[], object]]] = deque()
        self._wake = threading.Event()
        self._leaving = False

    @property
    def idle(self) -> bool:
        return not self._chores

    def later(self, run_path: Path, chore: Callable[[], object]) -> None:
        """Chores are done in order, and tried again until they succeed or their run is deleted."""
        self._chores.append((run_path, chore))
        self._wake.set()

    def stop(self) -> None:
        self._leaving = True
        self._wake.set()

    def run(self) -> None:
        tidied = time.monotonic()
        while True:
            leaving = self._leaving
            self._wake.clear()
            self._do_chores()
            if leaving or time.monotonic() - tidied > TIDY_EVERY_S:
                # Also while chores fail: making room is what lets them succeed.
                self._attempt(self._tidy)
                tidied = time.monotonic()
            if leaving:
                return
            self._wake.wait(RETRY_S)

    def _do_chores(self) -> None:
        while self._chores:
            run_path, chore = self._chores[0]
            if not self._attempt(chore) and run_path.exists():
                return
            self._chores.popleft()
        self.fault = None

    def _attempt(self, chore: Callable[[], object]) -> bool:
        try:
            chore()
        except OSError as error:
            if self.fault is None:
                log.warning("cannot write in a run's folder: %s", error)
            self.fault = str(error)
            return False
        return True
