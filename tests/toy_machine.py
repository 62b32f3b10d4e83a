"""A toy machine, written apart from the simulator: coloured noise, a tone, and ringing impacts."""

import numpy as np
from scipy.signal import lfilter

from rigwatch_drivers.block import Channel
from rigwatch_models.monitor import SPEED_POINTS, Windows

RATE = 8000
WINDOW = 1024
SPEEDS = (600, 720, 840)
# Label: severity, and the resonance that its impacts ring, in Hz.
STATES = {"healthy": (0, 0), "pit1": (1, 2400), "pit3": (3, 2400), "crack2": (2, 1100)}


def vibration(label, rpm, seconds=4.0, seed=0):
    severity, ring_hz = STATES[label]
    random = np.random.default_rng([seed, rpm, list(STATES).index(label)])
    n = round(seconds * RATE)
    x = lfilter([0.05], [1, -0.9], random.standard_normal(n))
    x += 0.1 * np.sin(2 * np.pi * rpm / 2 * np.arange(n) / RATE)
    impacts = np.zeros(n)
    impacts[:: round(RATE * 10 / rpm)] = 0.4 * severity
    pole = 0.93 * np.exp(2j * np.pi * ring_hz / RATE)
    return (x + lfilter([1], np.poly([pole, pole.conj()]).real, impacts)).astype(np.float32)


def write_campaign(folder, labels, speeds):
    lines = ["file,label,severity,rpm,load_percent,sample_rate_hz,unit"]
    for label in labels:
        for rpm in speeds:
            np.save(folder / f"{label}_{rpm}.npy", vibration(label, rpm))
            lines.append(f"{label}_{rpm}.npy,{label},{STATES[label][0]},{rpm},30,{RATE},g")
    (folder / "manifest.csv").write_text("\n".join(lines) + "\n")
    return folder / "manifest.csv"


def score(bundle, x, rate=RATE, unit="g", rpm=np.nan, load=np.nan):
    monitor = bundle.monitor(rate, [Channel("a", "accelerometer", unit)])
    count = len(x) // monitor.length
    samples = np.asarray(x[: count * monitor.length], np.float32).reshape(count, 1, -1)
    speeds = np.full((count, SPEED_POINTS), rpm, float)
    return monitor.score(Windows(samples, speeds, np.full(count, load, float)))
