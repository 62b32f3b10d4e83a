import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rigwatch_models.bundles.front_ends import Extractor, build_front_end
from rigwatch_models.bundles.spec import SignalSpec
from rigwatch_models.errors import ModelError
from rigwatch_models.signal.reservoir import draw_weights


def extractor(kind, rate, unit="g", inputs=1):
    signal = SignalSpec(
        front_end={"kind": kind, "wavelets": ["db5"]},
        inputs=[{"name": f"a{place}", "unit": "g"} for place in range(inputs)],
        sample_rate_hz=12000,
        bandwidth_hz=4800,
        window=2048,
    )
    front_end = build_front_end(signal, draw_weights(32, 0.9, 0))
    return Extractor(signal, front_end, rate, [unit] * inputs)


def tones(extract, rate, *frequencies_hz, gain=1.0):
    seconds = np.arange(extract.length) / rate
    x = gain * sum(np.sin(2 * np.pi * hz * seconds) for hz in frequencies_hz)
    return extract(x.astype(np.float32)[None, None], np.zeros(1))[0]


@pytest.mark.parametrize("rate", [12000, 48000, 11250, 25500])
def test_every_rate_gives_the_same_samples_and_hides_the_top_band(rate):
    found = tones(extractor("samples", rate), rate, 375, 3000, 5250)
    seconds = np.arange(2048) / 12000
    expected = np.sin(2 * np.pi * 375 * seconds) + np.sin(2 * np.pi * 3000 * seconds)
    np.testing.assert_allclose(found[100:-100], expected[100:-100], atol=0.01)


def test_a_tone_over_the_model_s_nyquist_does_not_alias():
    assert abs(tones(extractor("samples", 48000), 48000, 9000)).max() < 0.01


@pytest.mark.parametrize(("unit", "gain"), [("m/s^2", 9.80665), ("m/s²", 9.80665), ("mg", 1000)])
def test_units_are_converted(unit, gain):
    expected = tones(extractor("samples", 12000), 12000, 375)
    found = tones(extractor("samples", 12000, unit), 12000, 375, gain=gain)
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("rate", "unit", "cause"),
    [
        (10000, "g", "lacks the model's bandwidth of 4800 Hz; record at 10667 Hz"),
        (12000, "mm/s", "cannot be converted"),
        (12000, None, "states no unit"),
    ],
)
def test_a_signal_that_does_not_suit_is_refused(rate, unit, cause):
    with pytest.raises(ModelError, match=cause):
        extractor("wavelet-image", rate, unit)


@settings(max_examples=30)
@given(
    st.sampled_from(["wavelet-image", "wavelet-energies", "reservoir"]),
    st.sampled_from([12000, 51200]),
    st.integers(1, 2),
    st.lists(st.integers(0, 39), min_size=1, max_size=20),
)
def test_a_window_s_features_do_not_depend_on_its_batch(kind, rate, inputs, chosen):
    extract = extractor(kind, rate, inputs=inputs)
    x = np.random.default_rng(0).standard_normal((40, inputs, extract.length), np.float32)
    together = extract(x, np.zeros(40))
    assert np.array_equal(extract(x[chosen], np.zeros(len(chosen))), together[chosen])
