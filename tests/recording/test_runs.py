import json
import shutil
import struct
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mcap.reader import NonSeekingReader, make_reader

from daq_service import open_run
from daq_service.errors import InputError
from daq_service.recording import chunks
from daq_service.recording.annotations import Edit, append_annotation, read_annotations
from daq_service.recording.naming import find_run
from daq_service.recording.records import DriveLog, Event, Gap, RunHeader, StepLog
from daq_service.recording.writer import RunWriter
from daq_service.scoring.attachments import attach, detach
from daq_service.scoring.tasks import builtin_tasks
from daq_service.settings.storage import Storage
from rigwatch_models.diagnostics.machine import Machine
from tests.runs import FAST, SLOW, T0, TICK_NS, begin, block, finish, full_run, plain_run, signal


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return open_run(full_run(tmp_path_factory.mktemp("runs")))


def test_a_run_holds_its_sources_records_and_gaps(run):
    assert run.sources == {"fast": FAST, "slow": SLOW}
    assert (run.header.specimen, run.end.outcome, run.live) == ("P1", "completed", False)
    kinds = [type(record) for record in run.records()]
    assert [kinds.count(kind) for kind in (DriveLog, StepLog, Event, Gap)] == [40, 4, 1, 1]
    assert [(g.source, g.first_sample, g.end_sample, g.cause) for g in run.gaps()] == [
        ("fast", 33 * 171, 35 * 171, "overrun")
    ]
    assert list(run.step_samples("slow").values()) == [(50, 150), (200, 300)]
    assert run.verify().intact


def test_read_gives_a_time_span_with_nan_in_the_gaps(run):
    assert np.array_equal(run.read("tach", 0.5, 1.25), signal(SLOW, 50, 125)[0])
    assert np.allclose(run.times("tach", 0.5, 1.25), np.arange(50, 125) / 100)
    expected = signal(FAST, 0, 40 * 171)[1]
    expected[33 * 171 : 35 * 171] = np.nan
    assert np.array_equal(run.read("i u"), expected, equal_nan=True)
    assert len(run.read("z", 100, 200)) == 0
    with pytest.raises(InputError, match="use one of z, i u, tach"):
        run.read("y")


@settings(max_examples=40)
@given(st.integers(0, 7000), st.integers(0, 7000))
def test_any_range_gives_exactly_its_samples(run, first, end):
    got = [b.samples[0] for b in run.blocks("fast", first, end)]
    wanted = [i for i in range(first, min(end, 40 * 171)) if not 33 * 171 <= i < 35 * 171]
    assert np.array_equal(np.concatenate([[], *got]), signal(FAST, 0, 7000)[0, wanted])


@pytest.mark.parametrize("reader", [make_reader, NonSeekingReader])
def test_the_mcap_library_reads_every_segment(run, reader):
    rows, topics = [], set()
    for path in sorted(run.path.glob("*.mcap")):
        with path.open("rb") as file:
            for schema, channel, message in reader(file, validate_crcs=True).iter_messages():
                topics.add(channel.topic)
                if channel.message_encoding == "json":
                    assert schema.encoding == "jsonschema"
                    described = json.loads(schema.data)["properties"]
                    assert described.keys() == json.loads(message.data).keys()
                if channel.topic == "/samples/slow":
                    assert struct.unpack("<I", message.data[-44:-40]) == (10,)
                    rows.append(np.frombuffer(message.data[-40:], "<f4"))
    assert np.array_equal(np.concatenate(rows), signal(SLOW, 0, 400)[0])
    assert topics >= {"/run", "/sources", "/drive", "/steps", "/events", "/gaps", "/end"}


def test_a_run_is_followed_while_it_is_written(tmp_path):
    writer = begin(tmp_path, segment_mb=0.005)
    run = open_run(writer.path)
    for number in range(12):
        writer.write(block(FAST, number))
        assert run.extent("fast") == (0, 171 * (number + 1))
        assert [b.number for b in run.blocks("fast", 171 * number)] == [number]
        assert (run.live, run.end, run.gaps()) == (True, None, [])
    assert (run.verify().state, run.verify().intact) == ("recording", True)
    finish(writer)
    assert (run.live, run.end.outcome) == (False, "completed")


