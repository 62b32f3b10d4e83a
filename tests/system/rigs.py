"""Small rigs, and the means to see what became of them."""

import json
import sqlite3
import subprocess
from contextlib import closing, contextmanager, suppress

import psutil
import yaml

from daq_service.recording.run import list_runs, open_run
from daq_service.scoring.attachments import attached_tasks
from daq_service.scoring.jobs import monitor_for
from tests.harness import RIGWATCH, wait_for

RESULT = "channel, model, first_sample, status, label, severity, anomaly_score, speed_rpm, step"


def write_rig(folder, **keys):
    """Two accelerometers on a shaft that turns by itself."""
    channels = {name: {"type": "accelerometer"} for name in ("gearbox_z", "gearbox_y")}
    rig = {
        "name": "small",
        "sources": {"chassis": {"driver": "simulator", "channels": channels}},
        "monitors": [{"model": "starter:gear-severity", "channels": list(channels)}],
        "web": {"port": 0},
    }
    (folder / "rig.yaml").write_text(yaml.safe_dump(rig | keys, sort_keys=False))
    return folder / "rig.yaml"


def query(data, sql, *parameters):
    """No rows until the service has made the database."""
    if not (data / "rigwatch.db").exists():
        return []
    with closing(sqlite3.connect(data / "rigwatch.db", timeout=30)) as database:
        if not database.execute("SELECT 1 FROM sqlite_master WHERE name = 'estimates'").fetchall():
            return []
        return database.execute(sql, parameters).fetchall()


def estimates(data, run_id):
    return query(data, f"SELECT {RESULT} FROM estimates WHERE run_id = ? ORDER BY 1, 2, 3", run_id)


def runs(data):
    return [open_run(path) for path in list_runs(data / "runs")]


def processes(data):
    def described():
        with suppress(FileNotFoundError):
            found = json.loads((data / "service.json").read_text())
            return found if found["url"] and found["acquisition_pid"] else None

    return wait_for(described, "the service")


@contextmanager
def started(*arguments, command=RIGWATCH, **options):
    """In a process group of its own, as a shell would start it."""
    with subprocess.Popen(
        [*command, *map(str, arguments)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        process_group=0,
        **options,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def assert_gone(family):
    def alive(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    wait_for(lambda: not any(map(alive, family)), "every process to end", 20)


def assert_scored_once(data):
    """Every window that fits on the disk has one row, reckoned without the product's cutter."""
    for run in runs(data):
        expected = []
        for task, owned in attached_tasks(run.path):
            if task.monitor_spec.kind == "bundle":
                monitor = monitor_for(task.monitor_spec)
                expected += [
                    (name, task.monitor_spec.model, start)
                    for first, end in run.held(task.source)
                    for start in range(first, end - monitor.length + 1, monitor.hop)
                    if any(low <= start < high for low, high in owned)
                    for name in task.names
                ]
        assert expected or not run.sources or run.extent("chassis")[1] < 8192
        assert [row[:3] for row in estimates(data, run.name)] == sorted(expected)
