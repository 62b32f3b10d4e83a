"""The wavelet packet transform as matrix products, equal to PyWavelets' in periodization mode.

Up to three levels of the tree are one bank of eight long filters with a stride of eight. Applied to
overlapping frames, a bank is a dense matrix, which BLAS runs far faster than a loop runs the short
filters. Each window gets products of its own, so its batch cannot change its rounding.
"""

from functools import cache

import numpy as np
import pywt
from numpy.lib.stride_tricks import as_strided

from rigwatch_models.arrays import Floats

LEVELS_PER_STAGE = 3
FRAME_STEP = 32  # longer frames multiply more zeros; shorter ones copy more samples
WINDOWS_AT_ONCE = 4  # keeps the frames in the processor's cache


@cache
def _stage_matrix(wavelet: str, levels: int, step: int) -> tuple[Floats, int]:
    """(bands, outputs of a frame, frame length), and how many samples early a frame starts."""
    bank = pywt.Wavelet(wavelet)
    pair = np.array([bank.dec_lo, bank.dec_hi])[:, ::-1]
    taps = pair.shape[1]
    filters = [np.ones(1)]
    for level in range(levels):
        spread = np.zeros((2, (taps - 1) * 2**level + 1))
        spread[:, :: 2**level] = pair
        filters = [np.convolve(parent, child) for parent in filters for child in spread]
    bands, span = len(filters), len(filters[0])
    matrix = np.zeros((bands, step // bands, span + step - bands), np.float32)
    for output in range(step // bands):
        matrix[:, output, output * bands : output * bands + span] = filters
    return matrix, (taps // 2 - 1) * (bands - 1)


def _split(nodes: Floats, wavelet: str, levels: int) -> Floats:
    """(windows, nodes, n) to (windows, nodes * 2**levels, n / 2**levels), in natural order."""
    windows, count, n = nodes.shape
    step = int(np.gcd(n, FRAME_STEP))
    matrix, early = _stage_matrix(wavelet, levels, step)
    bands, outputs, length = matrix.shape
    late = length - step - early
    if max(early, late) <= n:
        wrapped = np.concatenate([nodes[..., n - early :], nodes, nodes[..., :late]], axis=-1)
    else:
        wrapped = nodes.take(np.arange(-early, n + late), axis=-1, mode="wrap")
    *outer, item = wrapped.strides
    frames = as_strided(wrapped, (windows, count, n // step, length), (*outer, step * item, item))
    product = frames.copy().reshape(windows, -1, length) @ matrix.reshape(step, length).T.copy()
    # A band's outputs for one frame move as a single item, which is several times faster.
    runs = product.view(f"V{outputs * item}").reshape(windows, count, n // step, bands)
    return runs.swapaxes(2, 3).copy().view(np.float32).reshape(windows, count * bands, -1)


def packet_image(x: Floats, wavelet: str, level: int) -> Floats:
    """(..., n) samples to (..., 2**level, n / 2**level) coefficients, lowest band first."""
    n, bands = x.shape[-1], 2**level
    if n % bands or not n:
        raise ValueError(f"a level-{level} tree needs a multiple of {bands} samples, not {n}")
    signals = np.asarray(x, np.float32).reshape(-1, 1, n)
    image = np.empty((len(signals), bands, n // bands), np.float32)
    # Each high-pass mirrors its spectrum, so frequency order is the Gray code of natural order.
    order = np.arange(bands) ^ (np.arange(bands) >> 1)
    for first in range(0, len(signals), WINDOWS_AT_ONCE):
        nodes = signals[first : first + WINDOWS_AT_ONCE]
        for done in range(0, level, LEVELS_PER_STAGE):
            nodes = _split(nodes, wavelet, min(LEVELS_PER_STAGE, level - done))
        image[first : first + WINDOWS_AT_ONCE] = nodes[:, order]
    return image.reshape(*x.shape[:-1], bands, n // bands)


def packet_energies(x: Floats, wavelets: tuple[str, ...], level: int) -> Floats:
    """(..., n) samples to (..., wavelets * 2**level) sums of squared coefficients."""
    images = (packet_image(x, wavelet, level) for wavelet in wavelets)
    return np.concatenate([np.vecdot(image, image) for image in images], axis=-1)
