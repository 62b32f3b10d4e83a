"""The simulated signals against closed forms and against the bearing's published orders."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import hilbert

from rigwatch_drivers.errors import DeviceError
from rigwatch_simulators.clock import SteppedClock
from rigwatch_simulators.plant import Plant
from rigwatch_simulators.sensors import COUNTER_PERIOD
from rigwatch_simulators.settings import SimulationSettings, SimulatorSettings
from rigwatch_simulators.source import SimulatedSource
from rigwatch_simulators.timeline import Timeline

RATE = 51_200
KINDS = ("accelerometer", "current", "current", "current", "tachometer", "voltage")


def machine(kinds=KINDS, rate=RATE, channel=None, **simulation):
    plant = Plant(SimulationSettings.model_validate(simulation), SteppedClock())
    channels = {f"c{k}": {"type": kind, **(channel or {})} for k, kind in enumerate(kinds)}
    keys = SimulatorSettings(driver="simulator", sample_rate_hz=rate, channels=channels)
    source = SimulatedSource(plant, "chassis", keys)
    source.open()
    return plant, source


def record(source, seconds):
    return np.hstack([source.read() for _ in range(round(10 * seconds))])


def amplitudes(signal):
    """Of a two-second signal: bin k is k / 2 Hz."""
    return abs(np.fft.rfft((signal - signal.mean()) * np.hanning(len(signal)))) * 4 / len(signal)


def tooth(severity, **growth):
    return [{"type": "tooth", "severity": severity, **growth}]


@settings(max_examples=15)
@given(st.lists(st.integers(1, 29_999), min_size=1, max_size=6, unique=True))
def test_the_signal_is_the_same_however_it_is_cut(cuts):
    plant, source = machine(
        faults=[*tooth(20, grows_to=90, over_s=1), {"type": "ball", "severity": 80}]
    )
    plant.clock.sleep(0.1)
    plant.supply(plant.now(), 1400, 2000)
    plant.clock.sleep(0.2)
    plant.brake(70)
    plant.clock.sleep(1)
    edges = [0, *sorted(cuts), 30_000]
    pieces = [source._sensors.read(a, b - a) for a, b in pairwise(edges)]
    np.testing.assert_allclose(np.hstack(pieces), source._sensors.read(0, 30_000), atol=1e-5)


def test_a_seed_repeats_and_channels_have_noise_of_their_own():
    first, again, other = (
        record(machine(["accelerometer"] * 5, seed=s)[1], 0.5) for s in (1, 1, 2)
    )
    np.testing.assert_array_equal(first, again)
    assert (first[0] - other[0]).std() > 0.15
    assert (first[0] - first[4]).std() > 0.15


@given(st.lists(st.tuples(st.floats(0, 2), st.floats(0, 30), st.floats(0.5, 50)), max_size=6))
def test_a_tracks_integral_is_the_area_under_it(moves):
    track, time_s = Timeline(5.0), 0.0
    for wait_s, target, rate in moves:
        time_s += wait_s
        track.steer(time_s, target, rate)
    times = np.linspace(0, time_s + 3, 20_001)
    area = np.trapezoid(track.values(times), times)
    assert track.integrals(times)[-1] == pytest.approx(area, abs=1e-3)


def test_mesh_harmonics_stand_out_and_sidebands_and_impacts_grow_with_damage():
    sidebands, peaks = [], []
    for severity in (0, 30, 60, 100):
        signal = record(machine(speed_rpm=900, faults=tooth(severity))[1], 2)[0]
        spectrum = amplitudes(signal)
        assert spectrum.argmax() in (2 * 450, 2 * 900)
        assert all(spectrum[2 * 450 * k] > 20 * np.median(spectrum) for k in (1, 2, 3))
        sidebands.append(sum(spectrum[2 * (450 + 15 * k)] for k in (-2, -1, 1, 2)) / spectrum[900])
        peaks.append(abs(signal).max() / signal.std())
    assert sidebands == sorted(sidebands) and sidebands[-1] > 10 * sidebands[0]
    assert peaks == sorted(peaks) and peaks[-1] > 2 * peaks[0]


@pytest.mark.parametrize(
    ("kind", "order"), [("outer", 3.5848), ("inner", 5.4152), ("ball", 4.7135)]
)
def test_bearing_faults_ring_at_the_6205s_orders_less_a_little_slip(kind, order):
    faults = [{"type": kind, "severity": 70}]
    signal = record(machine(["accelerometer"], speed_rpm=1200, faults=faults)[1], 2)[0]
    band = np.fft.irfft(np.fft.rfft(signal) * (np.fft.rfftfreq(len(signal), 1 / RATE) > 4000))
    spectrum = amplitudes(abs(hilbert(band)) ** 2)
    assert (100 + spectrum[100:260].argmax()) / 2 == pytest.approx(20 * order, rel=0.006)


def test_currents_and_tachometer_follow_the_motor_which_slips_under_load():
    plant, source = machine()
    plant.supply(0, 900, 1e5)
    plant.brake(100)
    record(source, 0.5)
    _, *phases, pulses, torque = record(source, 2)
    lines = np.fft.rfft(phases)[:, 60]  # 30 Hz, for a four-pole motor
    np.testing.assert_allclose(abs(lines) * np.sqrt(2) / (2 * RATE), 5.9, rtol=0.01)
    np.testing.assert_allclose(np.angle(lines[:2] / lines[1:], deg=True), 120, atol=0.5)
    edges = np.flatnonzero(np.diff((pulses > 2).astype(int)) > 0)
    assert 60 * RATE / np.diff(edges).mean() == pytest.approx(900 * 0.976, abs=0.1)
    assert torque.mean() == pytest.approx(4, abs=0.01)


def test_at_rest_only_the_sensors_noise_is_left():
    samples = record(machine(speed_rpm=0, faults=tooth(100))[1], 0.5)
    assert (samples.std(axis=1) > 0).all() and abs(samples).max() < 0.1


def test_damage_grows_with_running_time_only_even_over_a_week():
    week = 7 * 86_400
    plant, _ = machine(speed_rpm=0, faults=tooth(10, grows_to=90, after_s=100, over_s=week))
    plant.clock.sleep(week)
    plant.supply(plant.now(), 900, 900)
    plant.clock.sleep(100 + week / 2)
    plant.coast(plant.now())
    plant.clock.sleep(week)
    assert plant.motion(np.array([plant.now()])).damage["tooth"] == pytest.approx(0.5)


def test_one_window_tells_the_severity_at_any_operating_point():
    """A straight-line fit to 64 band levels, tested at a load that it has not seen."""
    rows = {0: [], 30: [], 60: []}
    for seed, (severity, rpm, load) in enumerate(
        (s, r, load) for s in (0, 10, 30, 50, 70, 100) for r in (480, 900) for load in rows
    ):
        keys = {"seed": seed, "speed_rpm": rpm, "load_percent": load, "faults": tooth(severity)}
        windows = record(machine(["accelerometer"], **keys)[1], 1.6).reshape(-1, 8192)
        power = (abs(np.fft.rfft(windows)[:, 1:]) ** 2).reshape(-1, 64, 64).sum(axis=2)
        rows[load] += [[*bands, 1, severity] for bands in np.log(power)]
    train, test = np.array(rows[0] + rows[60]), np.array(rows[30])
    weights = np.linalg.lstsq(train[:, :-1], train[:, -1])[0]
    assert abs(test[:, :-1] @ weights - test[:, -1]).mean() < 5


def test_nothing_folds_down_at_a_low_rate():
    signal = record(machine(["accelerometer"], rate=1600, speed_rpm=900)[1], 2)[0]
    spectrum = amplitudes(signal)
    assert spectrum[2 * 450] > 0.2 and np.delete(spectrum, range(898, 903)).max() < 0.04


def test_a_counter_runs_on_through_an_overrun():
    plant, source = machine(["voltage"], rate=1000, channel={"counter": True})
    np.testing.assert_array_equal(record(source, 0.2)[0] * COUNTER_PERIOD, np.arange(200))
    plant.clock.sleep(29.8)
    with pytest.raises(DeviceError, match="overran"):
        source.read()
    source.open()
    assert source.read()[0, 0] * COUNTER_PERIOD == 30_000


def test_injected_faults_reach_the_sensors():
    plant, source = machine()
    healthy = record(source, 0.5).std(axis=1)
    for fault in ("vibration", "overcurrent"):
        plant.inject(fault, 3)
    np.testing.assert_allclose((record(source, 0.5).std(axis=1) / healthy)[:2], 3, rtol=0.05)
    plant.inject("dead_sensor", "c0")
    plant.inject("clipping_sensor", "c1")
    samples = source.read()
    assert not samples[0].any() and np.median(abs(samples[1])) == 60 > abs(samples[2]).max()
    plant.inject("unplugged_sensor", "c2")
    assert source.read()[2].std() == pytest.approx(60e-5, rel=0.1)
    plant.inject("jam")
    plant.clock.sleep(1)
    assert plant.speed_rpm == 0
