"""The amplitude spectrum, and the window function that all spectra share."""

from functools import lru_cache

import numpy as np
from scipy import fft

from rigwatch_models.arrays import Floats, Reals


@lru_cache(maxsize=32)
def hann(count: int) -> Floats:
    window = (np.sin(np.pi * np.arange(count) / count) ** 2).astype(np.float32)
    window.flags.writeable = False
    return window


def spectrum(x: Reals, rate_hz: float) -> tuple[Reals, Reals]:
    """(n,) -> frequencies in Hz, and the peak amplitude of a tone at each, in the unit of x."""
    amplitudes = np.abs(fft.rfft((x - x.mean()) * hann(len(x)))) * (4 / len(x))
    return fft.rfftfreq(len(x), 1 / rate_hz), amplitudes
