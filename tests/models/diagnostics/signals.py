"""Signals from formulas, written apart from the simulator."""

import numpy as np
from scipy.signal import fftconvolve

from rigwatch_drivers.block import Channel
from rigwatch_models.diagnostics.machine import Machine
from rigwatch_models.monitor import SPEED_POINTS, Windows
from rigwatch_models.monitor_kinds import TRAITS

RATE = 25_600
ACCELEROMETER = Channel("a", "accelerometer", "g")
PHASES = [Channel(name, "current", "A") for name in "uvw"]
MESH = {1: 0.02, 30: 0.5, 60: 0.3, 90: 0.1}  # order: amplitude
# A 6205's published orders, and the order at which each defect passes through the load.
DEFECTS = {"outer": (3.5848, 0.0), "inner": (5.4152, 1.0), "ball": (4.7135, 0.3983)}
GEARBOX = Machine.model_validate(
    {
        "motor_poles": 4,
        "gears": {
            "pinion": {"teeth": 30},
            "wheel": {"shaft": "output", "teeth": 45, "driven_by": "pinion"},
        },
        "bearings": {"input": 6205},
    }
)


def turns_at(start_hz, end_hz, seconds, rate=RATE):
    """The shaft's angle in turns during a linear sweep."""
    t = np.arange(round(seconds * rate)) / rate
    return start_hz * t + (end_hz - start_hz) * t**2 / (2 * seconds)


def strikes(turns, order, random, modulation=0.0, jitter=0.005, ring_hz=3200.0, rate=RATE):
    """Decaying rings of height 1, `order` times a turn, that swell `modulation` times a turn."""
    numbers = np.arange(1, int(turns[-1] * order))
    angles = (numbers + jitter * random.standard_normal(len(numbers))) / order
    train = np.zeros(len(turns) + 1)
    train[np.searchsorted(turns, angles)] = 0.6 + 0.4 * np.cos(2 * np.pi * modulation * angles)
    t = np.arange(rate // 100) / rate
    return fftconvolve(train, np.exp(-900 * t) * np.sin(2 * np.pi * ring_hz * t))[: len(turns)]


def tones(turns, amplitudes):
    return sum(
        size * np.sin(2 * np.pi * order * turns + order) for order, size in amplitudes.items()
    )


def velocity_tone(hz, rms_mm_s, phase=0.0):
    """One second of the acceleration, in g, of a sine with that velocity."""
    omega = 2 * np.pi * hz
    return rms_mm_s * 2**0.5 * omega / 9806.65 * np.sin(omega * np.arange(RATE) / RATE + phase)


def score(kind, samples, rpm, machine=None, sensors=(ACCELEROMETER,), rate=RATE):
    """One window, whatever its length. `rpm` is a speed or a track."""
    samples = np.atleast_2d(samples).astype(np.float32)
    rpm = np.atleast_1d(np.asarray(rpm, float))
    track = np.interp(np.linspace(0, 1, SPEED_POINTS), np.linspace(0, 1, len(rpm)), rpm)
    monitor = TRAITS[kind].build(rate, sensors, machine or Machine(), None)
    return monitor.score(Windows(samples[None], track[None], np.full(1, np.nan)))[0]


def faults(result):
    return [finding.fault for finding in result.findings]
