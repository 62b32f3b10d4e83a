import numpy as np
import pytest

from daq_service.control.sensor_interlocks import MotorState, SensorInterlocks
from daq_service.settings.limits import Limits
from rigwatch_drivers.block import Channel, SourceInfo

RATE = 10_000
CHANNELS = (
    Channel("z", "accelerometer", "g", 50.0),
    Channel("u", "current", "A", 60.0),
    Channel("y", "accelerometer", "g", 50.0),
)
LIMITS = Limits(
    vibration_rms_g={"default": 2, "y": 40}, vibration_peak_g={"z": 20}, current_rms_a=5
)
RUNNING = MotorState(turning=True, current_a=3.0)


def block(z_g=1.0, u_a=3.0, y_g=1.0):
    noise = np.random.default_rng(0).normal(size=(3, RATE // 10))
    wave = np.sqrt(2) * np.sin(2 * np.pi * 30 * np.arange(RATE // 10) / RATE)
    rows = [z_g * noise[0], u_a * wave + 0.01 * noise[1], np.clip(y_g * noise[2], -50, 50)]
    return np.array(rows, dtype=np.float32)


def first_trip(blocks, duty=RUNNING, settle_s=0.0):
    watch = SensorInterlocks(
        SourceInfo("s", RATE, CHANNELS, settle_s=settle_s), LIMITS, guarding=True
    )
    causes = [watch.observe(samples, duty) for samples in blocks]
    return next(((count, cause) for count, cause in enumerate(causes, 1) if cause), None)


@pytest.mark.parametrize(
    ("samples", "blocks", "words"),
    [
        (block(z_g=2.2), 3, "vibration on z: 2.1"),
        (block(z_g=10), 1, "a peak of"),
        (block(u_a=5.5), 5, "current on u: 5.5 A"),
        (block(y_g=0), 10, "sensor fault on y: flat"),
        (block(y_g=0.0005), 10, "sensor fault on y: no signal"),
        (block(y_g=30), 10, "sensor fault on y: clipping"),
        (block(u_a=0), 10, "sensor fault on u: dead"),
        (block(z_g=np.nan), 10, "sensor fault on z"),
    ],
)
def test_each_fault_trips_after_its_persistence(samples, blocks, words):
    count, cause = first_trip([samples] * 20)
    assert count == blocks and words in cause


def test_a_healthy_rig_and_a_short_knock_do_not_trip():
    assert first_trip([block(y_g=5)] * 20 + [block(z_g=3)] * 2 + [block()] * 20) is None


def test_a_fault_that_comes_and_goes_adds_up():
    assert first_trip([block(z_g=3), block()] * 10) is not None


def test_ramps_and_standstill_are_allowed_for():
    assert first_trip([block(u_a=7)] * 20, MotorState(ramping=True)) is None
    assert first_trip([block(u_a=8)] * 20, MotorState(ramping=True)) is not None
    assert first_trip([block(0.001, 0, 0.001)] * 20, MotorState()) is None


def test_settling_sensors_are_not_judged():
    assert first_trip([block(z_g=10)] * 20, settle_s=0.95)[0] == 11


def test_limits_must_cover_a_real_rig_and_name_its_channels():
    kinds = {"z": "accelerometer", "u": "current"}
    with pytest.raises(ValueError, match="current_rms_a sets no limit for u"):
        Limits(vibration_rms_g=5).check_channels(kinds, required=True)
    with pytest.raises(ValueError, match="names zz, which is no accelerometer"):
        Limits(vibration_rms_g={"zz": 5}).check_channels(kinds, required=False)
