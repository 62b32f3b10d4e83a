"""Writes a simulated campaign as runs, laid out as a live schedule would leave them."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from daq_service.errors import InputError
from daq_service.recording.records import RunEnd, RunHeader, StepLog
from daq_service.recording.space import bytes_per_second, free_bytes
from daq_service.recording.writer import RunWriter, new_run_id
from rigwatch_drivers.block import Block
from rigwatch_simulators.campaign import SOURCE, CampaignPoint, Specimen, Trial, point_s
from rigwatch_simulators.settings import SimulatorSettings

_RIG_NAME = "simulated-dataset"


@dataclass(frozen=True, slots=True)
class Campaign:
    specimens: Sequence[Specimen]
    points: Sequence[CampaignPoint]
    record_s: float
    settings: SimulatorSettings
    seed: int

    def write(self, runs_dir: Path, advance: Callable[[], None]) -> list[RunHeader]:
        """One run a specimen, the last of them ending now. `advance` is called for each point."""
        run_s = len(self.points) * point_s(self.record_s)
        needed = bytes_per_second({SOURCE: self.settings}) * run_s * len(self.specimens)
        if needed > (free := free_bytes(runs_dir)):
            raise InputError(
                f"{runs_dir}: the runs need {needed / 1e9:.1f} GB, but {free / 1e9:.1f} GB is "
                "free; ask for fewer seconds, repeats or channels"
            )
        now_ns = time.time_ns()
        return [
            self._write_run(
                runs_dir,
                place,
                now_ns - round((len(self.specimens) - place) * run_s * 1e9),
                advance,
            )
            for place in range(len(self.specimens))
        ]

    def _write_run(
        self, runs_dir: Path, place: int, started_ns: int, advance: Callable[[], None]
    ) -> RunHeader:
        specimen = self.specimens[place]
        trial = Trial(specimen, 1000 * self.seed + place, self.settings)
        rig = {
            "name": _RIG_NAME,
            "sources": {SOURCE: self.settings.model_dump(mode="json", exclude_defaults=True)},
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
        number = sample = 0
        time_ns = started_ns
        end = RunEnd(time_ns, "failed", "the simulation was interrupted")
        try:
            writer.write(trial.info)
            for point in self.points:
                log = None
                for conditions, samples in trial.visit(point, self.record_s):
                    if conditions.recorded and log is None:
                        log = StepLog(
                            time_ns, point.step, point.repeat, point.speed_rpm, point.load_percent
                        )
                        writer.write(log)
                    writer.write(Block(SOURCE, number, sample, 0, time_ns, conditions, samples))
                    number, sample = number + 1, sample + samples.shape[1]
                    time_ns = started_ns + round(sample * 1e9 / trial.info.sample_rate_hz)
                assert log
                writer.write(replace(log, end_ns=time_ns, completed=True))
                advance()
            end = RunEnd(time_ns, "completed")
        finally:
            writer.close(replace(end, time_ns=time_ns))
        return header
