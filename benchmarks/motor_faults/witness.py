"""Holds what the simulated devices did against what people asked for. It never asks rigwatch."""

import math
import threading
import time
from dataclasses import dataclass
from itertools import pairwise

from daq_service.simulators.bench import Bench
from rigwatch_simulators.fc302.inverter import Control

SAMPLE_S = 0.02
WORD_LAG_S = 0.3  # a word may be on its way when a stop is accepted
RAMP_S = 1.0  # a ramp that has begun goes on while the link is down
SLIP, MARGIN_RPM = 1.03, 10.0  # the shaft gains a little when the brake is released


@dataclass
class Permit:
    """A person asked for this speed. A later command ends that, and so does a stop word."""

    speed_rpm: float
    sent_s: float
    answered_s: float
    ended_s: float = math.inf


class Witness:
    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self._began_s = time.monotonic()
        self._permits: list[Permit] = []
        self._speeds: list[tuple[float, float]] = []
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._sample)
        self._thread.start()

    def close(self) -> None:
        self._done.set()
        self._thread.join()

    def asked(self, speed_rpm: float, sent_s: float, *, accepted: bool = True) -> None:
        """A command that was accepted, or that got no answer and so may have been."""
        now_s = time.monotonic()
        for earlier in self._permits if accepted else ():
            earlier.ended_s = min(earlier.ended_s, now_s)
        self._permits.append(Permit(speed_rpm, sent_s, now_s))

    def audit(self) -> None:
        words = [
            (time_s, bool(word & Control.START))
            for time_s, word in self._bench.control_words
            if time_s > self._began_s
        ]
        stops_s = [time_s for (_, ran), (time_s, runs) in pairwise(words) if ran and not runs]
        for permit in self._permits:
            permit.ended_s = min([permit.ended_s, *(s for s in stops_s if s > permit.answered_s)])
        for time_s, runs in words:
            assert not runs or self._allowed_rpm(time_s, WORD_LAG_S), (
                f"the drive got a run word that nobody asked for at {time_s - self._began_s:.1f} s"
            )
        slowest_rpm = 0.0  # since the shaft was last within what was asked; it may still slow down
        for time_s, speed_rpm in list(self._speeds):
            allowed_rpm = self._allowed_rpm(time_s, RAMP_S)
            assert speed_rpm <= max(allowed_rpm, slowest_rpm) * SLIP + MARGIN_RPM, (
                f"the shaft sped up to {speed_rpm:.0f} rpm at {time_s - self._began_s:.1f} s, "
                f"when {allowed_rpm:.0f} rpm was asked for"
            )
            slowest_rpm = min(speed_rpm, max(slowest_rpm, allowed_rpm))

    def _allowed_rpm(self, time_s: float, lag_s: float) -> float:
        valid = [p.speed_rpm for p in self._permits if p.sent_s <= time_s <= p.ended_s + lag_s]
        return max(valid, default=0.0)

    def _sample(self) -> None:
        while not self._done.wait(SAMPLE_S):
            speed_rpm = self._bench.speed_rpm
            self._speeds.append((time.monotonic(), speed_rpm))
