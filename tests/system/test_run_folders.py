"""People rename and copy run folders, keep thousands of them, and replay files under rules."""

import json
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from daq_service.errors import InputError
from daq_service.operations.locating import RunLocator
from daq_service.operations.replaying import replay
from daq_service.operations.running import catch_up
from daq_service.operations.runs import delete_runs, list_runs
from daq_service.pipeline.backlog import Backlog
from daq_service.pipeline.catch_up import RUNS_AT_ONCE
from daq_service.settings.rig import load_rig
from tests.compatibility.test_version1 import RUN, VERSION_1, estimates
from tests.harness import rigwatch
from tests.runs import plain_run


def ask(data, query):
    with closing(sqlite3.connect(data / "rigwatch.db")) as database:
        return database.execute(query).fetchall()


def test_a_renamed_run_and_its_copy_have_one_set_of_results(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = shutil.copytree(VERSION_1, tmp_path / "data")
    before = [row[:5] for row in estimates(data)]
    renamed = (data / "runs" / RUN.name).rename(data / "runs" / "Ritzel 7")
    copy = shutil.copytree(renamed, data / "runs" / "spare")
    (data / "rigwatch.db").unlink()
    locator, warnings = RunLocator(), []

    assert catch_up(locator)[1] is None
    assert [row[:5] for row in estimates(data)] == before
    assert ask(data, "SELECT run_id, finished FROM run_log") == [(RUN.name, 1)]
    assert [row["run_id"] for row in list_runs(locator, warn=warnings.append)] == [RUN.name]
    assert "spare is a copy" in warnings[0]
    for name in ("latest", RUN.name, RUN.name[-6:], "Ritzel 7"):
        assert locator.find(name).resolve() == renamed

    rigwatch("runs", "annotate", "spare", "--step", 1, "--label", "of the copy")
    assert ask(data, "SELECT label FROM steps WHERE step = 1") == [("worn",)]
    rigwatch("score", "Ritzel 7", "--model", "starter:gear-anomaly", "--save")
    assert ask(data, "SELECT DISTINCT run_id FROM estimates") == [(RUN.name,)]
    rigwatch("runs", "export", RUN.name, "--estimates", "--out", "rows.csv")
    assert len((tmp_path / "rows.csv").read_text().splitlines()) == len(estimates(data)) + 1

    with pytest.raises(InputError, match="is in 2 folders"):
        delete_runs(locator, [RUN.name], lambda _: True)
    delete_runs(locator, ["Ritzel 7"], lambda _: True)
    assert estimates(data)
    assert ask(data, "SELECT label FROM steps WHERE step = 1") == [("of the copy",)]
    delete_runs(locator, [RUN.name], lambda _: True)
    assert (estimates(data), copy.exists()) == ([], False)


def test_catch_up_works_on_a_few_runs_at_a_time(tmp_path, monkeypatch):
    count, at_work, runs = 3 * RUNS_AT_ONCE, [], Backlog.runs
    for number in range(count):
        plain_run(tmp_path / "runs", 12, name=f"run{number}")
    monkeypatch.setattr(Backlog, "runs", lambda self: at_work.append(runs(self)) or at_work[-1])
    assert catch_up(RunLocator(data_dir=tmp_path))[1] is None
    assert max(map(len, at_work)) == RUNS_AT_ONCE
    assert ask(tmp_path, "SELECT COUNT(DISTINCT run_id) FROM indicators") == [(count,)]


def test_catch_up_names_a_folder_that_it_may_not_read(tmp_path, monkeypatch, caplog):
    def refuse(folder):  # root, which CI may be, can read any real folder
        raise PermissionError(13, "Permission denied", str(folder))

    (tmp_path / "runs" / "private").mkdir(parents=True)
    monkeypatch.setattr("daq_service.recording.folder.segment_numbers", refuse)
    assert "could not finish" in catch_up(RunLocator(data_dir=tmp_path))[1]
    assert "private" in caplog.text


def test_a_rule_may_name_a_channel_of_the_replayed_file_and_no_other(tmp_path):
    file, rig = tmp_path / "test.csv", tmp_path / "rig.yaml"
    noise = np.random.default_rng(0).normal(size=(8000, 2))
    np.savetxt(file, noise, delimiter=",", header="DE,FE", comments="")

    def watching(channel):
        rule = {"quantity": "rms", "channels": [channel], "alarm": 0.5, "on_delay_s": 0}
        rig.write_text(json.dumps({"name": "desk", "alarms": {"rules": {"loud": rule}}}))
        return RunLocator(rig)

    with pytest.raises(InputError, match=r"rules.loud.channels: .* no channel BA; .*DE, FE"):
        replay(watching("BA"), [file], rate=2000, rpm=600)
    replay(watching("FE"), [file], rate=2000, rpm=600)
    raised = "SELECT DISTINCT channel FROM alarms WHERE rule = 'loud'"
    assert ask(tmp_path / "data", raised) == [("FE",)]
    with pytest.raises(InputError, match="the rig has no channel FE"):
        load_rig(rig)
