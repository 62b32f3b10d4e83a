"""Writes one simulated specimen as a run, in the same form as a live schedule records it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from daq_service.recording.records import RunEnd, RunHeader, StepLog
from daq_service.recording.writer import RunWriter, new_run_id
from rigwatch_drivers.block import Block
from rigwatch_simulators.campaign import SOURCE, CampaignPoint, Specimen, Trial
from rigwatch_simulators.settings import SimulatorSettings

_RIG_NAME = "simulated-dataset"


def write_run(
    runs_dir: Path,
    specimen: Specimen,
    points: Sequence[CampaignPoint],
    record_s: float,
    source: SimulatorSettings,
    seed: int,
    started_ns: int,
    advance: Callable[[], None],
) -> Path:
    """Returns the run's folder. `advance` is called for each point."""
    trial = Trial(specimen, seed, source)
    rig = {
        "name": _RIG_NAME,
        "sources": {SOURCE: source.model_dump(mode="json", exclude_defaults=True)},
        "simulation": trial.simulation.model_dump(mode="json", exclude_defaults=True),
    }
    header = RunHeader(
        new_run_id(started_ns),
        "schedule",
        _RIG_NAME,
        started_ns,
        rig,
        specimen=specimen.name,
        label=specimen.label,
        severity=specimen.severity,
    )
    writer = RunWriter(runs_dir, header)
    sample = 0
    time_ns = started_ns
    end = RunEnd(time_ns, "failed", "the simulation was interrupted")
    try:
        writer.write(trial.info)
        for point in points:
            log = None
            for conditions, samples in trial.visit(point, record_s):
                if conditions.recorded and log is None:
                    log = StepLog(
                        time_ns, point.step, point.repeat, point.speed_rpm, point.load_percent
                    )
                    writer.write(log)
                writer.write_next(Block(SOURCE, 0, sample, 0, time_ns, conditions, samples))
                sample += samples.shape[1]
                time_ns = started_ns + round(sample * 1e9 / trial.info.sample_rate_hz)
            assert log
            writer.write(replace(log, end_ns=time_ns, completed=True))
            advance()
        end = RunEnd(time_ns, "completed")
    finally:
        writer.close(replace(end, time_ns=time_ns))
    return runs_dir / header.run_id
