"""Recognises an IEPE input from which the sensor is unplugged, also while the machine is at rest.

The level of the noise cannot show it: an NI 9234 has about 50 uV RMS of its own, and a good sensor
in a quiet room adds less than that. The bias voltage can. A sensor holds the input at 8 to 12 V,
and without one the current source rises to 19 V or more. The input is AC-coupled, so it shows each
change as a step that decays:

- Unplugging gives a step up, with nothing on it but the converter's noise.
- Power-up gives such a step with or without a sensor, but about twice as high without one.
- An open input never rises again. Plugging in, a tap or any vibration ends the suspicion.
"""

import math

import numpy as np

from rigwatch_drivers.block import Samples
from rigwatch_models.signal.sensor_checks import SILENT_SPAN

OPEN = "the input is open, so the sensor is unplugged or its cable is broken"

# In multiples of the full scale, which is 5 V on an IEPE input.
HIGH = 0.9  # just under the rail
STEP = HIGH / 2
OPEN_POWER_UP = 3.2


class OpenInput:
    """Fed one accelerometer's blocks in order, from the moment that its source opens."""

    def __init__(self, full_scale: float) -> None:
        self.is_open = False
        self._full_scale = full_scale
        self.powering_up = True
        self._over_high = self._over_step = 0  # samples of the power-up

    def feed(self, signal: Samples, mean: float, *, settling: bool) -> None:
        if self.powering_up:
            self._measure_power_up(signal, settling=settling)
        elif self.is_open or mean > STEP * self._full_scale:
            rise = (signal - np.minimum.accumulate(signal)).max()
            self.is_open = bool(rise < SILENT_SPAN * self._full_scale)

    def _measure_power_up(self, signal: Samples, *, settling: bool) -> None:
        """The top of the step is clipped. Its height follows from how long it stays there."""
        step = STEP * self._full_scale
        self._over_high += int(np.count_nonzero(signal > HIGH * self._full_scale))
        self._over_step += int(np.count_nonzero(signal > step))
        if signal[-1] > step or (settling and not self._over_step):
            return
        self.powering_up = False
        half_life = self._over_step - self._over_high
        decayed = signal.min() > 0  # vibration that clips would swing both ways
        doublings = self._over_high / max(half_life, 1)
        self.is_open = bool(decayed) and doublings > math.log2(OPEN_POWER_UP / HIGH)