def test_seeking_and_records_leave_the_other_samples_unread(tmp_path, monkeypatch):
    writer = begin(tmp_path, segment_mb=4)
    for number in range(100):
        samples = np.zeros((2, 20_000), np.float32)
        writer.write(replace(block(FAST, number), first_sample=number * 20_000, samples=samples))
    finish(writer)
    decoded, decode = [], chunks.decode
    monkeypatch.setattr(chunks, "decode", lambda *message: decoded.append(1) or decode(*message))
    run = open_run(writer.path)
    assert (list(run.records()), run.gaps(), run.steps(), decoded) == ([FAST], [], [], [])
    assert [b.number for b in run.blocks("fast", 70 * 20_000, 71 * 20_000)] == [70]
    assert len(decoded) < 12


def test_edits_apply_in_order_and_leave_the_recording_alone(run, tmp_path):
    copy = open_run(shutil.copytree(run.path, tmp_path / "elsewhere"))
    assert [(s.label, s.specimen) for s in copy.steps()] == [("healthy", "P1")] * 2
    append_annotation(copy.path, Edit(label="worn", severity=2))
    append_annotation(copy.path, Edit(step=2, label="broken", exclude=True))
    assert [(s.label, s.severity, s.excluded) for s in copy.steps()] == [
        ("worn", 2, False),
        ("broken", 2, True),
    ]
    assert (copy.labels().label, copy.header.label) == ("worn", "healthy")


def test_a_repeated_step_keeps_its_attempts_apart(tmp_path):
    writer = begin(tmp_path)
    for first, completed in ((0, False), (10, True)):
        log = StepLog(T0 + first * TICK_NS, 1, None, 900.0, None)
        writer.write(log)
        for number in range(first, first + 10):
            writer.write(block(FAST, number, step=1, recorded=number < first + 5))
        writer.write(replace(log, end_ns=log.time_ns + 5 * TICK_NS, completed=completed))
    samples = open_run(finish(writer)).step_samples("fast")
    assert {s.completed: r for s, r in samples.items()} == {False: (0, 855), True: (1710, 2565)}


def test_annotations_survive_a_torn_line_and_two_writers(tmp_path):
    path = plain_run(tmp_path, 1)
    (path / "annotations.jsonl").write_text('{"crc":"00000000","type":"Edit","da')
    script = (
        "import sys, pathlib; from daq_service.recording.annotations import *\n"
        "for n in range(20): append_annotation(pathlib.Path(sys.argv[1]), Edit(n, note='x' * 9000))"
    )
    writers = [subprocess.Popen([sys.executable, "-c", script, path]) for _ in range(2)]
    assert [writer.wait() for writer in writers] == [0, 0]
    assert sorted(edit.step for edit in read_annotations(path)) == sorted(2 * list(range(20)))


def test_a_source_cannot_change_within_a_run(tmp_path):
    writer = begin(tmp_path)
    with pytest.raises(ValueError, match="new run"):
        writer.write(replace(FAST, sample_rate_hz=1.0))
    finish(writer)


def test_a_later_format_is_refused(run, tmp_path):
    path = finish(RunWriter(tmp_path, replace(run.header, format_version=2)))
    with pytest.raises(InputError, match="upgrade rigwatch"):
        open_run(path)


def test_runs_are_found_by_any_unique_end_of_their_id(tmp_path):
    first, second = (plain_run(tmp_path / "runs", 1, name=f"2024-{n}") for n in ("abc", "def"))
    assert (find_run("def", tmp_path), find_run(first, tmp_path)) == (second, first)
    for name, message in (("2024", "fits 2 runs"), ("../runs", "no such run")):
        with pytest.raises(InputError, match=message):
            find_run(name, tmp_path)


def test_the_machine_of_a_channel_follows_each_reload(tmp_path):
    first = Machine(bearings={"front": 6205})
    writer = RunWriter(
        tmp_path, RunHeader("run", "manual", "bench", 0, {"machine": first.model_dump()}), Storage()
    )
    run = open_run(finish(writer))
    for machine, start in ((first, 0), (Machine(bearings={"front": 6203}), 1000)):
        (task,) = (t for t in builtin_tasks(FAST, machine, None) if "diagnostics" in t.key)
        attach(run.path, task, start)
        detach(run.path, task, start + 1000)
    models = [run.machine("z", at).bearings["front"].model for at in (0, 999, 1000, 1999)]
    assert models == ["6205", "6205", "6203", "6203"]
    assert run.machine("z", 2000) is None
    assert run.machine() == first
