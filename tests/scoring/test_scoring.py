"""Slicing and gating, with the starter model on the simulated machine."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from daq_service.recording.run import trim
from daq_service.scoring.jobs import Job, score_job
from daq_service.scoring.slicing import Slicer
from daq_service.scoring.tasks import MonitorSpec, Task, builtin_tasks, bundle_tasks
from daq_service.settings.bundles import load_bundle
from rigwatch_drivers.block import Block, Channel, Conditions, SourceInfo

INFO = SourceInfo("s", 51_200, (Channel("z", "accelerometer", "g", 50.0),), simulated=True)
NOISE = np.random.default_rng(0).normal(size=(1, 51_200)).astype(np.float32)
STEADY = Conditions(speed_rpm=900, load_percent=30)


def score(task, length, samples, conditions):
    slicer = Slicer(task, length, length)
    slicer.feed(Block("s", 0, 0, 0, 0, conditions, samples[:, :length]))
    batch = slicer.take()
    (result,) = score_job(Job.of(batch, 0, 1), batch.samples)
    return result


@pytest.mark.parametrize(
    ("samples", "conditions", "status"),
    [
        (NOISE, STEADY, "unfamiliar"),
        (NOISE, Conditions(speed_rpm=0, stopped=True), "stopped"),
        (NOISE, Conditions(speed_rpm=700, settling=True), "settling"),
        (NOISE * 0, STEADY, "sensor_fault"),
        (NOISE * 1e-5, STEADY, "sensor_fault"),
        (np.clip(NOISE * 40, -50, 50), STEADY, "sensor_fault"),
        (NOISE * np.nan, STEADY, "sensor_fault"),
    ],
    ids=["noise", "stopped", "ramp", "flat", "unplugged", "clipped", "nan"],
)
def test_a_doubtful_window_gets_a_status_and_no_severity(samples, conditions, status):
    (task,) = bundle_tasks(load_bundle("starter:gear-severity"), INFO, ["z"])
    result = score(task, 8192, samples, conditions)
    assert (result.status, result.label, result.severity) == (status, None, None)


def test_indicators_are_kept_whatever_the_status():
    (task,) = builtin_tasks(INFO, None, None)
    result = score(task, 51_200, NOISE, Conditions(speed_rpm=700, settling=True))
    assert result.status == "settling"
    assert result.indicators["rms_g"] == pytest.approx(1, rel=0.02)


def test_a_monitor_that_cannot_be_built_gives_error_rows():
    monitor_spec = MonitorSpec("bundle", "gone@0", 51_200, INFO.channels, bundle="no/such/folder")
    result = score(Task("s", monitor_spec, ((0,),), ("z",)), 8192, NOISE, STEADY)
    assert (result.status, "no such folder" in result.detail) == ("error", True)


@given(
    st.lists(st.tuples(st.integers(1, 30), st.integers(0, 3), st.booleans()), min_size=1),
    st.integers(1, 40),
    st.integers(1, 40),
    st.integers(0, 200),
)
def test_reading_back_in_two_parts_gives_the_live_windows(pieces, length, hop, border):
    task = Task("s", MonitorSpec("indicators", "i@0", 1000, INFO.channels), ((0,),), ("z",))
    blocks, first = [], 0
    for count, speed, recorded in pieces:
        conditions = Conditions(speed_rpm=100.0 * speed, step=speed, recorded=recorded)
        samples = np.arange(first, first + count, dtype=np.float32)[None]
        blocks.append(Block("s", 0, first, 0, first * 10**6, conditions, samples))
        first += count

    def cut(low, high):
        slicer, end = Slicer(task, length, hop, low, high), high + length - 1
        for block in blocks:
            if block.end_sample > low and block.first_sample < end:
                slicer.feed(trim(block, low, end, 1000))
        batch = slicer.take(high)
        assert (batch.first_sample, batch.end_sample) == (low, high)
        assert batch.samples[:, 0, 0].tolist() == [c.first_sample for c in batch.contexts]
        return batch.contexts

    whole = cut(0, 10**6)
    assert len(whole) == len(range(0, first - length + 1, hop))
    assert cut(0, border) + cut(border, 10**6) == whole
