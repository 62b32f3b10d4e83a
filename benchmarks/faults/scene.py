"""What a fault acts on."""

import time
from dataclasses import dataclass
from random import Random
from typing import Any

from benchmarks.faults.daemon import Daemon


@dataclass(frozen=True)
class Scene:
    daemon: Daemon
    random: Random
    postgres: Any = None

    def hold(self, longest_s: float) -> None:
        """Mostly brief, and now and then long enough to outlast the daemon's own time-outs."""
        time.sleep(0.3 + (longest_s - 0.3) * self.random.random() ** 3)
