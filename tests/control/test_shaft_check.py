import math
from collections import deque
from dataclasses import replace

import numpy as np
import pytest

from daq_service.control.shaft_check import ShaftCheck
from daq_service.settings.limits import Limits
from rigwatch_drivers.protocols import DriveReading
from rigwatch_models.signal.tachometer import Tachometer

PASS_S = 0.05
READY = DriveReading(0x0607, 0.0, enabled=True, bus_control=True, tripped=False)


class Watched:
    def __init__(self, maybe_turning=False):
        self.shaft = ShaftCheck(Limits(), 1500, maybe_turning=maybe_turning)
        self.now_s = 0.0

    def see(self, commanded_rpm, speed_rpm, tachometer_rpm=None, **status):
        self.now_s += PASS_S
        reading = None if speed_rpm is None else replace(READY, speed_rpm=speed_rpm, **status)
        self.shaft.update(self.now_s, commanded_rpm, reading, tachometer_rpm)

    def seconds_until(self, attribute, *seen, **status):
        for count in range(1, 1200):
            self.see(*seen, **status)
            if getattr(self.shaft, attribute):
                return count * PASS_S
        return math.inf


@pytest.fixture
def at_900():
    watched = Watched()
    assert watched.seconds_until("fault", 900, 880) == math.inf
    return watched


@pytest.mark.parametrize(
    "command",
    [
        lambda t: 1500 * (t // 8 % 2),
        lambda t: 900 if t % 1 < 0.5 else 100,
        lambda t: 750 + 700 * math.sin(t),
    ],
)
def test_ramps_and_slip_are_no_fault(command):
    watched, field_rpm = Watched(), 0.0
    for _ in range(1200):
        wanted = command(watched.now_s)
        field_rpm += min(max(wanted - field_rpm, -300 * PASS_S), 300 * PASS_S)
        watched.see(wanted, field_rpm, 0.94 * field_rpm)
        assert watched.shaft.fault is watched.shaft.runs_on is None


@pytest.mark.parametrize("period_s", [2, 5, 8, 20])
def test_late_readings_and_one_pulse_a_turn_are_no_fault_on_a_profile(period_s):
    watched, tachometer, turns, speed_rpm = Watched(), Tachometer(2000, 1), 0.0, 0.0
    watched.shaft.ramp_up_rpm_per_s = watched.shaft.ramp_down_rpm_per_s = 900
    on_their_way = deque([(0.0, 0.0)] * 5)
    for _ in range(800):
        wanted = max(1000 - 2200 * abs(watched.now_s / period_s % 1 - 0.5), 0)
        speed_rpm += min(max(wanted - speed_rpm, -900 * PASS_S), 900 * PASS_S)
        angles = turns + np.arange(1, 101) * speed_rpm / 60 / 2000
        turns = angles[-1]
        on_their_way.append((speed_rpm, tachometer.feed(np.float32(angles % 1 < 0.5)) or 0.0))
        watched.see(wanted, *on_their_way.popleft())
        assert watched.shaft.fault is watched.shaft.runs_on is None


@pytest.mark.parametrize(
    ("seen", "after_s", "words"),
    [
        ((900, 700), 2.0, "not following the command: the drive"),
        ((900, -900), 2.0, "not following"),
        ((900, 900, 0.0), 2.0, "not following the command: the tachometer"),
        ((900, 900, 1600), 0.2, "overspeed: the tachometer"),
    ],
)
def test_a_wrong_speed_trips_after_its_persistence(at_900, seen, after_s, words):
    assert at_900.seconds_until("fault", *seen) == pytest.approx(after_s)
    assert words in at_900.shaft.fault


def test_one_late_pass_is_not_a_lasting_fault(at_900):
    at_900.now_s += 10
    at_900.see(900, 0)
    assert at_900.shaft.fault is None


def test_a_shaft_that_ignores_the_stop_is_noticed(at_900):
    assert at_900.seconds_until("runs_on", 0, 900) == pytest.approx(900 / 150 + 3, abs=0.11)


def test_a_motor_run_by_hand_is_left_alone_but_one_that_starts_itself_is_not():
    assert Watched().seconds_until("runs_on", 0, 600, bus_control=False) == math.inf
    assert Watched().seconds_until("runs_on", 0, 600) < 10


@pytest.mark.parametrize("status", [{"enabled": False}, {"tripped": True}])
def test_zero_from_a_drive_that_has_let_go_is_not_yet_standstill(at_900, status):
    at_900.see(0, 0, **status)
    assert at_900.shaft.speed_rpm is None
    assert at_900.seconds_until("at_rest", 0, 0, 0.0, **status) == pytest.approx(10, abs=0.11)


def test_a_drive_that_comes_back_from_a_power_cut_proves_no_standstill_either(at_900):
    at_900.see(0, None)
    assert at_900.seconds_until("at_rest", 0, 0) == pytest.approx(10, abs=0.11)


def test_a_drive_that_ramped_down_on_its_timeout_is_at_rest(at_900):
    at_900.see(0, None)
    assert not at_900.shaft.at_rest
    at_900.see(0, 0, enabled=False, tripped=True, timed_out=True)
    assert at_900.shaft.at_rest


def test_an_open_guard_at_rest_leaves_the_shaft_at_rest():
    assert Watched().seconds_until("at_rest", 0, 0, enabled=False) == PASS_S
    assert Watched(maybe_turning=True).seconds_until("at_rest", 0, 0, enabled=False) > 10


def test_the_end_of_a_ramp_is_not_yet_standstill(at_900):
    for speed_rpm in (400, 20, 5, 4, 4, 1):
        at_900.see(0, speed_rpm)
        assert at_900.shaft.seen_turning and not at_900.shaft.at_rest
    at_900.see(0, 0)
    assert at_900.shaft.at_rest


def test_a_reading_with_a_small_offset_still_comes_to_rest(at_900):
    assert 0.5 < at_900.seconds_until("at_rest", 0, 3) < 1
    assert at_900.seconds_until("runs_on", 0, 3) == math.inf
