"""The brake's output, on a thread of its own so that its link cannot delay the stop word.

Unless the control loop asks for the load again within LEASE_S, the brake is released.
"""

import math
import threading
import time

from rigwatch_drivers.errors import DeviceError
from rigwatch_drivers.protocols import Load

REFRESH_S = 0.5  # the value is written again this often, so that a dead link shows
LEASE_S = 2.0
SILENCE_S = 2.0
RETRY_S = 3.0  # for a link that refuses the safe voltage to come back


class Brake:
    def __init__(self, load: Load) -> None:
        self.simulated: bool | None = None  # until it has opened
        self._load = load
        self._wanted: tuple[float | None, float] = (None, -math.inf)  # and when it was asked for
        self._written_s: float | None = None
        self._error: str | None = None
        self._changed = threading.Event()
        self._tried = threading.Event()
        self._released = threading.Event()  # the latest value written is the safe voltage
        self._closing = False
        self._thread = threading.Thread(target=self._follow, name="brake", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def want(self, load_percent: float | None) -> None:
        """None is the safe voltage."""
        changed = load_percent != self._wanted[0]
        self._wanted = load_percent, time.monotonic()
        if changed:
            self._changed.set()

    def fault(self, now_s: float) -> str | None:
        if error := self._error:
            return f"the brake failed: {error}"
        if self._written_s is None:
            return "the brake is not connected yet"
        if (silent_s := now_s - self._written_s) > SILENCE_S:
            return f"the brake's output stalled for {silent_s:.1f} s"
        return None

    def await_release(self, timeout_s: float) -> str | None:
        """Wait for the safe voltage, and close. Returns why it was not written."""
        self._tried.wait(timeout_s)
        return self.close(RETRY_S)

    def close(self, timeout_s: float) -> str | None:
        """Try for that long to write the safe voltage. Returns why it was not written."""
        self.want(None)
        self._released.wait(timeout_s)
        self._closing = True
        self._changed.set()
        self._thread.join(REFRESH_S + SILENCE_S)
        if self._released.is_set():
            return None
        return f"the brake was not released: {self._error or 'its device does not answer'}"

    def _follow(self) -> None:
        opened = False
        try:
            while not self._closing:
                self._changed.clear()
                load_percent, asked_s = self._wanted
                try:
                    if not opened:
                        self.simulated, opened = self._load.open(), True
                        self._released.set()
                    elif load_percent is None or time.monotonic() - asked_s > LEASE_S:
                        self._load.release()
                        self._released.set()
                    elif not self._closing:
                        self._released.clear()
                        self._load.set(load_percent)
                    self._written_s, self._error = time.monotonic(), None
                except DeviceError as error:
                    self._error, opened = str(error), False
                    self._load.close()
                self._tried.set()
                self._changed.wait(REFRESH_S)
        finally:
            self._load.close()
