"""Whatever happens to the service or its workers, each recorded window ends with one row."""

import os
import shutil
import signal
import sqlite3
from contextlib import closing

import psutil

from daq_service import Client
from daq_service.settings.bundles import STARTERS
from tests.harness import rigwatch, wait_for
from tests.system.rigs import (
    assert_gone,
    assert_scored_once,
    processes,
    query,
    runs,
    started,
    write_rig,
)

POISON = """
import os, sys
if "daq_service.scoring.worker" in sys.orig_argv:
    from daq_service.scoring import jobs as scoring
    score_job = scoring.score_job
    def crash_on_one_window(job, samples):
        starts = [job.contexts[index].first_sample for index in job.context_of]
        if job.monitor_spec.kind == "bundle" and 8192 in starts:
            with open(os.environ["CRASH_LOG"], "a") as log:
                print(len(starts), file=log)
            os._exit(139)
        return score_job(job, samples)
    scoring.score_job = crash_on_one_window
"""


def row_count(data):
    return sum(count for (count,) in query(data, "SELECT COUNT(*) FROM estimates"))


def more_rows(data, count=10):
    wanted = row_count(data) + count
    wait_for(lambda: row_count(data) >= wanted, "more rows")


def end(service):
    service.terminate()
    output = service.communicate(timeout=60)[0]
    assert (service.returncode, "Traceback" in output) == (0, False), output


def test_a_killed_worker_a_locked_database_and_a_killed_service_cost_no_row(tmp_path):
    rig, data = write_rig(tmp_path), tmp_path / "data"
    with started("serve", rig) as service:
        more_rows(data)
        os.kill(processes(data)["worker_pids"][0], signal.SIGKILL)
        more_rows(data)
        with closing(sqlite3.connect(data / "rigwatch.db", timeout=30)) as lock:
            lock.execute("BEGIN IMMEDIATE")
            wait_for(lambda: Client(data=data).status()["database_fault"], "the lock to be felt")
            family = psutil.Process(service.pid).children()
            service.kill()
    assert_gone(family)
    (run,) = runs(data)
    assert row_count(data) < 2 * (run.extent("chassis")[1] // 8192)
    rigwatch("serve", rig, "--duration", 1)
    assert_scored_once(data)


def test_blocks_that_a_frozen_service_missed_are_read_back(tmp_path):
    rig, data = write_rig(tmp_path), tmp_path / "data"
    with started("serve", rig) as service:
        more_rows(data)
        service.send_signal(signal.SIGSTOP)
        (run,) = runs(data)
        beyond_the_queues = run.extent("chassis")[1] + 6 * 51_200
        wait_for(lambda: run.extent("chassis")[1] > beyond_the_queues, "the queues to overflow")
        service.send_signal(signal.SIGCONT)
        wait_for(lambda: row_count(data) > 2 * beyond_the_queues / 8192, "the catch-up")
        end(service)
    assert (len(runs(data)), run.gaps()) == (1, [])
    assert_scored_once(data)


def test_a_killed_acquisition_is_replaced_and_its_run_scored(tmp_path):
    rig, data = write_rig(tmp_path), tmp_path / "data"
    with started("serve", rig) as service:
        more_rows(data)
        os.kill(processes(data)["acquisition_pid"], signal.SIGKILL)
        wait_for(
            lambda: len(query(data, "SELECT DISTINCT run_id FROM estimates")) == 2, "a new run"
        )
        end(service)
    first, second = runs(data)
    assert (first.end, first.gaps()[-1].end_sample) == (None, None)
    assert "killed by signal 9" in second.events()[0].text
    assert_scored_once(data)


def test_a_window_that_crashes_workers_gets_error_and_blocks_nothing(tmp_path):
    monitors = [{"model": "starter:gear-severity", "channels": ["gearbox_z"]}]
    rigwatch("serve", write_rig(tmp_path, monitors=monitors), "--duration", 1.5)
    (tmp_path / "sitecustomize.py").write_text(POISON)
    shim = {"PYTHONPATH": str(tmp_path), "CRASH_LOG": str(tmp_path / "crashes")}
    again = tmp_path / "again"
    rigwatch("replay", runs(tmp_path / "data")[0].path, "--data", again, env=os.environ | shim)
    assert query(again, "SELECT first_sample FROM estimates WHERE status = 'error'") == [(8192,)]
    assert (tmp_path / "crashes").read_text().split().count("1") == 3
    assert row_count(again) == row_count(tmp_path / "data") > 3


def test_a_reload_hands_over_between_two_windows_and_a_bad_bundle_changes_nothing(tmp_path):
    bundle, data = shutil.copytree(STARTERS / "gear-severity", tmp_path / "mine"), tmp_path / "data"
    rig = write_rig(tmp_path, monitors=[{"model": "mine", "channels": ["gearbox_z"]}])
    (network,) = bundle.glob("*.onnx")
    sound = network.read_bytes()
    with started("serve", rig) as service:
        more_rows(data, 3)
        network.write_bytes(sound[:1000])
        assert network.name in rigwatch("reload", expect=1).stderr
        os.kill(processes(data)["worker_pids"][0], signal.SIGKILL)
        more_rows(data, 3)
        network.write_bytes(sound)
        with (bundle / "model.yaml").open("a") as spec:
            print("name: second", file=spec)
        rigwatch("reload")
        more_rows(data, 6)
        end(service)
    (run,) = runs(data)
    rows = query(data, "SELECT first_sample, model, status FROM estimates ORDER BY 1")
    assert [row[0] for row in rows] == list(range(0, run.extent("chassis")[1] - 8191, 8192))
    names = [model.partition("@")[0] for _, model, _ in rows]
    assert names == sorted(names) and set(names) == {"mine", "second"}
    assert "error" not in {row[2] for row in rows}
