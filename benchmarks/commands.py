"""How long commands and endpoints keep a person waiting, and how that grows. Linux only.

python -m benchmarks.commands [waits] [score] [commands] [training] [endpoints]
"""

import os
import sys
import time
from functools import partial
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

from benchmarks import commands_inputs as inputs
from benchmarks.commands_inputs import CHANNEL, RATE_HZ, RPM
from benchmarks.growth import EXAMPLE_RIG, Cost, measure, print_growth, record
from benchmarks.history import timed_ms
from benchmarks.launch import chosen, json_lines, rigwatch, scratch, serving
from daq_service.settings.rig import load_rig

MODEL = ("--model", "starter:gear-severity")
SCORED_S = 600
WINDOW = 8192
SIZES = (1, 10)


def example_rig(folder: Path) -> Path:
    rigwatch("init", folder / "lab")
    return folder / "lab" / "rig.yaml"


def waits() -> None:
    """Wall time, with the example rig's service running beside the command."""
    print("| Command | Median wall time | Target |\n|---|--:|--:|")

    def row(name: str, *arguments: object, target: str = "", repeats: int = 3) -> None:
        taken_s = timed_ms(partial(rigwatch, *arguments), repeats) / 1000
        print(f"| `rigwatch {name}` | {taken_s:.2f} s | {target} |")

    with scratch() as folder:
        rig, began = example_rig(folder), time.perf_counter()
        with serving(rig):
            print(
                f"| `rigwatch serve`, until ready; once | {time.perf_counter() - began:.2f} s | |"
            )
            for name in ("--help", "status", "stop"):
                row(name, name, target="0.3 s", repeats=11)
            for name in ("ack", "reload"):
                row(name, name)
            row("runs list", "runs", "list", "--rig", rig)
        for name in ("check", "doctor"):
            row(name, name, rig)


def score() -> None:
    """Wall time of the whole command, start-up included."""
    print(f"| `score` of one channel, {SCORED_S} s, one core | Median | Real time | Target |")
    print("|---|--:|--:|--:|")
    with scratch() as folder:
        run = inputs.damaged_run(folder / "one", SCORED_S)
        rigwatch("runs", "export", run, "--out", folder / "one.tdms")
        cases = {
            "A run": [run],
            "A TDMS file": [folder / "one.tdms"],
            "A run of seven channels": [record(folder, SCORED_S), "--channel", "gearbox_z"],
        }
        cores = os.sched_getaffinity(0)
        os.sched_setaffinity(0, {min(cores)})
        try:
            for name, arguments in cases.items():
                found = [row["status"] for row in json_lines("score", *arguments, *MODEL)]
                judged = found.count("ok") + found.count("unfamiliar")
                if judged < 0.99 * SCORED_S * RATE_HZ / WINDOW:  # a run begins by settling
                    sys.exit(f"{name}: only {judged} windows reached the model")
                taken_s = timed_ms(partial(rigwatch, "score", *arguments, *MODEL), 3) / 1000
                print(f"| {name} | {taken_s:.2f} s | {SCORED_S / taken_s:.0f}x | 300x |")
        finally:
            os.sched_setaffinity(0, cores)


def command_costs(size: int) -> dict[str, Cost]:
    with scratch() as folder:
        data = folder / "data"
        run = inputs.damaged_run(data, 1, repeats=10 * size)
        steady = inputs.damaged_run(folder / "steady", 10 * size)
        stated = ("--rate", RATE_HZ, "--rpm", RPM, "--bearing", 6205)
        costs = {
            f"diagnose, {name}, of 10 s": measure("diagnose", path, *stated)
            for name, path in ({"a run": steady} | inputs.foreign_files(steady, folder)).items()
        }
        schedule = inputs.long_schedule(folder / "schedule.yaml", 200 * size)
        archive = inputs.archive(run, folder / "archive", 100 * size)
        pattern = ("--pattern", "R{repeat}P{label}.mat", "--rate", RATE_HZ)
        here = ("--data", data)
        costs["check, 200 steps"] = measure("check", EXAMPLE_RIG, schedule)
        costs["manifest, 100 files"] = measure("manifest", archive, *pattern)
        on_the_run = {
            "score --save": (run, *MODEL, *here),
            "runs report": (run, "--out", folder / "report.html", *here),
            "runs export --estimates": (run, "--out", folder / "estimates.csv", *here),
            "runs export --per-step": (run, "--out", folder / "steps", "--format", "mat", *here),
            "runs annotate": (run, "--step", 1, "--label", "P6", *here),
        }
        for name, arguments in on_the_run.items():
            costs[f"{name}, 10 steps of 1 s"] = measure(*name.split(), *arguments)
        (data / "rigwatch.db").unlink()
        costs["catch-up, that run"] = measure("catch-up", *here)
        costs["runs delete, that run"] = measure("runs", "delete", run, "--yes", *here)
    return costs


