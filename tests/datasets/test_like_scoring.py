"""Training takes exactly the windows that scoring shows to a model, with the same speeds."""

from collections import Counter

import numpy as np
import pytest

from daq_service.datasets.loading import load_examples
from daq_service.datasets.request import DatasetRequest
from daq_service.formats.readers.reading import open_recording
from daq_service.recording.records import Gap, StepLog
from daq_service.scoring.batch import score_recording
from daq_service.scoring.tasks import bundle_tasks
from daq_service.settings.bundles import load_bundle
from rigwatch_drivers.block import Block, Channel, Conditions, SourceInfo
from tests.harness import rigwatch
from tests.runs import T0, TICK_NS, begin, finish

RATE, BLOCK, BLOCKS, WINDOW = 51_200, 5120, 20, 8192
SENSORS = Channel("z", "accelerometer", "g", 50.0), Channel("tach", "tachometer", "V", 10.0, 8)
INFO = SourceInfo("s", RATE, SENSORS, simulated=True)
ODD = range(8, 13)  # the blocks in which each case differs from steady running
REASONS = {"stopped": "a stopped machine", "settling": "a speed or load that had not settled"}


def record(runs_dir, case):
    """One step at a stated 900 rpm. The tachometer's pulses rise from 600 to 720 rpm."""
    time_s = np.arange(BLOCKS * BLOCK) / RATE
    pulses = 5.0 * (8 * (10 * time_s + time_s**2 / 2) % 1 < 0.5)
    signals = np.array([np.random.default_rng(0).normal(size=len(time_s)), pulses], np.float32)
    writer = begin(runs_dir, sources=(INFO,))
    writer.write(StepLog(T0, 1, 1, 900.0, 30.0, label="ok"))
    for number in range(BLOCKS):
        first, stretch, state = number * BLOCK, 0, {"speed_rpm": 900.0}
        samples = signals[:, first : first + BLOCK]
        if case == "ramp":
            state = {"speed_rpm": 900.0 + 10 * number, "settling": number in ODD}
        elif case == "silent" and number in ODD:
            samples[0] *= 1e-5
        elif case == "stopped" and number in ODD:
            state = {"speed_rpm": 0.0, "stopped": True}
        elif case == "gap" and number in ODD:
            continue
        elif case == "gap" and number >= ODD.stop:
            stretch = ODD.stop * BLOCK
            if first == stretch:
                writer.write(Gap(T0 + number * TICK_NS, "s", ODD.start * BLOCK, first, "overrun"))
        conditions = Conditions(load_percent=30.0, step=1, repeat=1, recorded=True, **state)
        writer.write(Block("s", number, first, stretch, T0 + number * TICK_NS, conditions, samples))
    end_ns = T0 + BLOCKS * TICK_NS
    writer.write(StepLog(T0, 1, 1, 900.0, 30.0, label="ok", end_ns=end_ns, completed=True))
    return finish(writer), signals[:1]


@pytest.mark.parametrize(
    ("case", "reasons"),
    [
        ("silent", {"no signal while the shaft turns"}),
        ("tachometer", set()),
        ("stopped", {REASONS["stopped"]}),
        ("gap", set()),
        ("ramp", {REASONS["settling"]}),
    ],
)
def test_training_has_the_windows_speeds_and_rejections_of_scoring(tmp_path, case, reasons):
    path, signal = record(tmp_path / "runs", case)
    dataset = path
    if case == "tachometer":  # a run's blocks hold the measured speed; a file has only the pulses
        dataset = tmp_path / "export"
        rigwatch("runs", "export", path, "--per-step", "--format", "mat", "--out", dataset)
        (path,) = dataset.glob("*.mat")
    bundle, recording = load_bundle("starter:gear-severity"), open_recording(path)
    rows = list(score_recording(recording, bundle_tasks(bundle, recording.sources["s"], ["z"])))
    shown = [row for row in rows if row.result.status in ("ok", "unfamiliar")]
    rejected = Counter(r.result.detail or REASONS[r.result.status] for r in rows if r not in shown)
    assert set(rejected) == reasons
    if case == "tachometer":
        assert shown[-1].speed_rpm == pytest.approx(710, abs=10)

    examples = load_examples([dataset], DatasetRequest(), like=bundle)
    assert examples.speeds_rpm.tolist() == [row.speed_rpm for row in shown]
    assert [remark.partition(", first")[0] for remark in examples.remarks] == [
        f"left out {count} window(s) with {reason}" for reason, count in rejected.items()
    ]
    windows = np.array([signal[:, row.first_sample :][:, :WINDOW] for row in shown])
    extractor = bundle.monitor(RATE, SENSORS[:1]).extractor
    np.testing.assert_array_equal(examples.features, extractor(windows, examples.speeds_rpm))
