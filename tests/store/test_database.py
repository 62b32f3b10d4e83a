from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from daq_service.recording.annotations import AlarmChange, Edit, append_annotation
from daq_service.recording.records import DriveLog, Event, Gap, StepLog
from daq_service.scoring.results import Scored
from daq_service.store import database, tables
from daq_service.store.columns import ESTIMATE_COLUMNS, estimate_fields
from daq_service.store.history import History
from daq_service.store.link import StoreError
from rigwatch_drivers.protocols import DriveReading
from tests.rows import OUTER, START_NS, ask, diagnosis, indicators, record_run, row

DESIGNED = "run_id channel model first_sample time status label confidence severity anomaly_score"
DESIGNED += " speed_rpm load_percent step repeat specimen"


def test_estimates_has_the_public_columns_and_only_the_bundles_rows(store):
    written = row(0.1234565, label="chip", confidence=0.9, severity=40.0, step=2, specimen="P1")
    store.write([written, indicators(0, 0.5), diagnosis(0, OUTER)])
    (found,) = ask(store, "SELECT * FROM estimates")
    assert list(found) == [*DESIGNED.split(), "detail"] == list(ESTIMATE_COLUMNS)
    moment = datetime.fromisoformat(str(found["time"]))
    assert moment == datetime(2027, 1, 15, 8, 0, 0, 123456, UTC)
    assert list(History(store).estimates("run")) == [estimate_fields(written)]
    assert ask(store, "SELECT name, value FROM indicators ORDER BY name") == [
        {"name": "kurtosis", "value": 3.0},
        {"name": "rms_g", "value": 0.5},
    ]
    (finding,) = ask(store, "SELECT * FROM findings")
    assert (finding["fault"], finding["part"], finding["place"]) == ("outer", "input bearing", 1)


def test_time_compares_with_text_as_people_type_it(store):
    store.write([row(0), row(90)])
    later = ask(store, "SELECT first_sample FROM estimates WHERE time > '2027-01-15 08:01:00Z'")
    assert later == [{"first_sample": 180_000}]


def test_a_withheld_window_shows_no_verdict(store):
    store.write([row(0, status="unfamiliar", label="chip", severity=9.0, anomaly_score=3.0)])
    (found,) = ask(store, "SELECT label, severity, anomaly_score FROM estimates")
    assert found == {"label": None, "severity": None, "anomaly_score": 3.0}


def test_odd_values_cannot_jam_the_writer(store):
    odd = row(0, channel="a\0\udce9'; --", specimen="é\0", severity=np.float32(2.5))
    odd = replace(odd, first_sample=np.int64(2**40), speed_rpm=float("nan"))
    for _ in range(2):
        store.write([odd], [Scored("run", odd.channel, 0, 5)])
        store.write_records(
            "run", [Event(START_NS, "note", np.random.default_rng(0).bytes(9000).hex())]
        )
    assert ask(
        store, "SELECT channel, first_sample, severity, speed_rpm, specimen FROM estimates"
    ) == [
        {
            "channel": "a??'; --",
            "first_sample": 2**40,
            "severity": 2.5,
            "speed_rpm": None,
            "specimen": "é?",
        }
    ]
    assert len(History(store).events("run")) == 1


def test_rows_and_their_spans_are_written_together_or_not_at_all(store):
    with pytest.raises(StoreError):
        store.write([row(0)], [Scored(None, "task", 0, 1)])
    assert ask(store, "SELECT * FROM estimates") == []
    store.write([row(0)])
    assert len(ask(store, "SELECT * FROM estimates")) == 1


def test_scored_spans_are_the_union_of_what_was_written(store):
    span = st.tuples(st.sampled_from("ab"), st.integers(0, 30), st.integers(1, 6))
    runs = iter(range(1000))

    @settings(max_examples=25)
    @given(st.lists(st.lists(span, max_size=4), max_size=6))
    def check(batches):
        run_id, expected = f"r{next(runs)}", {}
        for batch in batches:
            store.write([], [Scored(run_id, task, at, at + n) for task, at, n in batch])
            for task, at, n in batch:
                expected.setdefault(task, set()).update(range(at, at + n))
        found = store.scored(run_id)
        assert {t: {i for s in spans for i in range(*s)} for t, spans in found.items()} == expected
        islands = sum(i - 1 not in held for held in expected.values() for i in held)
        assert len(ask(store, f"SELECT * FROM scored_spans WHERE run_id = '{run_id}'")) == islands

    check()


