"""A full chassis in real time: all recorded, and every window through both default models."""

import argparse
import os
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil
import yaml

from benchmarks.commands_inputs import RATE_HZ, simulate
from benchmarks.launch import cpu_s, scratch, serving
from daq_service.recording.run import list_runs, open_run

HOP = 8192
MODELS = ("starter:gear-severity", "starter:gear-anomaly")
WARM_UP_S = 15


def precomputed_rig(folder: Path, channels: int, diagnostics: bool) -> Path:
    """Ten simulated seconds, played in a loop, so that the simulator costs nothing."""
    options = ("--label", "P5", "--speed-rpm", 900, "--repeats", 1, "--accelerometers", channels)
    run = open_run(simulate(folder / "source", 10, *options))
    names = [channel.name for info in run.sources.values() for channel in info.channels]
    source = {
        "driver": "replay",
        "file": str(run.path),
        "loop": True,
        "sample_rate_hz": RATE_HZ,
        "channels": {name: {"type": "accelerometer"} for name in names},
    }
    rig = {
        "name": "chassis",
        "sources": {"chassis": source},
        "monitors": [{"model": model, "channels": list(names)} for model in MODELS],
        "storage": {"buffer_gb": 1000},
        "web": {"port": 0},
    }
    if diagnostics:
        rig["machine"] = {
            "speed_rpm": 890,
            "gears": {"pinion": {"shaft": "motor", "teeth": 30}},
            "bearings": {"input": {"shaft": "motor", "model": "6205"}},
        }
    (folder / "rig.yaml").write_text(yaml.safe_dump(rig))
    return folder / "rig.yaml"


def family(pid: int) -> list[psutil.Process]:
    return [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--channels", type=int, default=56)
    parser.add_argument("--diagnostics", action="store_true", help="gear and bearing ones too")
    options = parser.parse_args()
    with scratch() as folder:
        rig = precomputed_rig(folder, options.channels, options.diagnostics)
        data = folder / "data"
        with serving(rig) as client:
            began, backlogs = time.monotonic(), []
            time.sleep(WARM_UP_S)
            processes = family(os.getpid())[1:]
            before, since = np.array([cpu_s([each]) for each in processes]), time.monotonic()
            while time.monotonic() - began < options.seconds:
                backlogs.append(client.status()["backlog_s"])
                time.sleep(0.97)
            cores = ([cpu_s([each]) for each in processes] - before) / (time.monotonic() - since)
            roles = [" ".join(process.cmdline()) for process in processes]
        (run,) = map(open_run, list_runs(data / "runs"))
        windows = run.extent("chassis")[1] // HOP * options.channels * len(MODELS)
        with closing(sqlite3.connect(data / "rigwatch.db")) as database:
            (rows, scored) = database.execute(
                "SELECT COUNT(*), SUM(status IN ('ok', 'unfamiliar')) FROM estimates"
            ).fetchone()
        gaps = len(run.verify().gaps)
    third = len(backlogs) // 3
    early, late = np.mean(backlogs[:third]), np.mean(backlogs[-third:])
    workers = sum(share for share, role in zip(cores, roles, strict=True) if "worker" in role)
    shares = f"{workers:.2f}, {cores[0]:.2f}, {cores[1:].sum() - workers:.2f}"
    print(f"| {options.channels} x 51.2 kS/s for {options.seconds:.0f} s | Measured |\n|---|---|")
    print(f"| Gaps | {gaps} |")
    print(f"| Windows x models; rows; rows that reached a model | {windows}; {rows}; {scored} |")
    print(f"| Mean backlog in the first third; in the last | {early:.2f} s; {late:.2f} s |")
    print(f"| Largest backlog | {max(backlogs):.2f} s |")
    print(f"| Cores: all (workers, service, acquisition) | {cores.sum():.2f} ({shares}) |")


if __name__ == "__main__":
    main()
