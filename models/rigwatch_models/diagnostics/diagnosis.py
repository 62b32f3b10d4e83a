"""The monitor that names faults: long windows, taken against the shaft's angle."""

from collections.abc import Sequence

import numpy as np
from scipy import fft

from rigwatch_models.arrays import Floats, Reals
from rigwatch_models.diagnostics.machine import Machine
from rigwatch_models.diagnostics.sidebands import analyse_currents
from rigwatch_models.diagnostics.vibration import Analysis, VibrationAnalyst
from rigwatch_models.monitor import Result, Sensor, Windows
from rigwatch_models.signal.shaft_angle import Rotation

WINDOW_TURNS = 32.0  # of the motor
MAX_WINDOW_TURNS = 128.0
NEAR_WHOLE_ORDER, BINS_APART = 0.08, 3.0
MIN_TURNS = 10.0
DEFAULT_LOWEST_RPM = 480.0
MIN_WINDOW, MAX_WINDOW = 1024, 1 << 22  # samples
MIN_SAMPLES_PER_TURN = 24.0
MAX_SPEED_SPAN = 3.0  # the highest speed in a window over the lowest


def window_turns(machine: Machine) -> float:
    """More than usual for a slow shaft, or to separate a race's line from a shaft harmonic."""
    wanted = [WINDOW_TURNS, WINDOW_TURNS / 2 / min(machine.shaft_ratios().values())]
    for bearing in machine.bearings.values():
        apart = abs(bearing.orders.bpfo - round(bearing.orders.bpfo))
        if apart < NEAR_WHOLE_ORDER:
            wanted.append(BINS_APART / max(apart, NEAR_WHOLE_ORDER / 2))
    return min(max(wanted), MAX_WINDOW_TURNS)


def analysable(rotation: Rotation, rate_hz: float) -> bool:
    return rotation.total >= MIN_TURNS and rate_hz >= MIN_SAMPLES_PER_TURN * rotation.range_hz[1]


class Diagnosis:
    """Reads an accelerometer or three currents, and after them a tachometer if there is one."""

    def __init__(
        self, rate_hz: float, sensors: Sequence[Sensor], machine: Machine, lowest_rpm: float | None
    ) -> None:
        lowest_rpm = lowest_rpm or machine.lowest_rpm or machine.speed_rpm or DEFAULT_LOWEST_RPM
        seconds = 60 * window_turns(machine) / lowest_rpm
        samples = int(np.clip(seconds * rate_hz, MIN_WINDOW, MAX_WINDOW))
        self.length = self.hop = int(fft.prev_fast_len(samples, real=True))
        self._rate_hz = rate_hz
        self._sensors = sensors
        self._machine = machine
        self._analyst = VibrationAnalyst(machine)

    def score(self, windows: Windows) -> list[Result]:
        answers = map(self.analyse, windows.samples, windows.speed_track_rpm)
        return [answer if isinstance(answer, Result) else answer.result for answer in answers]

    def analyse(self, samples: Floats, speeds_rpm: Reals) -> Result | Analysis:
        """One window of (inputs, n), with the speeds stated from its start to its end."""
        seconds = samples.shape[1] / self._rate_hz
        rotation = None
        if (last := self._sensors[-1]).traits.is_pulse_train:
            pulses = last.pulses_per_rev or 1
            rotation = Rotation.from_tachometer(samples[-1], self._rate_hz, pulses)
        measured = rotation is not None
        if rotation is None:
            speeds_rpm = np.nan_to_num(speeds_rpm, nan=self._machine.speed_rpm or np.nan)
            if np.isnan(speeds_rpm).any():
                return Result("unfamiliar", detail="the shaft speed is not known")
            rotation = Rotation.from_speeds(np.abs(speeds_rpm), seconds)
        slowest_hz, fastest_hz = rotation.range_hz
        if fastest_hz == 0:
            return Result("stopped")
        if fastest_hz > MAX_SPEED_SPAN * slowest_hz:
            return Result("settling", detail="the speed changes too much within the window")
        if rotation.total < MIN_TURNS:
            detail = f"{rotation.total:.1f} turns in a window are too few"
            return Result("unfamiliar" if rotation.steady else "settling", detail=detail)
        if self._sensors[0].traits.is_motor_current:
            return analyse_currents(
                samples[:3], self._sensors[0], self._machine, rotation, measured
            )
        if not analysable(rotation, self._rate_hz):
            return Result("unfamiliar", detail="the sample rate is too low for this speed")
        return self._analyst.analyse(samples[0], rotation, measured)
