"""The bias voltage of an IEPE input, as it shows behind the input's AC coupling."""

import numpy as np

from rigwatch_drivers.block import Samples

RANGE_V = 5.0
SENSOR_V = 9.0
OPEN_V = 21.0  # the current source rises to its limit
COUPLING_S = 0.32  # the time constant


class Bias:
    def __init__(self, rate_hz: float, power_up_s: float | None) -> None:
        """`power_up_s` is the time constant with a sensor. None: it was on before the start."""
        self._rate_hz = rate_hz
        self._sensor_s = COUPLING_S if power_up_s is None else power_up_s
        self._was_on = power_up_s is None
        self._level_v = 0.0
        self._shown_v = 0.0  # what is left of the steps so far

    def add(self, row: Samples, full_scale: float, *, unplugged: bool) -> None:
        """Add it to the next samples."""
        level_v, decay_s = (OPEN_V, COUPLING_S) if unplugged else (SENSOR_V, self._sensor_s)
        if self._level_v or unplugged or not self._was_on:
            self._shown_v += level_v - self._level_v
        self._level_v = level_v
        if not decay_s or abs(self._shown_v) < 1e-9:
            self._shown_v = 0.0
            return
        volts = self._shown_v * np.exp(-np.arange(len(row) + 1) / self._rate_hz / decay_s)
        row += volts[:-1] / RANGE_V * full_scale
        self._shown_v = float(volts[-1])
