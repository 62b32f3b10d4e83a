import numpy as np
import pytest

from daq_service.recording.shaft_motion import ShaftObserver
from rigwatch_drivers.block import Channel, Conditions, SourceInfo

RATE = 10_000
NOISE = np.random.default_rng(0).normal(size=(1, RATE)).astype(np.float32)
ACCELEROMETER = Channel("z", "accelerometer", "g")


def test_a_drive_that_has_not_answered_leaves_nothing_settled():
    watch = ShaftObserver(SourceInfo("s", RATE, (ACCELEROMETER,)))
    assert watch.complete(Conditions(), NOISE, driven=True).settling
    assert not watch.complete(Conditions(speed_rpm=900), NOISE, driven=True).settling


def test_a_stated_speed_does_not_hide_a_stopped_machine():
    watch, stated = (
        ShaftObserver(SourceInfo("s", RATE, (ACCELEROMETER,))),
        Conditions(speed_rpm=2000),
    )
    seen = [watch.complete(stated, NOISE * level, driven=False).stopped for level in (1, 1, 0.01)]
    assert seen == [False, False, True]


def test_the_tachometer_outranks_the_drive_unless_it_is_silent():
    info = SourceInfo("s", RATE, (Channel("t", "tachometer", "V", pulses_per_rev=2),))
    watch, drive = ShaftObserver(info), Conditions(speed_rpm=900)
    pulses = np.float32([5 * (np.arange(RATE) % 400 < 40)])
    assert watch.complete(drive, pulses, driven=True).speed_rpm == pytest.approx(750)
    assert watch.complete(drive, np.zeros((1, 3 * RATE), np.float32), driven=True) == drive
