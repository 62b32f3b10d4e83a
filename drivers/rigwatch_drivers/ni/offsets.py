"""Takes the zero offset off Hall current sensors. It drifts, so each standstill measures it."""

from collections.abc import Callable, Sequence

import numpy as np

from rigwatch_drivers.block import Channel, Samples

_QUIET_BLOCKS = 3
# Of full scale. Samples may date from before the standstill, so they must show no current.
_MOST_RIPPLE = 0.01
_MOST_OFFSET = 0.6  # a single-supply sensor rests at half its range; beyond that it is broken


class Offsets:
    def __init__(self, rows: Sequence[int], at_rest: Callable[[], bool]) -> None:
        self._rows = list(rows)
        self._at_rest = at_rest
        self._offsets = np.zeros((len(rows), 1), np.float32)
        self._means: list[Samples] = []

    def remove(self, samples: Samples, channels: Sequence[Channel]) -> None:
        """In place, from a (channels, n) block."""
        if not self._rows:
            return
        currents = samples[self._rows]
        full_scales = np.array([channels[row].full_scale for row in self._rows], np.float32)
        if not self._at_rest():
            self._means.clear()
        elif len(self._means) < _QUIET_BLOCKS:
            self._measure(currents, full_scales)
        # A clipped sample stays on its rail, where the sensor check looks for it.
        samples[self._rows] = currents - self._offsets * (abs(currents) < full_scales[:, None])

    def _measure(self, currents: Samples, full_scales: Samples) -> None:
        if (currents.std(axis=1) > _MOST_RIPPLE * full_scales).any():
            self._means.clear()
            return
        self._means.append(currents.mean(axis=1))
        if len(self._means) == _QUIET_BLOCKS:
            mean = np.mean(self._means, axis=0)
            self._offsets[:, 0] = np.where(abs(mean) <= _MOST_OFFSET * full_scales, mean, 0)
