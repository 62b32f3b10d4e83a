"""What a run holds beside its samples. These fields are format version 1: add, never change."""

from dataclasses import dataclass, field
from typing import Any, Literal

from rigwatch_drivers.block import Block, SourceInfo
from rigwatch_drivers.protocols import DriveReading

FORMAT_VERSION = 1

# "buffer" is the rolling recording between schedules; every other kind is kept.
RunKind = Literal["schedule", "manual", "buffer", "replay"]
Outcome = Literal["completed", "stopped", "tripped", "failed"]


@dataclass(frozen=True, slots=True)
class RunHeader:
    run_id: str  # also the name of the run's folder, until a person renames that
    kind: RunKind
    rig_name: str
    started_ns: int  # UTC, like every `_ns` time
    rig: dict[str, Any] = field(default_factory=dict)  # the rig file, without its secrets
    schedule: dict[str, Any] | None = None
    specimen: str | None = None
    label: str | None = None
    severity: float | None = None
    replay_of: str | None = None
    format_version: int = FORMAT_VERSION


@dataclass(frozen=True, slots=True)
class DriveLog:
    time_ns: int
    commanded_rpm: float
    load_percent: float | None
    reading: DriveReading


@dataclass(frozen=True, slots=True)
class StepLog:
    """A test point's recorded part: written when it begins, and again with its end."""

    time_ns: int
    step: int
    repeat: int | None
    speed_rpm: float | None  # the set-point; None for a profile
    load_percent: float | None
    name: str | None = None
    specimen: str | None = None
    label: str | None = None
    severity: float | None = None
    end_ns: int | None = None
    completed: bool = False  # an interrupted step is repeated under the same number


@dataclass(frozen=True, slots=True)
class Event:
    time_ns: int
    kind: str  # start, pause, resume, stop, trip, reset, prompt, source, ...
    text: str


@dataclass(frozen=True, slots=True)
class Gap:
    """Samples `first_sample` up to `end_sample` are not on disk."""

    time_ns: int
    source: str
    first_sample: int
    end_sample: int | None  # None if the run ended inside the gap
    cause: str


@dataclass(frozen=True, slots=True)
class RunEnd:
    time_ns: int
    outcome: Outcome
    cause: str = ""


Record = SourceInfo | Block | DriveLog | StepLog | Event | Gap
