"""Sidebands of the supply frequency in a motor's currents."""

import numpy as np
from scipy import fft

from rigwatch_models.arrays import Complexes, Floats, Reals
from rigwatch_models.diagnostics.currents import energised, miswired, sequences
from rigwatch_models.diagnostics.indicators import finite
from rigwatch_models.diagnostics.machine import Machine
from rigwatch_models.diagnostics.peaks import Peaks, decibels, over_floor
from rigwatch_models.monitor import Finding, Line, Result, Sensor
from rigwatch_models.signal.shaft_angle import Rotation
from rigwatch_models.signal.spectra import hann

PADDING = 4
SLIP_RANGE = (-0.03, 0.15)  # outside it, the poles or the speed are wrong
CARRIER_BINS = 4.0  # nearer than this, a sideband is lost in the fundamental
CLEAR_LINE = 30.0  # power over the floor
ROTOR_LIMIT_DB = -45.0  # the lower sideband, under the fundamental
ECCENTRICITY_LIMIT_DB = -30.0  # both sidebands; every motor has fainter ones


class _Sidebands:
    """The spectrum on both sides of the fundamental: row 0 below it and row 1 above."""

    def __init__(self, vector: Complexes, seconds: float, supply_hz: float) -> None:
        # Taking out the slow drift of the phase keeps the fundamental narrow behind an inverter.
        along = np.linspace(-1.0, 1.0, len(vector), endpoint=False)
        vector = vector * np.exp(-1j * np.pi * supply_hz * seconds * along)
        window = hann(len(vector))
        phase = np.polynomial.Polynomial.fit(along, np.unwrap(np.angle(vector)), 2, w=window)
        self.supply_hz = supply_hz + float(phase.deriv()(0.0)) / (np.pi * seconds)
        vector = vector * np.exp(-1j * phase(along))
        carrier = np.average(vector, weights=window)
        count = PADDING * len(vector)
        lines = np.abs(fft.fft((vector / carrier - 1) * window, count)) / window.sum()
        self._levels = np.stack([np.roll(lines[::-1], 1), lines])[:, : count // 2]
        self._step = 1 / (PADDING * seconds)
        # Every second point is the spacing that floors are made for.
        power = self._levels[:, ::2] ** 2
        self.peaks = Peaks.of(power, over_floor(power), 2 * self._step, 1 / seconds)

    def level_db(self, row: int, offset_hz: float, within_hz: float) -> float:
        """The highest point near an offset, relative to the fundamental; NaN out of range."""
        first, last = (round((offset_hz + k * within_hz) / self._step) for k in (-1, 1))
        near = self._levels[row, max(1, first) : last + 1]
        return float(20 * np.log10(near.max() + 1e-9)) if len(near) else np.nan

    def pair(self, offset_hz: float, within_hz: float) -> tuple[Reals, Reals]:
        """Heights and offsets of the peaks below and above."""
        return self.peaks.near(np.arange(2), np.full(2, offset_hz), within_hz)

    def evidence(self, name: str, heights: Reals, offsets: Reals, hz: float) -> tuple[Line, ...]:
        lines = zip("-+", self.supply_hz + offsets * [-1, 1], heights, strict=True)
        return tuple(
            Line(f"supply {sign} {name}", float(at / hz), float(at), decibels(height))
            for sign, at, height in lines
            if height > CLEAR_LINE / 4
        )


def _space_vector(phases: Floats, bins: int, backwards: bool) -> Complexes:
    """The currents as one turning vector, with frequencies up to `bins` on either side of 0."""
    lines = fft.rfft(phases, norm="forward")[:, :bins]
    turn = np.exp((-2j if backwards else 2j) * np.pi / 3 * np.arange(3))
    both = np.zeros(fft.next_fast_len(3 * lines.shape[1]), np.complex128)
    both[1 : lines.shape[1]] = (turn @ lines)[1:]
    both[: -lines.shape[1] : -1] = (turn @ lines.conj())[1:]
    return np.asarray(fft.ifft(both))


def analyse_currents(
    phases: Floats,
    sensor: Sensor,
    machine: Machine,
    rotation: Rotation,
    measured: bool,
) -> Result:
    """(3, n) currents. `measured` says that the rotation comes from a tachometer."""
    seconds, shaft_hz, poles = rotation.seconds, rotation.mean_hz, machine.motor_poles or 0
    if not rotation.steady:
        return Result("settling", detail="sidebands need a steady speed")
    found = sequences(phases, phases.shape[1] / seconds)
    if found is None or not energised(found, sensor):
        return Result("unfamiliar", detail="the currents hold no supply frequency")
    if fault := miswired(found):
        return fault
    if not SLIP_RANGE[0] < 1 - shaft_hz * poles / (2 * found.supply_hz) < SLIP_RANGE[1]:
        detail = f"{poles} poles on {found.supply_hz:.1f} Hz cannot give {60 * shaft_hz:.0f} rpm"
        return Result("unfamiliar", detail=detail)
    expected = [line for line in machine.lines(60.0) if line.kind != "mesh"]
    reach_hz = 1.05 * shaft_hz * max(line.frequency_hz for line in expected)
    bins = int((found.supply_hz + reach_hz) * seconds) + 64
    bands = _Sidebands(_space_vector(phases, bins, found.reversed), seconds, found.supply_hz)

    findings = []
    heights, offsets = bands.pair(shaft_hz, 1 / seconds if measured else 0.04 * shaft_hz)
    paired = heights.min() > CLEAR_LINE and np.ptp(offsets) < 0.5 / seconds
    if paired and not measured:
        shaft_hz, measured = float(offsets.mean()), True
    doubt = 0.0 if measured else 0.03
    values = {}
    for name, order, part, kind in expected:
        hz = order * shaft_hz
        within = 0.5 / seconds + hz * (doubt + 0.01 * (kind != "shaft"))
        levels = [bands.level_db(row, hz, within) for row in (0, 1)]
        key = f"{part}.sideband_db" if kind == "shaft" else f"{part}.{kind}_sideband_db"
        values["eccentricity_db" if name == "motor 1x" else key] = max(levels)
        if name == "motor 1x" and paired and min(levels) > ECCENTRICITY_LIMIT_DB:
            strength = 10 ** ((min(levels) - ECCENTRICITY_LIMIT_DB) / 20)
            evidence = bands.evidence("1x", heights, offsets, shaft_hz)
            findings.append(Finding("eccentricity", "motor", strength, evidence))

    pole_pass_hz = 2 * bands.supply_hz - poles * shaft_hz  # 2 s f
    if measured:
        values["slip_percent"] = 50 * pole_pass_hz / bands.supply_hz
    within = 0.75 / seconds if measured else 0.3 * pole_pass_hz
    if pole_pass_hz > 0 and (pole_pass_hz - within * (not measured)) * seconds > CARRIER_BINS:
        level = values["rotor_bar_db"] = bands.level_db(0, pole_pass_hz, within)
        heights, offsets = bands.pair(pole_pass_hz, within)
        if level > ROTOR_LIMIT_DB and heights[0] > CLEAR_LINE:
            evidence = bands.evidence("2sf", heights, offsets, shaft_hz)
            findings.append(
                Finding("rotor", "motor", 10 ** ((level - ROTOR_LIMIT_DB) / 20), evidence)
            )
    findings.sort(key=lambda finding: -finding.strength)
    return Result(indicators=finite(values), findings=tuple(findings))
