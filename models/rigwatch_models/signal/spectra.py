"""Amplitude spectra for people, and the pieces that every search for lines shares."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from rigwatch_models.arrays import Reals


@lru_cache(maxsize=32)
def hann(count: int) -> NDArray[np.float32]:
    window = (np.sin(np.pi * np.arange(count) / count) ** 2).astype(np.float32)
    window.flags.writeable = False
    return window


def spectrum(x: Reals, rate_hz: float) -> tuple[Reals, Reals]:
    """(n,) -> frequencies in Hz, and the peak amplitude of a tone at each, in the unit of x."""
    amplitudes = np.abs(fft.rfft((x - x.mean()) * hann(len(x)))) * (4 / len(x))
    return fft.rfftfreq(len(x), 1 / rate_hz), amplitudes


def impulsive_band(x: Reals, rate_hz: float) -> tuple[float, float]:
    """The band in Hz whose envelope has the highest kurtosis, to within chance.

    The candidates are 1/2, 1/4, 1/8 and 1/16 of the range wide, overlapped by half.
    """
    lines = fft.rfft(x - x.mean())
    best, band = -np.inf, (len(lines) // 2, len(lines))
    for parts in (2, 4, 8, 16):
        width = len(lines) // parts
        for first in range(width // 2, len(lines) - width + 1, width // 2) if width >= 32 else ():
            envelope = np.abs(fft.ifft(lines[first : first + width], fft.next_fast_len(width)))
            power = envelope[width // 32 : -(width // 32)].astype(np.float64) ** 2  # ends ring
            if power.mean() > 0:
                excess = np.mean(power**2) / power.mean() ** 2 - 2 - 4 / np.sqrt(width)
                if excess > best:
                    best, band = excess, (first, first + width)
    return band[0] * rate_hz / len(x), min(band[1] * rate_hz / len(x), rate_hz / 2)


def envelope_spectrum(
    x: Reals, rate_hz: float, band_hz: tuple[float, float] | None = None
) -> tuple[Reals, Reals]:
    """(n,) -> the spectrum of the envelope in one band; by default the most impulsive one."""
    first, end = (round(hz * len(x) / rate_hz) for hz in band_hz or impulsive_band(x, rate_hz))
    lines = fft.rfft(x - x.mean())[first : max(end, first + 1)]
    count = fft.next_fast_len(2 * len(lines))
    envelope = np.abs(fft.ifft(lines, count)) * (2 * count / len(x))
    return spectrum(envelope, rate_hz * count / len(x))
