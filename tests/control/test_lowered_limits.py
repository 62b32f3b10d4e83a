"""New limits under a test that is already running."""

from dataclasses import replace

import pytest

from daq_service.control.messages import SetPoint
from daq_service.control.shaft_check import ShaftCheck
from daq_service.control.source_health import SourceHealth
from daq_service.settings.limits import Limits
from rigwatch_drivers.block import Channel, SourceInfo
from rigwatch_drivers.errors import DeviceSetupError
from rigwatch_drivers.protocols import DriveReading
from tests.control.sequenced_rig import BOUNDS, SequencedRig

SLOWER = replace(BOUNDS, limits=Limits(max_speed_rpm=700), max_speed_rpm=700.0)


def point(speed_rpm):
    return {"speed_rpm": speed_rpm, "record_s": 5}


def test_a_later_step_beyond_the_limit_is_never_commanded_and_keeps_its_place():
    rig = SequencedRig()
    rig.start(point(600), point(900))
    rig.until(lambda: rig.speed_rpm == 600)
    assert "steps[1]: speed_rpm 900" in rig.sequencer.use_bounds(SLOWER, rig.now)
    while rig.state != "idle":
        rig.tick()
        assert rig.sequencer.speed_rpm <= 600
    assert rig.sequencer.outcome == "failed" and [s.completed for s in rig.ended_steps] == [True]
    assert not rig.command("resume").accepted
    assert rig.sequencer.use_bounds(BOUNDS, rig.now) is None
    assert rig.command("resume").accepted
    rig.until(lambda: rig.speed_rpm == 900)


def test_a_step_that_is_over_does_not_end_the_test():
    rig = SequencedRig()
    rig.start(point(900), point(600))
    rig.until(lambda: rig.sequencer.speed_rpm == 600)
    rig.sequencer.use_bounds(SLOWER, rig.now)
    rig.until("idle")
    assert rig.sequencer.outcome == "completed"


@pytest.mark.parametrize("step", [point(900), {"ramp": {"speed_rpm": [600, 900]}, "record_s": 9}])
def test_the_running_step_trips(step):
    rig = SequencedRig()
    rig.start(step)
    rig.until(lambda: rig.speed_rpm >= 600)
    assert "has tripped" in rig.sequencer.use_bounds(SLOWER, rig.now)
    assert (rig.state, rig.sequencer.speed_rpm) == ("tripped", 0)


def test_paused_manual_operation_does_not_resume_beyond_the_limit():
    rig = SequencedRig()
    rig.command(SetPoint(900))
    rig.until(lambda: rig.speed_rpm == 900)
    rig.command("pause")
    rig.until("paused")
    assert "cannot go on" in rig.sequencer.use_bounds(SLOWER, rig.now)
    refused_until_the_limit_is_raised(rig, "paused")


@pytest.mark.parametrize("state", ["paused", "prompt"])
def test_a_schedule_does_not_resume_beyond_the_limit(state):
    rig = SequencedRig()
    rig.start(*([{"prompt": "Fit P1."}] if state == "prompt" else []), point(900))
    if state == "paused":
        rig.until(lambda: rig.speed_rpm == 900)
        rig.command("pause")
    rig.until(state)
    rig.sequencer.use_bounds(SLOWER, rig.now)
    refused_until_the_limit_is_raised(rig, state)


def refused_until_the_limit_is_raised(rig, state):
    reply = rig.command("resume")
    assert not reply.accepted and "speed_rpm 900 is beyond" in reply.text
    rig.tick()
    assert (rig.state, rig.sequencer.speed_rpm) == (state, 0)
    rig.sequencer.use_bounds(BOUNDS, rig.now)
    assert rig.command("resume").accepted
    rig.until(lambda: rig.speed_rpm == 900)


def test_overspeed_follows_the_new_top_speed():
    shaft = ShaftCheck(Limits(), 1500, maybe_turning=False)
    shaft.use_limits(Limits(), 700)
    for tenth in range(5):
        shaft.update(tenth / 10, 690, DriveReading(0, 745, True, True, False))
    assert "over the limit of 735 rpm" in shaft.fault


def test_a_device_whose_true_range_is_under_a_limit_is_refused():
    health = SourceHealth(["s"], Limits(vibration_rms_g=70), guarding=True)
    with pytest.raises(DeviceSetupError, match="z ends at 50 g"):
        health.opened(SourceInfo("s", 1000, (Channel("z", "accelerometer", "g", 50.0),), False))
