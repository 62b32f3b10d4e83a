"""Whether a stop would get through. Each part that a stop needs keeps proving that it works.

While one does not, acquisition gets no heartbeat and systemd's watchdog is not signalled.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

Part = Literal[
    "web server", "stop route", "signal handling", "alarm engine", "dispatcher", "status"
]

PROVE_EVERY_S = 0.25
PROOF_LIFE_S = 5.0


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

    def fault(self) -> str | None:
        now = time.monotonic()
        left_s = {part: self._expires_monotonic[part] - now for part in self._required.copy()}
        if min(left_s.values(), default=0.0) >= 0:
            return None
        # Parts that wait for each other hang at almost the same time, so all of them are named.
        hung = sorted(part for part, seconds in left_s.items() if seconds < PROOF_LIFE_S / 2)
        return f"the service's {' and '.join(hung)} hung, so a stop might not get through"
