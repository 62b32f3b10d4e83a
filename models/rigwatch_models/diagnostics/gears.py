"""Gear condition, from averages over whole turns of each gear's shaft."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import fft

from rigwatch_models.arrays import Reals
from rigwatch_models.diagnostics.envelopes import Envelopes
from rigwatch_models.diagnostics.machine import Machine
from rigwatch_models.diagnostics.peaks import decibels
from rigwatch_models.monitor import Finding, Line
from rigwatch_models.signal.shaft_angle import TAPER, Rotation

MESH_HARMONICS = 3
SIDEBANDS = 6  # on each side, in the sideband ratio
MIN_TURNS = 8
PROFILE_HARMONICS = 32  # of the shaft, in the averaged envelope: about one to a tooth
ONE_PLACE = 1 / 12  # of a turn, on each side of a peak
MIN_STANDOUT = 5.0  # the damaged place's rise over that of the worst place elsewhere
MIN_RISE = 1.0  # of the envelope's usual power


@dataclass(frozen=True, slots=True)
class GearedShaft:
    ratio: float  # its speed over the motor's
    teeth: dict[str, int]  # of each gear on it

    @property
    def top_harmonic(self) -> int:
        """Of the shaft, in its synchronous average."""
        return int((MESH_HARMONICS + 0.5) * max(self.teeth.values()))


def geared_shafts(machine: Machine) -> list[GearedShaft]:
    return [
        GearedShaft(ratio, teeth)
        for shaft, ratio in machine.shaft_ratios().items()
        if (teeth := {n: gear.teeth for n, gear in machine.gears.items() if gear.shaft == shaft})
    ]


def _turn_by_turn(signals: Reals, rotation: Rotation, ratio: float, harmonics: int) -> Reals:
    """(..., n) -> (..., whole turns, points), with room for that many harmonics of the shaft."""
    turns = int(rotation.total * ratio)
    points = fft.next_fast_len(int(2.3 * harmonics), real=True)
    even = rotation.resample(signals, turns * points, turns / ratio)
    faded = int(TAPER * turns) + 1
    return even.reshape(*signals.shape[:-1], turns, points)[..., faded:-faded, :]


def gear_indicators(
    shaft: GearedShaft, signal: Reals, rotation: Rotation, top_order: float
) -> dict[str, float]:
    """FM0, FM4 and the sideband ratio of each gear. `signal` holds orders up to `top_order`."""
    if rotation.total * shaft.ratio < MIN_TURNS:
        return {}
    held = int(top_order / shaft.ratio)
    by_turn = _turn_by_turn(signal, rotation, shaft.ratio, held + 1)
    points = by_turn.shape[1]
    lines = fft.rfft(by_turn.mean(axis=0, dtype=np.float64), norm="forward")
    lines = lines[: min(held, shaft.top_harmonic) + 1]
    lines[0] = 0
    amplitudes = 2 * np.abs(lines)
    harmonics = np.arange(len(lines))
    regular = np.any([(harmonics + 1) % teeth <= 2 for teeth in shaft.teeth.values()], axis=0)
    average = fft.irfft(lines, 4 * points, norm="forward")
    difference = fft.irfft(lines * ~regular, 4 * points, norm="forward")
    values: dict[str, float] = {}
    with np.errstate(all="ignore"):
        for name, teeth in shaft.teeth.items():
            if teeth + SIDEBANDS < len(lines):
                around = amplitudes[max(1, teeth - SIDEBANDS) : teeth + SIDEBANDS + 1]
                values |= {
                    f"{name}.fm0": np.ptp(average) / amplitudes[teeth::teeth].sum(),
                    f"{name}.fm4": np.mean(difference**4) / np.mean(difference**2) ** 2,
                    f"{name}.sideband_ratio": around.sum() / amplitudes[teeth] - 1,
                }
    return values


def envelope_top_order(shafts: Sequence[GearedShaft]) -> float:
    return max((PROFILE_HARMONICS * shaft.ratio for shaft in shafts), default=0.0)


def damaged_tooth(
    shaft: GearedShaft, found: Envelopes, rotation: Rotation, ratio: float
) -> tuple[Finding, int] | None:
    """A finding and its band, if one place on the shaft strikes far harder than any other.

    No two teeth are alike, so shaft harmonics in the envelope prove nothing. A fault on another
    shaft shows here at several places or at none.
    """
    speed = shaft.ratio * ratio
    if rotation.total * speed < MIN_TURNS:
        return None
    held = int(found.depths.shape[1] * found.step / speed)
    kept = min(held, PROFILE_HARMONICS)
    if kept < PROFILE_HARMONICS // 2:
        return None
    by_turn = _turn_by_turn(found.narrow, rotation, speed, held + 1)
    # The median of four averages, so that one knock cannot pass for a tooth.
    quarters = np.stack([by_turn[:, first::4].mean(axis=1) for first in range(4)])
    lines = fft.rfft(quarters, norm="forward")[..., :kept]
    smooth = lines * np.cos(np.pi / 2 * np.arange(kept) / kept) ** 2
    points = 4 * PROFILE_HARMONICS
    profiles = found.weights @ np.sort(fft.irfft(smooth, points, norm="forward"), axis=0)[1]
    usual = np.median(profiles, axis=1, keepdims=True).clip(1e-3)
    rises = profiles / usual - 1
    apart = (np.arange(points) - rises.argmax(axis=1, keepdims=True)) / points
    elsewhere = np.where(np.abs(apart - np.round(apart)) > ONE_PLACE, rises, 0).max(axis=1)
    peak = rises.max(axis=1)
    strengths = np.sqrt(peak.clip(0) / np.maximum(MIN_STANDOUT * elsewhere, MIN_RISE))
    band = int(strengths.argmax())
    numbers = np.arange(1, 9)
    heights, orders = found.peaks.near(band, numbers * speed, found.peaks.resolution)
    evidence = tuple(
        Line(
            f"{number} x shaft", float(order / speed), float(order * rotation.mean_hz), decibels(h)
        )
        for number, order, h in zip(numbers, orders, heights, strict=True)
        if h > 4
    )
    if strengths[band] < 1 or len(evidence) < 4:
        return None
    return Finding("gear", " or ".join(shaft.teeth), float(strengths[band]), evidence), band
