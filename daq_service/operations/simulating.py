"""Writes labelled runs of the simulated rig."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from daq_service.errors import InputError
from daq_service.service.interface import ProgressBar, no_bar
from daq_service.simulators.dataset import Campaign
from rigwatch_simulators.campaign import EXPERIMENTS, matrix
from rigwatch_simulators.settings import SimulatorSettings

MAX_POINTS = 100_000


class SimulatedRun(NamedTuple):
    run: Path
    label: str | None
    severity: float | None
    steps: int


def simulated_source(
    rate_hz: float, accelerometers: int = 1, *, currents: bool = False, tachometer: bool = False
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
    experiment: str = "helical",
    labels: Sequence[str] = (),
    repeats: int = 2,
    record_s: float = 2.0,
    seed: int = 0,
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
    with progress("Simulating", len(specimens) * len(points)) as advance:
        headers = Campaign(specimens, points, record_s, source, seed).write(runs_dir, advance)
    return [SimulatedRun(runs_dir / h.run_id, h.label, h.severity, len(points)) for h in headers]
