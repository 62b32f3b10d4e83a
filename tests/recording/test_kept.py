"""What lies around a trip or an alarm stays, whatever the wall clock says."""

from dataclasses import replace

import pytest

from daq_service import open_run
from daq_service.recording.annotations import Kept
from daq_service.recording.records import Event, StepLog
from daq_service.recording.retention import Retention
from daq_service.settings.storage import Storage
from tests.runs import FAST, T0, TICK_NS, begin, block, finish, plain_run

AROUND = Storage(around_alarm_s=1)
HOUR_NS = 3600 * 10**9


def numbers(path):
    return {each.number for each in open_run(path).blocks()}


@pytest.mark.parametrize("step_ns", [-HOUR_NS, 60 * 10**9])
def test_a_trip_is_kept_with_no_mark_and_a_wrong_stamp(tmp_path, step_ns):
    writer = begin(tmp_path, segment_mb=0.005)
    for number in range(100):
        writer.write(block(FAST, number, keep=False))
        if number == 50:
            writer.write(Event(T0 + number * TICK_NS + step_ns, "trip", "13.7 g"))
    path = finish(writer)
    Retention(tmp_path, lambda *_: True).tidy(AROUND)
    assert set(range(41, 61)) <= numbers(path) <= set(range(30, 70))


def test_a_mark_that_was_never_written_reaches_into_a_run_on_another_clock(tmp_path):
    retention = Retention(tmp_path, lambda *_: True)
    plain_run(tmp_path, 10, name="alarmed")
    retention.tidy(AROUND)
    writer = begin(tmp_path, "next", segment_mb=0.005)
    for number in range(40):
        read = block(FAST, number, keep=False)
        writer.write(replace(read, time_ns=read.time_ns + HOUR_NS))
    path = finish(writer)
    retention.marks.append(("alarmed", Kept(T0, T0 + 20 * TICK_NS, "wear", "fast", 0, 20 * 171)))
    retention.tidy(AROUND)
    assert set(range(10)) <= numbers(path) <= set(range(15))


def test_the_buffer_gives_way_to_the_reserve(tmp_path):
    path = plain_run(tmp_path, kind="buffer")
    retention = Retention(tmp_path, lambda *_: True)
    assert retention.tidy(Storage(reserve_gb=0)) == set()
    assert retention.tidy(Storage(reserve_gb=1e9)) == {path}
    assert not numbers(path)


def test_attempts_at_a_step_keep_their_samples_after_a_clock_step(tmp_path):
    writer = begin(tmp_path)
    for first in (0, 20):
        log = StepLog(T0 + HOUR_NS + first * TICK_NS, 1, 1, 600.0, None)
        writer.write(log)
        for number in range(first, first + 20):
            writer.write(block(FAST, number, step=1, repeat=1, recorded=number < first + 10))
        writer.write(replace(log, end_ns=log.time_ns + 10 * TICK_NS, completed=first > 0))
    ranges = open_run(finish(writer)).step_samples("fast")
    found = {step.completed: where for step, where in ranges.items()}
    assert found == {False: (0, 10 * 171), True: (20 * 171, 30 * 171)}
