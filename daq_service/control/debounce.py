"""How long each fault has lasted."""

from collections.abc import Hashable

RECOVERY = 0.5  # a fault that is present half of the time still adds up
SLACK_S = 1e-3  # three blocks of 0.1 s make 0.3 s, whatever the rounding


class Debounce:
    def __init__(self) -> None:
        self._held_s: dict[Hashable, float] = {}

    def lasts(self, key: Hashable, present: bool, passed_s: float, limit_s: float) -> bool:
        """Count `passed_s` for or against the fault. True while it is present and long enough."""
        held_s = self._held_s.get(key, 0.0) + (passed_s if present else -RECOVERY * passed_s)
        self._held_s[key] = min(max(held_s, 0.0), limit_s)
        return present and held_s >= limit_s - SLACK_S
