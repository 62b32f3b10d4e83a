import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from daq_service.reports.spectra import COLUMNS
from daq_service.web.signals import signal_view
from rigwatch_drivers.block import Channel
from rigwatch_models.diagnostics.machine import Machine

RATE_HZ = 51200
CHANNEL = Channel("z", "accelerometer", "g")
TIME_S = np.arange(RATE_HZ) / RATE_HZ


def view_of(samples, **options):
    options = {"speed_rpm": None, "machine": None} | options
    return signal_view(CHANNEL, np.float32(samples), RATE_HZ, shown=slice(None), **options)


def highest(curve):
    return max(zip(curve.y, curve.x, strict=True))[::-1]


@given(st.integers(1, 20_000), st.floats(0, 1), st.sampled_from([-7.0, 7.0]))
def test_a_single_spike_survives_the_thinning(count, place, height):
    samples, at = np.zeros(count), round(place * (count - 1))
    samples[at] = height
    waveform = view_of(samples).waveform
    assert len(waveform.x) <= 2 * COLUMNS
    assert waveform.x == sorted(waveform.x)
    assert waveform.x[waveform.y.index(height)] == pytest.approx(at / RATE_HZ, abs=1e-7)


@pytest.mark.parametrize("hz", [15, 451, 17_003])
def test_a_tone_keeps_its_frequency_and_amplitude(hz):
    spectrum = view_of(0.3 * np.sin(2 * np.pi * hz * TIME_S)).spectrum
    assert len(spectrum.x) <= COLUMNS
    assert highest(spectrum) == pytest.approx((hz, 0.3), rel=1e-3)


def test_the_envelope_peaks_on_the_mark_of_the_fault():
    bpfo_hz = 3.585 * 30  # a 6205 at 1800 rpm
    ringing = np.exp(-(TIME_S % (1 / bpfo_hz)) * 900) * np.sin(2 * np.pi * 6000 * TIME_S)
    noise = 0.02 * np.random.default_rng(0).standard_normal(RATE_HZ)
    view = view_of(ringing + noise, speed_rpm=1800, machine=Machine(bearings={"front": 6205}))
    (mark,) = (mark for mark in view.envelope_marks if mark.kind == "outer")
    assert mark.frequency_hz == pytest.approx(bpfo_hz, rel=1e-3)
    hz, heights = np.array(view.envelope.x), np.array(view.envelope.y)
    assert hz[heights > heights.max() / 2][0] == pytest.approx(bpfo_hz, abs=1)
    assert hz[-1] > 4 * bpfo_hz


def test_samples_that_are_not_numbers_get_no_spectrum():
    assert view_of(np.r_[np.ones(5000), np.nan, np.inf]).spectrum is None
