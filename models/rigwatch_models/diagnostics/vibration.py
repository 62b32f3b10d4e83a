"""The diagnostics of one accelerometer: speed, bearings and gears."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import fft

from rigwatch_models.arrays import Complexes, Floats, Reals
from rigwatch_models.diagnostics import bearings, gears
from rigwatch_models.diagnostics import shaft_speed as shaft
from rigwatch_models.diagnostics.envelopes import Envelopes, envelopes
from rigwatch_models.diagnostics.indicators import finite
from rigwatch_models.diagnostics.machine import Machine
from rigwatch_models.diagnostics.peaks import Peaks, decibels
from rigwatch_models.monitor import Finding, Result
from rigwatch_models.signal.shaft_angle import TAPER, Rotation, low_passed
from rigwatch_models.signal.spectra import hann

LOWEST_TOP_ORDER = 16.0


@dataclass(frozen=True, slots=True)
class Analysis:
    """One window's result, with what a plot of it needs."""

    result: Result
    envelopes: Envelopes
    band: int
    order_hz: float  # the frequency of order 1 in `envelopes`
    families: list[bearings.Family]  # the best of each defect, whether a finding or not


def tapered_lines(signal: Floats) -> Complexes:
    """The one-sided spectrum. The signal is scaled to a peak of 1, so that no unit overflows."""
    centred = signal - signal.mean()
    centred *= 1 / max(centred.max(), -centred.min(), np.float32(1e-30))
    edge = max(1, int(TAPER * len(signal)))
    centred[:edge] *= hann(2 * edge)[:edge]
    centred[-edge:] *= hann(2 * edge)[edge:]
    return np.asarray(fft.rfft(centred, overwrite_x=True))


def _with_envelope(signal_peaks: Peaks, found: Envelopes) -> Peaks:
    """As row 1, the peaks of the envelope of all bands together."""
    widest = found.peaks.where(found.peaks.rows == len(found.heights) - 1)
    return Peaks(
        np.append(signal_peaks.rows, np.ones_like(widest.rows)),
        np.append(signal_peaks.orders, widest.orders),
        np.append(signal_peaks.heights, widest.heights),
        widest.resolution,
    )


class VibrationAnalyst:
    def __init__(self, machine: Machine) -> None:
        self._shafts = list(machine.shaft_ratios().values())
        self.geared = gears.geared_shafts(machine)
        self._meshes = np.unique(np.round(list(machine.mesh_orders().values()), 9))
        self._defects = bearings.defects(machine)
        self._signal_top = max([LOWEST_TOP_ORDER, *(s.top_harmonic * s.ratio for s in self.geared)])
        self._envelope_top = max(
            LOWEST_TOP_ORDER,
            bearings.top_order(self._defects),
            gears.envelope_top_order(self.geared),
        )

    def analyse(self, signal: Floats, stated: Rotation, measured: bool) -> Analysis:
        """`measured` says that the rotation comes from a tachometer, and needs no refining."""
        lines = tapered_lines(signal)
        fastest = stated.range_hz[1] * stated.seconds  # bins to an order
        top = min(self._signal_top, len(lines) / fastest)
        low = low_passed(lines, int(top * fastest))
        rotation, found, ratio = self._speed(lines, low, top, stated, measured)

        values: dict[str, float] = {}
        steady_hz = rotation.mean_hz if rotation.steady else None
        named, every = bearings.find_families(self._defects, found, self._shafts, ratio, steady_hz)
        findings: list[tuple[Finding, int]] = [
            (bearings.describe(family, found, ratio or 1.0, rotation.mean_hz), family.band)
            for family in named
        ]
        heights = {family.defect: family.heights[0] for family in every}
        for defect in self._defects:
            for part in defect.parts:
                values[f"{part}.{defect.fault}_db"] = decibels(heights.get(defect, 0.0))
        if ratio:
            shaft_hz = rotation.mean_hz * ratio
            values["shaft_rpm"] = 60 * shaft_hz
            if not measured:
                values["slip_percent"] = 100 * (1 - shaft_hz / stated.mean_hz)
            for geared in self.geared:
                values |= gears.gear_indicators(geared, low, rotation.corrected(ratio), top)
                if tooth := gears.damaged_tooth(geared, found, rotation, ratio):
                    findings.append(tooth)
        findings.sort(key=lambda pair: -pair[0].strength)
        nearest = [family.band for family in sorted(every, key=lambda family: -family.strength)]
        band = [*(band for _, band in findings), *nearest, len(found.bands_hz) - 1][0]
        values["band_low_hz"], values["band_high_hz"] = found.bands_hz[band]
        result = Result(indicators=finite(values), findings=tuple(pair[0] for pair in findings))
        if self.geared and not ratio:
            result = replace(result, detail="no mesh line near this speed, so gears are not judged")
        return Analysis(result, found, band, rotation.mean_hz, every)

    def _speed(
        self,
        lines: Complexes,
        low: Reals,
        top: float,
        stated: Rotation,
        measured: bool,
    ) -> tuple[Rotation, Envelopes, float | None]:
        """A rotation, the envelopes by it, and the true speed over its own if that is known."""
        if measured:
            return stated, envelopes(lines, stated, self._envelope_top), 1.0
        slowest = min(self._shafts)
        spectrum, match = shaft.refine(low, stated, self._meshes, top, slowest)
        if match and match.mesh_order:
            rotation = shaft.locked(spectrum, match.ratio, match.mesh_order, slowest)
            return rotation, envelopes(lines, rotation, self._envelope_top), 1.0
        rotation = spectrum.rotation
        found = envelopes(lines, rotation, self._envelope_top)
        match = shaft.match_speed(_with_envelope(spectrum.peaks, found), rotation, self._meshes)
        return rotation, found, match.ratio if match else None
