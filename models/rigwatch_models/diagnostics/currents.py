"""The balance of a motor's three phase currents."""

from typing import NamedTuple

import numpy as np
from scipy import fft

from rigwatch_models.arrays import Floats
from rigwatch_models.diagnostics.indicators import WINDOW_S, finite, standard_unit
from rigwatch_models.monitor import Finding, Line, Result, Sensor, Windows
from rigwatch_models.signal.spectra import hann

SUPPLY_RANGE_HZ = (3.0, 600.0)
MIN_SUPPLY_SHARE = 0.7  # of the power in that range; with less, nothing drives the motor
MIN_OF_FULL_SCALE = 0.005  # a weaker fundamental is hum on a sensor at rest
MAX_ZERO_SEQUENCE = 0.3  # three wires carry none, so more comes from the sensors
IMBALANCE_LIMIT = 0.1  # a supply within 1 % of balance can cause up to about this much

_TURN = np.exp(2j * np.pi / 3)
_SEQUENCES = np.array([[1, 1, 1], [1, _TURN, _TURN**2], [1, _TURN**2, _TURN]]) / 3


class Sequences(NamedTuple):
    """The fundamental's symmetrical components, as RMS amplitudes."""

    supply_hz: float
    positive: float
    negative_ratio: complex  # over the positive one; its angle tells which phase differs
    zero_ratio: float
    reversed: bool  # the phases come in the order 1, 3, 2
    share: float  # of all the power in the range of supply frequencies


def sequences(phases: Floats, rate_hz: float) -> Sequences | None:
    """(3, n) -> the components, or None without a signal. A ramp may smear the fundamental."""
    count = phases.shape[1]
    step_hz = rate_hz / count
    first, end = max(2, int(SUPPLY_RANGE_HZ[0] / step_hz)), int(SUPPLY_RANGE_HZ[1] / step_hz)
    with np.errstate(all="ignore"):
        lines = fft.rfft((phases - phases.mean(axis=1, keepdims=True)) * hann(count))[:, :end]
    lines = lines.astype(np.complex128)
    power = (np.abs(lines) ** 2).sum(axis=0)
    if not 0 < power[first:].sum() < np.inf:
        return None
    peak = first + int(power[first:].argmax())
    near = np.arange(max(1, int(0.8 * peak) - 2), min(len(power), int(1.2 * peak) + 4))
    zero, positive, negative = _SEQUENCES @ lines[:, near]
    backwards = bool(np.linalg.norm(negative) > np.linalg.norm(positive))
    if backwards:
        positive, negative = negative, positive
    # Projecting on the positive sequence leaves out the noise that is not coherent with it.
    total = max(np.vdot(positive, positive).real, 1e-12 * power[near].sum())
    return Sequences(
        supply_hz=float(near @ power[near] / power[near].sum() * step_hz),
        positive=float(np.sqrt(2 * total / 0.375) / count),
        negative_ratio=complex(np.vdot(positive, negative) / total),
        zero_ratio=float(np.linalg.norm(zero) / np.sqrt(total)),
        reversed=backwards,
        share=float(power[near].sum() / power[first:].sum()),
    )


def energised(found: Sequences, sensor: Sensor) -> bool:
    """Whether this is a motor's current, and not noise or hum that all three sensors share."""
    least = MIN_OF_FULL_SCALE * (sensor.full_scale or 0.0)
    return found.share >= MIN_SUPPLY_SHARE and found.positive > least and found.zero_ratio < 2


def miswired(found: Sequences) -> Result | None:
    if found.zero_ratio <= MAX_ZERO_SEQUENCE:
        return None
    return Result("sensor_fault", detail="the phases do not sum to zero: a dead or reversed sensor")


class Currents:
    """The monitor of three phases."""

    def __init__(self, rate_hz: float, sensor: Sensor) -> None:
        self.length = self.hop = max(1, round(rate_hz * WINDOW_S))
        self._rate_hz = rate_hz
        self._sensor = sensor

    def score(self, windows: Windows) -> list[Result]:
        return [self._score(phases) for phases in windows.samples]

    def _score(self, phases: Floats) -> Result:
        unit, factor = standard_unit(self._sensor.unit)
        with np.errstate(all="ignore"):
            values = finite({f"rms{unit}": float(np.sqrt(phases.var(axis=1).mean())) * factor})
        found = sequences(phases, self._rate_hz)
        if found is None or not energised(found, self._sensor):
            return Result(indicators=values)
        if fault := miswired(found):
            return fault
        imbalance = abs(found.negative_ratio)
        values |= {"supply_hz": found.supply_hz, "imbalance_percent": 100 * imbalance}
        if imbalance < IMBALANCE_LIMIT:
            return Result(indicators=values)
        line = Line("negative sequence", 1.0, found.supply_hz, float(20 * np.log10(imbalance)))
        finding = Finding("imbalance", "motor", imbalance / IMBALANCE_LIMIT, (line,))
        return Result(indicators=values, findings=(finding,))
