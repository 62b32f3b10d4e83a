"""Whether a stop would get through. Each part that a stop needs keeps proving that it works.

While one does not, acquisition gets no heartbeat and systemd's watchdog is not signalled.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal

from daq_service.processes.children import exit_now
from daq_service.processes.threads import vital_thread

log = logging.getLogger(__name__)

Part = Literal[
    "web server", "stop route", "signal handling", "alarm engine", "dispatcher", "status"
]

PROVE_EVERY_S = 0.25
PROOF_LIFE_S = 5.0
RECOVERY_S = 2.0  # after a freeze of the whole process, every proof is late for a moment


class Liveness:
    """Thread-safe with no lock, since a lock is what a hung part might hold."""

    def __init__(self) -> None:
        self._expires_monotonic: dict[Part, float] = {}
        self._required: set[Part] = set()

    @contextmanager
    def requiring(self, *parts: Part) -> Iterator[None]:
        """Inside the block, these parts must keep proving that they work."""
        for part in parts:
            self.prove(part)
        self._required.update(parts)
        try:
            yield
        finally:
            self._required.difference_update(parts)

    def prove(self, part: Part, life_s: float = PROOF_LIFE_S) -> None:
        self._expires_monotonic[part] = time.monotonic() + life_s

    @contextmanager
    def exiting_if_hung(self, told_to_end: Callable[[], object]) -> Iterator[None]:
        """An orderly end would wait for a hung part for ever, so the process then exits at once.

        Acquisition sees that, stops the motor and closes its run.
        """
        over = threading.Event()

        def watch() -> None:
            while not over.wait(PROVE_EVERY_S):
                hung = told_to_end() and self.fault() and not over.wait(RECOVERY_S)
                if hung and (fault := self.fault()):
                    log.error("%s; it ends without waiting", fault)
                    exit_now(1)

        vital_thread("exit", watch)
        try:
            yield
        finally:
            over.set()

    def fault(self) -> str | None:
        now = time.monotonic()
        left_s = {part: self._expires_monotonic[part] - now for part in self._required.copy()}
        if min(left_s.values(), default=0.0) >= 0:
            return None
        # Parts that wait for each other hang at almost the same time, so all of them are named.
        hung = sorted(part for part, seconds in left_s.items() if seconds < PROOF_LIFE_S / 2)
        return f"the service's {' and '.join(hung)} hung, so a stop might not get through"
