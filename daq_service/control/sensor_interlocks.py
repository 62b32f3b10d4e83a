"""The interlocks on one source's samples: vibration, current, dead and clipping sensors.

Free of I/O. Persistence is counted in sample time, so blocks that arrive late or in a burst trip
just as prompt ones do.
"""

import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from daq_service.control.debounce import Debounce
from daq_service.settings.limits import Limits, limit_for
from rigwatch_drivers.block import Channel, Samples, SourceInfo
from rigwatch_models.signal.sensor_checks import sensor_faults
from rigwatch_models.signal.tachometer import Tachometer

SMOOTHING_S = 1.0  # of the RMS that `steady` watches
DEAD_CURRENT_SHARE = 0.05  # of the current that the drive reports


@dataclass(frozen=True, slots=True)
class MotorState:
    """What the motor is doing, as far as it changes what the sensors should read."""

    ramping: bool = False
    turning: bool = False  # under power, and fast enough that every sensor must show it
    current_a: float = 0.0  # by the drive


class SensorInterlocks:
    """Fed by the source's reader thread; the control loop only reads its attributes."""

    def __init__(self, info: SourceInfo, limits: Limits, *, guarding: bool) -> None:
        """Without `guarding`, as on a rig with no drive, it only measures."""
        self.settling = info.settle_s > 0
        self.violation: str | None = None  # as of the latest block
        self.tachometer_rpm: float | None = None
        self.rms: dict[str, float] = {}
        self.info, self._limits, self._guarding = info, limits, guarding
        self._persistence = Debounce()
        self._seen_s = 0.0
        alike: dict[Channel, list[int]] = defaultdict(list)
        self._tachometer: tuple[int, Tachometer] | None = None
        for row, channel in enumerate(info.channels):
            if channel.kind in ("accelerometer", "current"):
                alike[Channel("", channel.kind, channel.unit, channel.full_scale)].append(row)
            elif channel.kind == "tachometer" and self._tachometer is None:
                self._tachometer = row, Tachometer(info.sample_rate_hz, channel.pulses_per_rev or 1)
        self._alike = [(sensor, rows, _selector(rows)) for sensor, rows in alike.items()]

    def observe(self, samples: Samples, duty: MotorState) -> str | None:
        """Take the next (channels, n) block. Returns the cause of a trip, if there is one."""
        block_s = samples.shape[1] / self.info.sample_rate_hz
        self.settling = self._seen_s < self.info.settle_s
        self._seen_s += block_s
        with np.errstate(invalid="ignore", over="ignore"):
            mean = np.einsum("cn->c", samples) / samples.shape[1]
            square = np.einsum("cn,cn->c", samples, samples) / samples.shape[1]
            total: list[float] = np.sqrt(square).tolist()
            alternating: list[float] = np.sqrt(np.maximum(square - mean * mean, 0)).tolist()
        self._smooth(total, alternating, block_s)
        if self._guarding and self._tachometer:
            row, tachometer = self._tachometer
            self.tachometer_rpm = tachometer.feed(samples[row]) or 0.0
        if self.settling or not self._guarding:
            return None
        causes = []
        for sensor, rows, selector in self._alike:
            faults = sensor_faults(
                samples[selector], sensor, self.info.sample_rate_hz, duty.turning
            )
            for row, fault in zip(rows, faults, strict=True):
                name = self.info.channels[row].name
                if sensor.kind == "accelerometer":
                    causes.append(self._vibration(name, alternating[row], block_s))
                    causes.append(self._shock(name, samples[row]))
                else:
                    causes.append(self._current(name, total[row], block_s, duty))
                    if duty.turning and alternating[row] < DEAD_CURRENT_SHARE * duty.current_a:
                        fault = fault or f"dead, while the drive reports {duty.current_a:.1f} A"
                limit_s = self._limits.persistence.sensor_s
                if self._persistence.lasts((name, "sensor"), bool(fault), block_s, limit_s):
                    causes.append(f"sensor fault on {name}: {fault}")
        self.violation = next(filter(None, causes), None)
        return self.violation

    def _smooth(self, total: list[float], alternating: list[float], block_s: float) -> None:
        weight, smoothed = min(block_s / SMOOTHING_S, 1.0), {}
        for row, channel in enumerate(self.info.channels):
            level = (alternating if channel.kind == "accelerometer" else total)[row]
            if math.isfinite(level):
                old = self.rms.get(channel.name, level)
                smoothed[channel.name] = old + weight * (level - old)
        self.rms = smoothed

    def _vibration(self, name: str, rms_g: float, block_s: float) -> str | None:
        limit_g = limit_for(self._limits.vibration_rms_g, name) or math.inf
        limit_s = self._limits.persistence.vibration_s
        if self._persistence.lasts((name, "level"), rms_g > limit_g, block_s, limit_s):
            return f"vibration on {name}: {rms_g:.3g} g RMS, over the limit of {limit_g:g} g"
        return None

    def _shock(self, name: str, signal: Samples) -> str | None:
        limit_g = limit_for(self._limits.vibration_peak_g, name)
        if limit_g and (peak_g := max(signal.max(), -signal.min())) > limit_g:
            return f"vibration on {name}: a peak of {peak_g:.3g} g, over the limit of {limit_g:g} g"
        return None

    def _current(self, name: str, rms_a: float, block_s: float, duty: MotorState) -> str | None:
        limit_a = limit_for(self._limits.current_rms_a, name) or math.inf
        if duty.ramping:
            limit_a *= self._limits.ramp_current_factor
        limit_s = self._limits.persistence.current_s
        if self._persistence.lasts((name, "level"), rms_a > limit_a, block_s, limit_s):
            return f"current on {name}: {rms_a:.3g} A RMS, over the limit of {limit_a:g} A"
        return None


def _selector(rows: list[int]) -> slice | list[int]:
    """Neighbouring rows as a slice, which spares a copy of the block."""
    return slice(rows[0], rows[-1] + 1) if rows[-1] - rows[0] == len(rows) - 1 else rows
