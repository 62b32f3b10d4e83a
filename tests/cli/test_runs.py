import csv
import json
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from daq_service import open_run
from daq_service.cli.main import build_app
from daq_service.errors import InputError, OperationError
from daq_service.recording.records import RunHeader
from daq_service.recording.writer import RunWriter
from daq_service.scoring.results import Row
from daq_service.store.database import Store
from daq_service.store.history import History
from rigwatch_models.monitor import Result
from tests.harness import rigwatch
from tests.runs import FAST, SLOW, T0, begin, finish, full_run


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = full_run(tmp_path / "data/runs", "20240102-030405-abcdef")
    result = Result("ok", label="=worn", confidence=0.9)
    with Store(f"sqlite:///{tmp_path}/data/rigwatch.db") as store:
        store.index_run(open_run(path))
        store.write(
            [
                Row(path.name, "z", "m@1", 900 * step, "bundle", T0, 300, 0, step, 1, "P1", result)
                for step in (1, 2)
            ]
        )
        yield store


def runs(*arguments):
    return (
        CliRunner().invoke(build_app("runs"), ["runs", *arguments], catch_exceptions=False).output
    )


def test_list_and_verify(store, tmp_path):
    (row,) = json.loads(runs("list", "--json"))
    assert (row["state"], row["steps"], row["gaps"], row["seconds"]) == ("completed", 2, 1, 4)
    assert runs("list", "--specimen", "P2") == "No runs.\n"
    assert "intact" in runs("verify", "latest")
    segment = next(tmp_path.glob("data/runs/*/000002.mcap"))
    segment.write_bytes(segment.read_bytes()[:20_000])
    report = rigwatch("runs", "verify", expect=1).stdout
    assert "damaged or missing on disk" in report
    assert "cut from the end" in report


def test_annotate_reaches_the_database_and_the_export(store, tmp_path):
    runs("annotate", "abcdef", "--step", "1", "--label", "worn")
    runs("annotate", "abcdef", "--step", "2", "--exclude")
    steps = History(store).steps("20240102-030405-abcdef")
    assert [(s["label"], bool(s["excluded"])) for s in steps] == [
        ("worn", False),
        ("healthy", True),
    ]
    said = runs("export", "abcdef", "--per-step", "--pattern", "{label}.h5", "--out", "out")
    assert "step 2 left out: excluded" in said
    assert sorted(p.name for p in (tmp_path / "out").iterdir()) == ["manifest.csv", "worn.h5"]
    with pytest.raises(InputError, match="no step 3"):
        runs("annotate", "abcdef", "--step", "3", "--exclude")


def test_export_names_its_file_and_warns_of_gaps(store, tmp_path):
    assert "overrun" in runs("export", "latest", "--format", "tdms")
    assert (tmp_path / "20240102-030405-abcdef.tdms").exists()
    step = json.loads(runs("export", "latest", "--step", "2", "--out", "s.mat", "--json"))
    assert [source["samples"] for source in step["sources"]] == [1710, 100]


def test_estimates_and_report(store, tmp_path):
    runs("export", "latest", "--estimates", "--step", "2", "--out", "e.csv")
    with (tmp_path / "e.csv").open(newline="") as file:
        (row,) = csv.DictReader(file)
    assert (row["first_sample"], row["label"], row["severity"]) == ("1800", "'=worn", "")
    runs("report", "latest", "--out", "r.html")
    assert "20240102-030405-abcdef" in (tmp_path / "r.html").read_text(encoding="utf-8")
    with pytest.raises(InputError, match="already exists"):
        runs("report", "latest", "--out", "r.html")


def test_delete_needs_consent_and_takes_only_what_is_ours(store, tmp_path):
    (path,) = (tmp_path / "data/runs").iterdir()
    runs("delete", str(shutil.copytree(path, tmp_path / "usb/copies" / path.name)), "--yes")
    assert History(store).run(path.name)
    with pytest.raises(InputError, match="--yes"):
        runs("delete", "abcdef")
    (path / "photo.jpg").touch()
    runs("delete", "abcdef", "--yes")
    assert ([p.name for p in path.iterdir()], History(store).run(path.name)) == (
        ["photo.jpg"],
        None,
    )
    writer = begin(tmp_path / "data/runs")
    with pytest.raises(OperationError, match="still being recorded"):
        runs("delete", "run", "--yes")
    finish(writer)


def test_compare_takes_its_two_models_together(store):
    (path,) = Path("data/runs").iterdir()
    result = Result("ok", label="healthy", confidence=0.9)
    store.write([Row(path.name, "z", "new@2", 900, "bundle", T0, 300, 0, 1, 1, "P1", result)])
    runs("report", "latest", "--compare", "m", "new", "--out", "r.html")
    assert "new@2" in Path("r.html").read_text(encoding="utf-8")


def test_runs_of_one_second_are_listed_as_they_began(tmp_path):
    for order, name in enumerate(("c", "a", "b")):
        header = RunHeader(f"20240102-030405-{name}", "replay", "bench", T0 + order)
        finish(RunWriter(tmp_path / "runs", header))
    listed = json.loads(runs("list", "--data", str(tmp_path), "--json"))
    assert [row["run_id"][-1] for row in listed] == ["c", "a", "b"]


def test_sources_keep_the_rig_files_order_whichever_opens_first(tmp_path):
    header = RunHeader("run", "schedule", "bench", T0, {"sources": {"slow": {}, "fast": {}}})
    writer = RunWriter(tmp_path, header)
    writer.write(FAST)
    writer.write(SLOW)
    assert list(open_run(finish(writer)).sources) == ["slow", "fast"]


@pytest.mark.parametrize("command", ["inspect", "diagnose"])
def test_an_id_is_looked_up_where_the_rig_file_keeps_its_runs(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    path = full_run(tmp_path / "Messungen/runs", "20240102-030405-abcdef")
    Path("rig.yaml").write_text("name: bench\ndata_dir: Messungen\n")

    def channels(*arguments):
        done = CliRunner().invoke(build_app(command), [command, *arguments, "--json"])
        return {each["name"] for each in json.loads(done.stdout)["channels"]}

    assert channels("abcdef") == channels("latest") == {"z", "i u", "tach"}
    Path("rig.yaml").write_text("name: [")
    assert channels(str(path)) == {"z", "i u", "tach"}
