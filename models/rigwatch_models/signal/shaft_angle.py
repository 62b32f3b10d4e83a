"""Order tracking: the motor shaft's angle through a window, and signals resampled by it."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from rigwatch_models.arrays import Complexes, Floats, Reals
from rigwatch_models.signal.tachometer import pulse_positions, regular

KNOTS = 513
OVERSAMPLING = 2.5  # over the Nyquist rate: linear interpolation then errs by a few percent
TAPER = 0.01  # of a window is faded at each end, or the jump between them leaks into quiet bands
STEADY = 0.002  # the most that the angle strays from even, as a share of all the turns

_TIMES = np.linspace(0.0, 1.0, KNOTS)


@dataclass(frozen=True, slots=True)
class Rotation:
    """Turns of the motor shaft at evenly spaced times, from a window's start to its end."""

    turns: Reals
    seconds: float

    @classmethod
    def from_speeds(cls, speeds_rpm: Reals, seconds: float) -> "Rotation":
        middles = (_TIMES[1:] + _TIMES[:-1]) / 2
        speeds = np.interp(middles, np.linspace(0.0, 1.0, len(speeds_rpm)), speeds_rpm)
        return cls(np.cumsum(np.append(0.0, speeds)) * seconds / 60 / (KNOTS - 1), seconds)

    @classmethod
    def from_tachometer(
        cls, samples: Floats, rate_hz: float, pulses_per_rev: int
    ) -> "Rotation | None":
        """None unless the pulses are regular and fill the window."""
        pulses = pulse_positions(samples) / len(samples)
        if len(pulses) < 4 * pulses_per_rev or not regular(pulses).all():
            return None
        gaps = np.diff(pulses)
        if pulses[0] > 2 * gaps[0] or 1 - pulses[-1] > 2 * gaps[-1]:
            return None
        # One mark a turn, since marks are never quite evenly spaced.
        marks = pulses[::pulses_per_rev]
        at = np.clip(np.searchsorted(marks, _TIMES) - 1, 1, len(marks) - 2)
        before, middle, after = marks[at - 1], marks[at], marks[at + 1]
        bend = (1 / (after - middle) - 1 / (middle - before)) / (after - before)
        turns = at + (_TIMES - middle) * (1 / (after - middle) + bend * (_TIMES - after))
        return cls(turns - turns[0], len(samples) / rate_hz)

    @property
    def total(self) -> float:
        return float(self.turns[-1])

    @property
    def mean_hz(self) -> float:
        return self.total / self.seconds

    @property
    def range_hz(self) -> tuple[float, float]:
        speeds = np.diff(self.turns[::32]) * (KNOTS - 1) / 32 / self.seconds
        return float(speeds.min()), float(speeds.max())

    @property
    def steady(self) -> bool:
        """Whether a tone of fixed frequency keeps its order."""
        return bool(np.abs(self.turns - _TIMES * self.total).max() < STEADY * self.total)

    def corrected(self, ratio: float, extra_turns: Reals | None = None) -> "Rotation":
        """`extra_turns` are evenly spaced in angle."""
        turns = self.turns * ratio
        if extra_turns is not None:
            along = np.linspace(0.0, self.total, len(extra_turns))
            turns = np.maximum.accumulate(turns + np.interp(self.turns, along, extra_turns))
        return Rotation(turns - turns[0], self.seconds)

    def resample(self, signals: Reals, count: int, turns: float | None = None) -> Reals:
        """(..., n) samples even in time -> (..., count) even in angle, over the first `turns`."""
        length = signals.shape[-1]
        angles = np.arange(count) * ((turns or self.total) / count)
        places = np.interp(angles, self.turns, _TIMES * length)
        before = np.minimum(places.astype(np.intp), length - 2)
        part = (places - before).astype(np.float32)
        low = np.take(signals, before, axis=-1)
        return np.asarray(low + part * (np.take(signals, before + 1, axis=-1) - low))


def low_passed(lines: Complexes, bins: int) -> Reals:
    """The signals of the first `bins` of (..., lines), sampled just finely enough to resample."""
    count = fft.next_fast_len(int(2 * OVERSAMPLING * bins), real=True)
    return np.asarray(fft.irfft(lines[..., :bins], count, norm="forward"))
