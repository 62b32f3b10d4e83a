"""Scored windows, as they pass from the workers to the database and the operator."""

from dataclasses import dataclass

from rigwatch_models.monitor import MonitorKind, Result


@dataclass(frozen=True, slots=True)
class Row:
    """One monitor's result for one window. The first four fields are its key."""

    run_id: str
    channel: str  # names joined by "+" for a monitor of several
    model: str  # name@hash
    first_sample: int
    kind: MonitorKind
    time_ns: int
    speed_rpm: float | None
    load_percent: float | None
    step: int | None  # set only if the whole window lies in the step's recorded part
    repeat: int | None
    specimen: str | None
    result: Result


@dataclass(frozen=True, slots=True)
class Scored:
    """Every window of `task` that starts in [first_sample, end_sample) has its rows."""

    run_id: str
    task: str
    first_sample: int
    end_sample: int
