import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rigwatch_drivers.block import Channel
from rigwatch_models.signal.sensor_checks import (
    BIAS,
    CLIPPING,
    FLAT,
    NOT_FINITE,
    SILENT,
    sensor_faults,
)
from rigwatch_models.signal.standstill import StandstillDetector
from rigwatch_models.signal.tachometer import Tachometer
from tests.models.diagnostics.signals import ACCELEROMETER, RATE, strikes, turns_at

IEPE = Channel("a", "accelerometer", "g", 50.0)
HALL = Channel("u", "current", "A", 60.0)
TIME = np.arange(RATE) / RATE


def noise(size=0.1, shape=RATE):
    return (size * np.random.default_rng(1).standard_normal(shape)).astype(np.float32)


def fault(signal, sensor=ACCELEROMETER):
    return sensor_faults(np.asarray(signal, np.float32), sensor, RATE).item()


@pytest.mark.parametrize(
    ("signal", "sensor", "cause"),
    [
        (np.zeros(RATE), IEPE, FLAT),
        (np.full(2560, 0.3), ACCELEROMETER, FLAT),
        (noise() * (TIME < 0.6), IEPE, FLAT),
        (noise(30).clip(-50, 50), IEPE, CLIPPING),
        (np.full(RATE, 60), HALL, CLIPPING),
        (noise(1).clip(-2, 2), ACCELEROMETER, CLIPPING),
        (noise(1).clip(None, 2).round(2), IEPE, CLIPPING),
        (noise() + 3 * (TIME > 0.4) * np.exp((0.4 - TIME) / 0.3), ACCELEROMETER, BIAS),
        (noise() - 2 * (TIME > 0.7), ACCELEROMETER, BIAS),
        (noise() + 20 * np.exp(-TIME / 0.3), IEPE, BIAS),
        (np.where(TIME == 0.5, np.nan, noise()), IEPE, NOT_FINITE),
        (np.where(TIME == 0.5, np.inf, noise()), HALL, NOT_FINITE),
    ],
)
def test_a_faulty_sensor_is_named(signal, sensor, cause):
    assert fault(signal, sensor) == cause


@pytest.mark.parametrize(
    ("signal", "sensor"),
    [
        (noise(0.3).round(), IEPE),
        (noise(0.16).round(), IEPE),
        (noise() + 1, Channel("m", "accelerometer", "g", 2.0)),
        (np.where(np.arange(RATE) % 9000 == 0, 50, noise()), IEPE),
        (noise(0.01) + 20 * strikes(turns_at(8, 8, 1), 1, np.random.default_rng(0)), IEPE),
        (np.zeros(RATE), HALL),
        (noise(0.012), HALL),
        (5.0 * (TIME * 15 % 1 < 0.5), Channel("t", "tachometer", "V", 5.0, 1)),
        (np.zeros(RATE), Channel("t", "tachometer", "V", 5.0, 1)),
        (np.full(RATE, 2.5), Channel("v", "voltage", "V", 10.0)),
    ],
)
def test_a_sound_sensor_is_left_alone(signal, sensor):
    assert fault(signal, sensor) is None


@given(
    st.floats(2, 5000),
    st.floats(0, 6.3),
    st.sampled_from([2560, 8192, RATE]),
    st.sampled_from([3, 20, 127, 2**23]),
)
def test_no_tone_is_a_fault_however_coarsely_it_is_quantised(hz, phase, count, levels):
    tone = np.sin(2 * np.pi * hz * TIME[:count] + phase) + noise(0.3 / levels, count)
    assert fault(np.round(levels * tone) / levels, IEPE) is None


def test_an_open_input_is_a_fault_only_while_the_shaft_turns():
    batch = np.stack([noise(0.0005), noise(0.0005), noise(0.002)])
    turning = np.array([True, False, True])
    assert sensor_faults(batch, IEPE, RATE, turning).tolist() == [SILENT, None, None]
    assert not sensor_faults(batch, ACCELEROMETER, RATE, True).any()


def test_each_signal_of_a_batch_gets_its_own_verdict():
    batch = noise(shape=(2, 3, 4096))
    batch[1, 2] = 0
    assert sensor_faults(batch, IEPE, RATE).tolist() == [[None] * 3, [None, None, FLAT]]
    assert sensor_faults(batch[:0], IEPE, RATE).shape == (0, 3)


@pytest.mark.parametrize("unit", [1e-6, 1.0, 1e4])
def test_a_stop_is_told_from_the_runs_own_level(unit):
    watch = StandstillDetector()
    block = noise(unit, (2, 256))
    levels = [1] * 50 + [100] * 3 + [1, 0.2] + [0.01] * 700 + [1]
    stopped = [watch.stopped(np.float32(level) * block) for level in levels]
    assert stopped == [level == 0.01 for level in levels]
    assert not watch.stopped(block * np.float32([[1], [0.001]]))


@given(st.floats(240, 3000), st.sampled_from([1, 2, 60]), st.sampled_from([0.05, 0.5]))
def test_a_tachometer_gives_the_speed_across_blocks(rpm, pulses, duty):
    turns = turns_at(rpm / 60, rpm / 60, 1.5)
    duty = max(duty, 3 * rpm / 60 * pulses / RATE)
    signal = 5 * (turns * pulses % 1 < duty) + noise(0.02, len(turns))
    tachometer = Tachometer(RATE, pulses)
    speeds = [tachometer.feed(block) for block in signal.astype(np.float32).reshape(15, -1)]
    assert speeds[8:] == pytest.approx([rpm] * 7, rel=0.005)


def test_hum_on_a_resting_tachometer_is_no_speed():
    hum = noise(0.01, 2560) + np.float32(0.03 * np.sin(2 * np.pi * 50 * TIME[:2560]))
    tachometer = Tachometer(RATE, 1)
    speeds = [tachometer.feed(hum) for _ in range(25)]
    assert (speeds[0], speeds[-1], any(speeds)) == (None, 0.0, False)
