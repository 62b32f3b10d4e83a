import numpy as np
import pytest
import pywt
from hypothesis import given
from hypothesis import strategies as st

from rigwatch_models.signal.wavelets import packet_energies, packet_image

FIVE = ("db7", "sym3", "coif4", "bior6.8", "rbio6.8")


def reference(x, wavelet, level):
    tree = pywt.WaveletPacket(x.astype(float), wavelet, "periodization", level)
    return np.array([node.data for node in tree.get_level(level, "freq")])


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape).astype(np.float32)


@given(st.sampled_from((*FIVE, "db5", "haar", "dmey")), st.integers(1, 7), st.integers(1, 9))
def test_coefficients_equal_pywavelets(wavelet, level, columns):
    x = noise(columns * 2**level)
    expected = reference(x, wavelet, level)
    np.testing.assert_allclose(packet_image(x, wavelet, level), expected, atol=2e-5)


def test_the_320_energies_equal_pywavelets():
    x = noise(3, 2, 8192)
    expected = np.concatenate([(reference(x[2, 1], w, 6) ** 2).sum(axis=1) for w in FIVE])
    np.testing.assert_allclose(packet_energies(x, FIVE, 6)[2, 1], expected, rtol=1e-5)


@pytest.mark.parametrize("band", [0, 5, 31, 40, 63])
def test_a_tone_lands_in_its_band(band):
    tone = np.sin(np.pi * (band + 0.5) / 64 * np.arange(8192)).astype(np.float32)
    assert packet_energies(tone, ("db7",), 6).argmax() == band


def test_a_length_that_does_not_split_is_refused():
    with pytest.raises(ValueError, match="multiple of 64"):
        packet_image(noise(1000), "db5", 6)