def test_indexing_a_folder_agrees_with_the_live_records(store, tmp_path):
    run, history = record_run(tmp_path), History(store)
    change = AlarmChange(START_NS, "id", "run", "anomaly", "z", "raised", "alarm", "high", 2.5)
    append_annotation(run.path, change)
    store.write_records("run", [run.header, *run.records(), change, run.end])

    def everything():
        asked = (history.run, history.steps, history.gaps, history.events, history.channels)
        return [question("run") for question in (*asked, history.alarms)]

    live = everything()
    store.index_run(run)
    assert everything() == live
    store.delete_run("run")
    store.index_run(run)
    assert everything() == live
    described, steps, gaps, events, channels, alarms = live
    assert (described["rig"], described["schedule"]) == ("bench", "matrix")
    assert described["outcome"] == "completed"
    assert [(s["speed_rpm"], s["completed"], s["label"]) for s in steps] == [
        (480, True, "healthy"),
        (900, True, "healthy"),
    ]
    assert [(g["first_sample"], g["end_sample"]) for g in gaps] == [(40_000, 42_000)]
    assert (events[0]["kind"], channels[0]["unit"], alarms) == ("start", "g", [change])


def test_an_opening_record_does_not_undo_the_closing_one(store):
    step, gap = StepLog(START_NS, 1, None, 900, 0), Gap(START_NS, "chassis", 5, None, "lost")
    store.write_records(
        "run", [replace(step, end_ns=9, completed=True), replace(gap, end_sample=9)]
    )
    store.write_records("run", [step, gap])
    assert History(store).steps("run")[0]["completed"]
    assert History(store).gaps("run")[0]["end_sample"] == 9


def test_drive_readings(store):
    reading = DriveReading(0x0F07, 897.0, True, True, False, warnings=("hot", "low"), power_w=410)
    store.write_records("run", [DriveLog(START_NS, 900.0, 30.0, reading)] * 2)
    assert ask(store, "SELECT commanded_rpm, speed_rpm, power_w, warnings FROM drive_readings") == [
        {"commanded_rpm": 900, "speed_rpm": 897, "power_w": 410, "warnings": "hot; low"}
    ]


def test_relabelling_shows_in_every_view_as_it_does_in_the_run(store, tmp_path):
    run = record_run(tmp_path)
    store.index_run(run)
    store.write([row(10 * step - 5, step=step, specimen="P1") for step in (1, 2)])
    edits = [
        Edit(step=2, label="chip", severity=30.0, specimen="P2", exclude=True),
        Edit(note="oil changed"),
        Edit(specimen="P3"),
        Edit(step=1, label="", specimen=""),
        Edit(step=2, exclude=False),
    ]
    for edit in edits:
        append_annotation(run.path, edit)
        store.index_edits(run)
        names = ("label", "severity", "specimen", "excluded", "note")
        assert [[step[name] for name in names] for step in History(store).steps("run")] == [
            [getattr(step, name) for name in names] for step in run.steps()
        ]
        described = History(store).run("run")
        assert [described[name] for name in names] == [getattr(run.labels(), n) for n in names]
        for view in ("estimates", "step_estimates"):
            found = ask(store, f"SELECT specimen FROM {view} ORDER BY step")
            assert [f["specimen"] for f in found] == [step.specimen for step in run.steps()]
    assert ask(store, "SELECT true_label, true_severity FROM step_estimates WHERE step = 2") == [
        {"true_label": "chip", "true_severity": 30}
    ]


def test_deleting_a_run_leaves_nothing_of_it_and_all_of_the_others(store, tmp_path, monkeypatch):
    monkeypatch.setattr(database, "_DELETED_AT_ONCE", 7)

    def contents():
        return {name: ask(store, f"SELECT * FROM {name}") for name in tables.metadata.tables}

    store.write([row(0, run_id="other")], [Scored("other", "task", 0, 1)])
    store.finish_run("other")
    before = contents()
    store.index_run(record_run(tmp_path))
    for at_s in range(20):
        rows = [row(at_s), indicators(at_s, 1.0), diagnosis(at_s, OUTER)]
        store.write(rows, [Scored("run", "task", at_s, at_s + 1)])
    store.finish_run("run")
    assert store.finished_runs() == {"run", "other"}
    store.delete_run("run")
    assert contents() == before
