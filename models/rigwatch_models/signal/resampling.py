"""Brings windows to a model's rate through one low-pass, whatever rate they were recorded at.

Recorders differ most near half their sample rate, where their anti-alias filters act. A classifier
that saw that band would learn the recorder. So every window, also one already at the model's rate,
gets the same response in hertz, which ends below that band.
"""

import numpy as np
from scipy import fft

from rigwatch_models.arrays import Doubles, Floats

TRAINED_BANDWIDTH = 0.40  # of the sample rate: where the low-pass of a trained model ends
USABLE_BANDWIDTH = 0.45  # of the sample rate: what a delta-sigma converter passes unchanged
ROLL_OFF = 0.1  # the share of the bandwidth over which the response falls to zero
FADE = 1 / 256  # of the window, at each end


def _rising(position: Doubles) -> Floats:
    return (np.sin(np.pi / 2 * np.clip(position, 0, 1)) ** 2).astype(np.float32)


class Resampler:
    """Windows of `length` samples to `window` samples that span the same time.

    With a `bandwidth` (in cycles per output sample), each window also loses its mean and is faded
    at both ends: the FFT and the packet transform treat it as periodic, and a step there would
    leak into every band. Without one, a window of the right length passes untouched.
    """

    def __init__(self, length: int, window: int, bandwidth: float | None) -> None:
        self._length, self._window, self._bandwidth = length, window, bandwidth
        cycles = np.arange(min(length, window) // 2 + 1) / window
        response = _rising((1 - cycles / (bandwidth or 0.5)) / ROLL_OFF)
        self._response = response * np.float32(window / length)
        position = (np.arange(length) + 0.5) / length
        self._fade = _rising(np.minimum(position, 1 - position) / FADE)

    def __call__(self, samples: Floats) -> Floats:
        """(..., length) to (..., window)."""
        if self._bandwidth is not None:
            samples = samples - samples.mean(axis=-1, keepdims=True)
            samples *= self._fade
        elif self._length == self._window:
            return samples
        spectrum = fft.rfft(samples)[..., : len(self._response)]
        spectrum *= self._response
        return np.asarray(fft.irfft(spectrum, self._window))
