"""Results and runs made up for the tests of the database, the alarms and the report."""

import numpy as np
from sqlalchemy import text

from daq_service.recording.records import Event, Gap, RunEnd, RunHeader, StepLog
from daq_service.recording.run import open_run
from daq_service.recording.writer import RunWriter
from daq_service.scoring.results import Row
from rigwatch_drivers.block import Block, Channel, Conditions, SourceInfo
from rigwatch_models.monitor import Finding, Line, Result

SECOND = 10**9
START_NS = 1_800_000_000 * SECOND  # 2027-01-15 08:00:00 UTC
RATE_HZ = 2000
OUTER = Finding("outer", "input bearing", 2.5, (Line("BPFO", 3.58, 53.7, 21.0),))


def row(
    at_s,
    *,
    run_id="run",
    channel="z",
    model="gear@abc",
    kind="bundle",
    speed_rpm=900.0,
    load_percent=30.0,
    step=None,
    specimen=None,
    **result,
):
    return Row(
        run_id,
        channel,
        model,
        round(at_s * RATE_HZ),
        kind,
        START_NS + round(at_s * SECOND),
        speed_rpm,
        load_percent,
        step,
        step and 1,
        specimen,
        Result(**result),
    )


def indicators(at_s, rms_g, **rest):
    values = {"rms_g": rms_g, "kurtosis": 3.0}
    return row(at_s, model="indicators@1", kind="indicators", indicators=values, **rest)


def diagnosis(at_s, *findings, **rest):
    return row(at_s, model="diagnostics@1", kind="diagnostics", findings=findings, **rest)


def ask(store, sql):
    with store.link.reading() as connection:
        return [dict(found) for found in connection.execute(text(sql)).mappings()]


def record_run(runs_dir, points=((480, 0), (900, 30)), **header):
    """A run with a 10 s step at each (speed, load), a 120 Hz tone on `z`, and a gap after them."""
    given = {"specimen": "P1", "label": "healthy", "schedule": {"name": "matrix"}} | header
    writer = RunWriter(runs_dir, RunHeader("run", "schedule", "bench", START_NS, **given))
    writer.write(SourceInfo("chassis", RATE_HZ, (Channel("z", "accelerometer", "g", 50.0),)))
    writer.write(Event(START_NS, "start", "by the operator"))
    noise = np.random.default_rng(0)
    for index, (speed_rpm, load_percent) in enumerate(points):
        begun = START_NS + 10 * index * SECOND
        log = (begun, index + 1, 1, speed_rpm, load_percent)
        conditions = Conditions(speed_rpm, load_percent, step=index + 1, repeat=1, recorded=True)
        writer.write(StepLog(*log))
        for second in range(10 * index, 10 * index + 10):
            tone = np.sin(2 * np.pi * 120 * np.arange(RATE_HZ) / RATE_HZ)
            samples = (tone + 0.1 * noise.standard_normal(RATE_HZ)).astype(np.float32)[None]
            time_ns = START_NS + second * SECOND
            writer.write(
                Block("chassis", second, second * RATE_HZ, 0, time_ns, conditions, samples)
            )
        writer.write(StepLog(*log, end_ns=begun + 10 * SECOND, completed=True))
    end_s = 10 * len(points)
    end_ns = START_NS + end_s * SECOND
    writer.write(Gap(end_ns, "chassis", end_s * RATE_HZ, (end_s + 1) * RATE_HZ, "overrun"))
    writer.close(RunEnd(end_ns + SECOND, "completed"))
    return open_run(runs_dir / "run")
