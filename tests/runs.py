"""Small runs whose every sample says where it belongs."""

import numpy as np

from daq_service.recording.records import DriveLog, Event, Gap, RunEnd, RunHeader, StepLog
from daq_service.recording.writer import RunWriter
from daq_service.settings.storage import Storage
from rigwatch_drivers.block import Block, Channel, Conditions, SourceInfo
from rigwatch_drivers.protocols import DriveReading

T0 = 1_700_000_000 * 10**9
TICK_NS = 10**8
FAST = SourceInfo(
    "fast", 5120 / 3, (Channel("z", "accelerometer", "g", 50.0), Channel("i u", "current", "A"))
)
SLOW = SourceInfo("slow", 100.0, (Channel("tach", "tachometer", "V", pulses_per_rev=2),))
LENGTHS = {"fast": 171, "slow": 10}
READING = DriveReading(0x0F07, 890.0, True, True, False, current_a=float("nan"))


def signal(info, first, end):
    index = np.arange(first, end)
    return np.array([index / 7 + 1000 * row for row in range(len(info.channels))], np.float32)


def block(info, number, stretch=0, **conditions):
    length = LENGTHS[info.name]
    first = number * length
    time_ns = T0 + round(first * 1e9 / info.sample_rate_hz)
    samples = signal(info, first, first + length)
    where = (first, stretch * length, time_ns)
    return Block(info.name, number, *where, Conditions(**conditions), samples)


def begin(runs_dir, name="run", kind="schedule", sources=(FAST,), **storage):
    header = RunHeader(name, kind, "bench", T0, {"name": "bench"}, specimen="P1", label="healthy")
    writer = RunWriter(runs_dir, header, Storage(**storage))
    for info in sources:
        writer.write(info)
    return writer


def finish(writer):
    writer.close(RunEnd(T0 + 100 * TICK_NS, "completed"))
    return writer.path


def plain_run(runs_dir, blocks=30, **options):
    writer = begin(runs_dir, **options)
    for number in range(blocks):
        writer.write(block(FAST, number))
    return finish(writer)


def full_run(runs_dir, name="run"):
    """Two sources; steps 1 and 2 in blocks 5-14 and 20-29; `fast` lacks blocks 33 and 34."""
    writer = begin(runs_dir, name, sources=(FAST, SLOW), segment_mb=0.03)
    writer.write(Event(T0, "start", "schedule demo"))
    for number in range(40):
        now_ns = T0 + number * TICK_NS
        step = 1 if 5 <= number < 15 else 2 if 20 <= number < 30 else None
        if number in (5, 20):
            writer.write(StepLog(now_ns, step, 1, 300.0 * step, 30.0))
        if number in (15, 30):
            done = number // 15
            began_ns = now_ns - 10 * TICK_NS
            writer.write(
                StepLog(began_ns, done, 1, 300.0 * done, 30.0, end_ns=now_ns, completed=True)
            )
        conditions = {"speed_rpm": 295.0 * (step or 0.5), "load_percent": 30.0}
        conditions |= {"step": step, "repeat": 1, "recorded": True} if step else {}
        if number == 35:
            writer.write(Gap(now_ns, "fast", 33 * 171, 35 * 171, "overrun"))
        if number not in (33, 34):
            writer.write(block(FAST, number, 35 if number >= 35 else 0, **conditions))
        writer.write(block(SLOW, number, **conditions))
        writer.write(DriveLog(now_ns, 900.0, 30.0, READING))
    return finish(writer)


def assert_accounted(run, info, end):
    """Each sample up to `end` is read once and is right, or lies in exactly one gap."""
    covered = np.zeros(end, int)
    for each in run.blocks(info.name):
        assert np.array_equal(each.samples, signal(info, each.first_sample, each.end_sample))
        covered[each.first_sample : each.end_sample] += 1
    for gap in run.verify().gaps:
        if gap.source == info.name:
            covered[gap.first_sample : gap.end_sample] += 1
    assert (covered == 1).all()