def training_costs(size: int) -> dict[str, Cost]:
    """Ten severities at three speeds, twice. Each command extracts its features afresh."""
    with scratch() as folder:
        data, costs = folder / "data", {}
        for name, arguments in {
            "simulate dataset": (data, "--seconds", 0.5 * size, "--load-percent", 30),
            "train --method wpd-dcnn --hold-out repeat": (data, "--out", folder / "dcnn"),
            "train --method esn-vae": (data, "--out", folder / "vae"),
            "evaluate --method fda": (data,),
            "evaluate --model starter:gear-severity": (data,),
        }.items():
            os.environ["RIGWATCH_CACHE"] = str(folder / f"cache-{len(costs)}")
            costs[f"{name}, 60 points of 0.5 s"] = measure(*name.split(), *arguments)
    return costs


def endpoint_times_ms(size: int) -> dict[str, float]:
    with scratch() as folder:
        rig_file = example_rig(folder)
        rig = load_rig(rig_file)
        run = inputs.damaged_run(rig.data_dir, 1, repeats=10 * size)
        rigwatch("score", run, *MODEL, "--save", "--rig", rig_file)
        middle_s = inputs.past_runs(rig, 100 * size)
        inputs.long_schedule(rig.schedules_dir / "long.yaml", 200 * size)
        queries = {
            "/api/runs": {},
            "/api/specimens": {},
            "/api/quantities": {},
            "/api/trend": {"channel": "gearbox_z", "quantity": "severity"},
            "/api/locate": {"channel": "gearbox_z", "time_s": middle_s},
            "/api/runs/RUN": {},
            "/api/runs/RUN/signal": {"channel": CHANNEL, "first_sample": 5 * size * RATE_HZ},
            "/api/runs/RUN/report": {},
            "/api/runs/RUN/export": {"format": "tdms"},
            "/api/schedules/long.yaml": {},
            "/api/live": {},
            "/metrics": {},
        }
        opener, times_ms = build_opener(ProxyHandler({})), {}

        def fetch(url: str) -> None:
            with opener.open(url) as response:
                response.read()

        with serving(rig_file) as client:
            for path, query in queries.items():
                url = f"{client.url}{path.replace('RUN', run.name)}?{urlencode(query)}"
                repeats = 1 if path.endswith(("report", "export")) else 5
                times_ms[path] = timed_ms(partial(fetch, url), repeats)
    return times_ms


def commands() -> None:
    print_growth(*map(command_costs, SIZES), "as named", "ten times")


def training() -> None:
    print_growth(*map(training_costs, SIZES), "as named", "ten times")


def endpoints() -> None:
    usual, large = map(endpoint_times_ms, SIZES)
    print("| GET | 100 runs, RUN of 10 steps, 200 in the schedule | Ten times | Ratio |")
    print("|---|--:|--:|--:|")
    for path, ms in usual.items():
        print(f"| `{path}` | {ms:.0f} ms | {large[path]:.0f} ms | {large[path] / ms:.1f} |")


def main() -> None:
    tables = {table.__name__: table for table in (waits, score, commands, training, endpoints)}
    for name in chosen(tables):
        tables[name]()
        print(flush=True)


if __name__ == "__main__":
    main()
