"""Scored windows and alarms, as they pass from the workers to the database and the operator."""

from dataclasses import dataclass
from typing import Literal

from rigwatch_models.monitor import Result

# Rows of a "bundle" go to `estimates`; the built-in monitors fill `indicators` and `findings`.
MonitorKind = Literal["bundle", "indicators", "currents", "diagnostics"]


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


@dataclass(frozen=True, slots=True)
class AlarmChange:
    """One step in the life of an alarm. The steps of one occurrence share `alarm_id`."""

    time_ns: int
    alarm_id: str
    run_id: str
    rule: str
    channel: str | None
    change: Literal["raised", "cleared", "acknowledged"]  # "raised" again when the level changes
    level: Literal["warning", "alarm"]
    text: str
    value: float | None = None
