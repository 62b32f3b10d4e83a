"""A database that is rebuilt after samples were deleted says what it lacks."""

from daq_service.recording.annotations import Dropped, append_annotation
from daq_service.recording.retention import NOT_KEPT
from daq_service.recording.run import open_run
from tests.harness import rigwatch


def test_a_rebuilt_database_says_which_results_are_lost(tmp_path):
    point = ("--speed-rpm", 600, "--load-percent", 0, "--repeats", 1, "--seconds", 1)
    rigwatch("simulate", "dataset", tmp_path, "--label", "P1", *point)
    (path,) = (tmp_path / "runs").iterdir()
    (source,) = open_run(path).sources
    rigwatch("score", path, "--model", "starter:gear-severity", "--save", "--data", tmp_path)
    rigwatch("catch-up", "--data", tmp_path)
    append_annotation(path, Dropped(source, 0, 25_600, NOT_KEPT))
    export = ("runs", "export", path, "--estimates", "--force", "--out", tmp_path / "rows.csv")
    assert "missing" not in rigwatch(*export).stderr

    for file in tmp_path.glob("rigwatch.db*"):
        file.unlink()
    lost = "the results of 0.5 s of this run are missing"
    assert lost in rigwatch("catch-up", "--data", tmp_path).stderr
    assert lost in rigwatch(*export).stderr
    rigwatch("runs", "report", path, "--out", tmp_path / "report.html")
    assert lost in (tmp_path / "report.html").read_text("utf-8")
