"""The signals are closed-form, in volts, and do not come from the simulator."""

import numpy as np
import pytest

from daq_service.control.sensor_interlocks import MotorState, SensorInterlocks
from daq_service.settings.limits import Limits
from rigwatch_drivers.block import Channel, SourceInfo

RATE = 25_600
CONVERTER_V = 50e-6


def causes(steps, sensor_v=0.0, offset_v=0.0, decay_s=0.32, rate=RATE, signal_g=None):
    """The cause after each block of 12 s at rest. `steps` are (when, volts), at 100 mV/g."""
    time_s = np.arange(12 * rate) / rate
    volts = np.random.default_rng(0).normal(offset_v, np.hypot(CONVERTER_V, sensor_v), len(time_s))
    for at_s, step_v in steps:
        volts += (time_s >= at_s) * step_v * np.exp(-np.abs(time_s - at_s) / decay_s)
    if signal_g is not None:
        volts += 0.1 * np.resize(signal_g, len(volts))
    info = SourceInfo("s", rate, (Channel("z", "accelerometer", "g", 50.0),), settle_s=5.0)
    watch = SensorInterlocks(info, Limits(), guarding=True)
    blocks = (10 * np.clip(volts, -5, 5)).astype(np.float32).reshape(120, 1, -1)
    return [watch.observe(block, MotorState()) for block in blocks]


@pytest.mark.parametrize("sensor_v", [0, 15e-6, 100e-6, 200e-6, 2e-3])
@pytest.mark.parametrize("steps", [[], [(0, 8)], [(0, 12)], [(0.03, 12)], [(0.25, 14)]])
def test_a_sound_sensor_is_accepted_however_quiet(steps, sensor_v):
    assert not any(causes(steps, sensor_v))


def test_a_stopped_machine_s_real_recording_is_accepted(datasets):
    for signal_g in np.loadtxt(max((datasets / "ims_test2").glob("2004*"))).T:
        assert not any(causes([(0, 11)], rate=20_480, signal_g=signal_g))


@pytest.mark.parametrize("decay_s", [0.2, 0.32, 0.6])
@pytest.mark.parametrize("offset_v", [-0.005, 0.005])
@pytest.mark.parametrize(("steps", "from_block"), [([(0, 19)], 15), ([(0, 12), (6.03, 7)], 62)])
def test_an_open_input_is_known_at_rest(steps, from_block, offset_v, decay_s):
    found = causes(steps, offset_v=offset_v, decay_s=decay_s)[from_block:]
    assert all("z: the input is open" in cause for cause in found)


def test_plugging_the_sensor_in_ends_it():
    found = causes([(0, 21), (7, -12)])
    assert "open" in found[69] and not any(found[90:])
