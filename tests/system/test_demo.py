"""The main job from end to end, and what can be made again from its run."""

import json
import os
import shutil
import signal
from statistics import median

import psutil
import pytest

from tests.harness import DASK_PORTS, rigwatch, wait_for
from tests.system.rigs import (
    RESULT,
    assert_gone,
    assert_scored_once,
    estimates,
    query,
    runs,
    started,
)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    data = tmp_path_factory.mktemp("demo")
    output = rigwatch("demo", "--data", data).stdout
    (run,) = runs(data)
    return data, run, output


def by_step(data, column):
    sql = f"SELECT step, {column} FROM estimates WHERE channel = 'gearbox_z' AND {column} NOT NULL"
    rows = query(data, sql + " AND step NOT NULL")
    return [median(v for s, v in rows if s == step) for step in sorted({s for s, _ in rows})]


def test_the_demo_is_a_short_run_of_seven_channels(demo):
    data, run, output = demo
    (source,) = run.sources.values()
    assert source.sample_rate_hz == 51_200
    assert [c.kind for c in source.channels] == 4 * ["accelerometer"] + 3 * ["current"]
    assert run.extent(source.name)[1] / 51_200 < 60
    assert run.end.outcome == "completed"
    assert run.gaps() == []
    assert "Dashboard: http://127.0.0.1:" in output
    assert_scored_once(data)


def test_severity_follows_the_growing_fault(demo):
    severities = by_step(demo[0], "severity")
    assert len(severities) == len(demo[1].steps())
    assert severities[0] < 10
    assert severities[1] < severities[2] < severities[3] < severities[4]
    assert severities[-1] > 80


def test_the_anomaly_score_crosses_one(demo):
    scores = by_step(demo[0], "anomaly_score")
    assert scores[0] < 1 < scores[-1]


def test_the_motor_ends_stopped(demo):
    speeds = query(demo[0], "SELECT speed_rpm, commanded_rpm FROM drive_readings ORDER BY time")
    assert max(speeds)[0] > 850
    assert speeds[-1] == (0, 0)


def test_only_ok_rows_carry_a_verdict(demo):
    rows = query(
        demo[0], "SELECT DISTINCT status, COALESCE(label, severity) NOT NULL FROM estimates"
    )
    assert {status for status, _ in rows} >= {"ok", "settling", "stopped"}
    assert [status for status, verdict in rows if verdict] == ["ok"]


def test_replaying_the_run_reproduces_its_estimates(demo, tmp_path):
    data, run, _ = demo
    rigwatch("replay", run.path, "--data", tmp_path)
    (replayed,) = runs(tmp_path)
    assert replayed.header.kind == "replay"
    assert replayed.steps() == run.steps()
    assert estimates(tmp_path, replayed.name) == estimates(data, run.name)


def test_score_gives_the_same_rows_on_local_cores_and_on_a_cluster(demo):
    from distributed import LocalCluster

    data, run, _ = demo
    arguments = ("score", run.path, run.path, "--model", "starter:gear-severity", "--json")
    local = rigwatch(*arguments).stdout
    rows = {
        tuple(row[k] for k in RESULT.split(", ")) for row in map(json.loads, local.splitlines())
    }
    assert sorted(rows) == [row for row in estimates(data, run.name) if "severity" in row[1]]
    with LocalCluster(1, 2, processes=False, protocol="tcp", **DASK_PORTS) as cluster:
        assert rigwatch(*arguments, "--cluster", cluster.scheduler_address).stdout == local


def test_a_copied_run_rebuilds_its_database_with_the_rows_saved_since(demo, tmp_path):
    data, run, _ = demo
    copy = shutil.copytree(run.path, tmp_path / "runs" / run.name)
    rigwatch("catch-up", "--data", tmp_path)
    assert estimates(tmp_path, run.name) == estimates(data, run.name)
    for view in ("steps", "events", "drive_readings", "indicators", "findings", "alarms"):
        assert sorted(map(repr, query(tmp_path, f"SELECT * FROM {view}"))) == sorted(
            map(repr, query(data, f"SELECT * FROM {view}"))
        )

    other = shutil.copytree(next(copy.glob("bundles/*/gear-severity")), tmp_path / "other")
    for _ in range(2):
        rigwatch("score", copy, "--model", other, "--channel", "gearbox_y", "--save")
    saved = estimates(tmp_path, run.name)
    assert {row[0] for row in saved if row[1].startswith("other@")} == {"gearbox_y"}
    assert_scored_once(tmp_path)
    for file in tmp_path.glob("rigwatch.db*"):
        file.unlink()
    rigwatch("catch-up", "--data", tmp_path)
    assert estimates(tmp_path, run.name) == saved


def test_ctrl_c_stops_the_motor_and_leaves_no_process(tmp_path):
    speeds = "SELECT speed_rpm FROM drive_readings ORDER BY time"
    with started("demo", "--data", tmp_path) as demo:
        wait_for(lambda: max(query(tmp_path, speeds), default=(0,))[0] > 400, "the motor")
        family = psutil.Process(demo.pid).children(recursive=True)
        for _ in range(2):
            os.killpg(demo.pid, signal.SIGINT)
        output = demo.communicate(timeout=60)[0]
    assert len(family) >= 2
    assert_gone(family)
    assert (demo.returncode, "Traceback" in output) == (1, False), output
    assert "The motor is stopped." in output
    assert runs(tmp_path)[0].end.outcome == "stopped"
    assert query(tmp_path, speeds)[-1] == (0,)
