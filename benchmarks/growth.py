"""How each command on recordings grows, from a run to one ten times as long. Linux only."""

import argparse
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.launch import command, scratch
from daq_service.recording.records import RunEnd, RunHeader
from daq_service.recording.writer import RunWriter
from daq_service.settings.rig import load_rig
from rigwatch_drivers.block import Block, Conditions
from rigwatch_simulators.clock import SteppedClock
from rigwatch_simulators.rig import SimulatedRig

EXAMPLE_RIG = Path(__file__).parents[1] / "config" / "rig.yaml"
FORMATS = ("tdms", "h5", "mat", "csv")

Cost = tuple[float, float]


def record(folder: Path, seconds: float) -> Path:
    """The example rig's seven channels."""
    rig = load_rig(EXAMPLE_RIG, folder)
    source = SimulatedRig(rig.simulation, clock=SteppedClock()).source(
        "chassis", rig.sources["chassis"]
    )
    info, start_ns = source.open(), time.time_ns()
    writer = RunWriter(folder / "runs", RunHeader("run", "manual", rig.name, start_ns))
    writer.write(info)
    first = number = 0
    while first < seconds * info.sample_rate_hz:
        time_ns = start_ns + round(first * 1e9 / info.sample_rate_hz)
        block = Block(info.name, number, first, 0, time_ns, Conditions(890, 0), source.read())
        writer.write(block)
        first, number = block.end_sample, number + 1
    writer.close(RunEnd(time_ns, "completed"))
    return writer.path


def measure(*arguments: object) -> Cost:
    """CPU seconds, and the sum of its processes' greatest resident sizes in MB."""
    before, peaks = sum(psutil.Process().cpu_times()[2:4]), {}
    with psutil.Popen(command(*arguments), stdout=subprocess.DEVNULL) as child:
        while child.poll() is None:
            with suppress(psutil.NoSuchProcess, OSError, IndexError):
                for process in (child, *child.children(recursive=True)):
                    status = Path(f"/proc/{process.pid}/status").read_text()
                    peaks[process.pid] = int(status.split("VmHWM:")[1].split()[0]) / 1000
            time.sleep(0.05)
    if child.returncode:
        sys.exit(f"failed: {' '.join(child.args)}")
    return sum(psutil.Process().cpu_times()[2:4]) - before, sum(peaks.values())


def measure_all(seconds: float) -> dict[str, Cost]:
    with scratch() as folder:
        run = record(folder, seconds)
        model = ("--model", "starter:gear-severity", "--channel", "gearbox_z")
        results = {
            "replay": measure("replay", run, *model, "--data", folder / "replayed"),
            "runs verify": measure("runs", "verify", run),
            "runs list": measure("runs", "list", "--data", folder),
        }
        for suffix in FORMATS:
            out = folder / f"export.{suffix}"
            results[f"runs export, .{suffix}"] = measure("runs", "export", run, "--out", out)
            results[f"inspect, .{suffix}"] = measure("inspect", out)
            out.unlink()
    return results


def print_growth(short: dict[str, Cost], long: dict[str, Cost], a: str, b: str) -> None:
    """`a` and `b` name the two sizes."""
    print(f"| Command | CPU s, {a} | CPU s, {b} | Ratio | MB, {a} | MB, {b} | Ratio |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name, (cpu_s, mb) in short.items():
        long_cpu_s, long_mb = long[name]
        print(
            f"| {name} | {cpu_s:.1f} | {long_cpu_s:.1f} | {long_cpu_s / cpu_s:.1f} "
            f"| {mb:.0f} | {long_mb:.0f} | {long_mb / mb:.2f} |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=30, help="of the shorter run")
    seconds = parser.parse_args().seconds
    short, long = measure_all(seconds), measure_all(10 * seconds)
    print_growth(short, long, f"{seconds:g} s run", f"{10 * seconds:g} s run")


if __name__ == "__main__":
    main()
