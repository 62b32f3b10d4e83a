"""The labels of a run and of its steps, after people's edits.

A step's value is its own, or else the run's. It has its own from the schedule (the step, a loop
around it or a prompt before it) and from edits of that step. An edit of the run leaves these
alone, unless it `replaces_steps`. The exception is that excluding a run excludes every step.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from daq_service.recording.annotations import Edit
from daq_service.recording.records import RunHeader, StepLog

Values = dict[str, Any]  # by the names of the fields of `Labels`

_RECORDED = ("label", "severity", "specimen")


@dataclass(frozen=True, slots=True)
class Labels:
    """The labels of the run as a whole."""

    label: str | None
    severity: float | None
    specimen: str | None
    excluded: bool = False
    note: str | None = None


def values_of(edit: Edit) -> Values:
    """What the edit sets. Empty text removes a value."""
    given = {name: getattr(edit, name) for name in (*_RECORDED, "note")}
    given["excluded"] = edit.exclude
    return {name: None if v == "" else v for name, v in given.items() if v is not None}


def undone_times(edits: Sequence[Edit]) -> set[int]:
    """The edits that are taken back. An undo that is itself undone takes nothing back."""
    undone: set[int] = set()
    for edit in reversed(edits):
        if edit.undoes_ns is not None and edit.time_ns not in undone:
            undone.add(edit.undoes_ns)
    return undone


class Labelling:
    def __init__(self, header: RunHeader, edits: Sequence[Edit]) -> None:
        undone, schedule = undone_times(edits), header.schedule or {}
        self._edits = [(edit, values_of(edit)) for edit in edits if edit.time_ns not in undone]
        recorded = {name: getattr(header, name) for name in _RECORDED}
        self.changed: Values = {}  # what edits of the run have set
        for edit, values in self._edits:
            if edit.step is None:
                self.changed |= values
        self.of_run = Labels(**recorded | self.changed)
        self._defaults = {n: schedule.get(n) if v is None else v for n, v in recorded.items()}
        self._inherited = {"excluded": False, "note": None} | self._defaults | self.changed
        self._stated = set(_stated_by(schedule.get("steps")))

    def of_step(self, log: StepLog) -> Values:
        return self._inherited | self.own(log)

    def own(self, log: StepLog) -> Values:
        """A step's log does not say where a value came from.

        One that equals the run's counts as inherited, unless some step of the schedule states it.
        """
        own = {
            name: value
            for name in _RECORDED
            if (value := getattr(log, name)) is not None
            and (value != self._defaults[name] or (name, value) in self._stated)
        }
        for edit, values in self._edits:
            if edit.step is None and edit.replaces_steps:
                own = {name: value for name, value in own.items() if name not in values}
            elif edit.step is None:
                if edit.exclude and own.get("excluded") is False:
                    del own["excluded"]
            elif edit.step == log.step and edit.repeat in (None, log.repeat):
                own |= values
        return own


def _stated_by(part: object) -> Iterator[tuple[str, object]]:
    """The labels that a part of a schedule states, at any depth of loops."""
    if isinstance(part, dict):
        yield from ((name, part[name]) for name in _RECORDED if part.get(name) is not None)
        part = list(part.values())
    if isinstance(part, list):
        for inner in part:
            yield from _stated_by(inner)
