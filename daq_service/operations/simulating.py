"""Writes labelled runs of the simulated rig."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from daq_service.errors import InputError
from daq_service.recording.space import bytes_per_second, free_bytes
from daq_service.service.interface import ProgressBar, no_bar
from daq_service.simulators.dataset import write_run
from rigwatch_simulators.campaign import EXPERIMENTS, SOURCE, matrix, point_s
from rigwatch_simulators.settings import SimulatorSettings

MAX_POINTS = 100_000


class SimulatedRun(NamedTuple):
    run: Path
    label: str | None
    severity: float | None
    steps: int


def simulated_source(
    rate_hz: float, accelerometers: int, *, currents: bool, tachometer: bool
) -> SimulatorSettings:
    kinds = {f"accel_{place + 1}": "accelerometer" for place in range(accelerometers)}
    kinds |= {f"current_{phase}": "current" for phase in "uvw" if currents}
    kinds |= {"tachometer": "tachometer"} if tachometer else {}
    channels = {name: {"type": kind} for name, kind in kinds.items()}
    return SimulatorSettings.model_validate(
        {"driver": "simulator", "sample_rate_hz": rate_hz, "channels": channels}
    )


def simulate_dataset(
    data_dir: Path,
    source: SimulatorSettings,
    speeds_rpm: Sequence[float],
    loads_percent: Sequence[float],
    experiment: str,
    labels: Sequence[str],
    repeats: int,
    record_s: float,
    seed: int,
    progress: ProgressBar = no_bar,
) -> list[SimulatedRun]:
    """One run for each specimen of the experiment, or for those with one of `labels`."""
    known = dict.fromkeys(specimen.label for specimen in EXPERIMENTS[experiment])
    if unknown := [name for name in labels if name not in known]:
        raise InputError(f"--label {unknown[0]!r}: {experiment} has the states {', '.join(known)}")
    specimens = [s for s in EXPERIMENTS[experiment] if not labels or s.label in labels]
    if len(speeds_rpm) * len(loads_percent) * repeats > MAX_POINTS:
        raise InputError(f"a run can have {MAX_POINTS} points; ask for fewer repeats")
    points, runs_dir = matrix(speeds_rpm, loads_percent, repeats), data_dir / "runs"
    if blocking := next((p for p in (runs_dir, *runs_dir.parents) if p.is_file()), None):
        raise InputError(f"{blocking}: this is a file; name a folder for the runs")
    run_s, now_ns = len(points) * point_s(record_s), time.time_ns()
    needed = bytes_per_second({SOURCE: source}) * run_s * len(specimens)
    if needed > (free := free_bytes(runs_dir)):
        raise InputError(
            f"{runs_dir}: the runs need {needed / 1e9:.1f} GB, but {free / 1e9:.1f} GB is "
            "free; ask for fewer seconds, repeats or channels"
        )
    runs = []
    with progress("Simulating", len(specimens) * len(points)) as advance:
        for place, specimen in enumerate(specimens):
            started_ns = now_ns - round((len(specimens) - place) * run_s * 1e9)  # the last ends now
            own_seed = 1000 * seed + place
            path = write_run(
                runs_dir, specimen, points, record_s, source, own_seed, started_ns, advance
            )
            runs.append(SimulatedRun(path, specimen.label, specimen.severity, len(points)))
    return runs
