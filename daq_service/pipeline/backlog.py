"""What each run still owes the database. Thread-safe and free of I/O.

A task owns a set of window starts. Each start is `free` until the live path or catch-up claims
it, and `owed` until its rows are committed. A claim that cannot be honoured is given back, so
every window is scored; the database's key makes sure that it is stored once.
"""

import threading
from dataclasses import dataclass, field
from pathlib import Path

from daq_service.recording.ranges import Ranges
from daq_service.scoring.attachments import ENDLESS
from daq_service.scoring.tasks import Task


@dataclass(eq=False)
class TaskBacklog:
    """One task in one run."""

    run_backlog: "RunBacklog"
    task: Task
    length: int
    hop: int
    free: Ranges = field(default_factory=Ranges)
    pending: Ranges = field(default_factory=Ranges)
    live_frontier: int = ENDLESS  # the live path will claim what starts from here on


@dataclass(eq=False)
class RunBacklog:
    """One run."""

    run_id: str
    path: Path
    task_backlogs: dict[str, TaskBacklog] = field(default_factory=dict)
    reached: dict[str, int] = field(default_factory=dict)  # by source: the end of what is on disk
    recording: bool = True
    final: bool = False  # `reached` and the accounts are final


@dataclass(frozen=True, slots=True)
class UnscoredSpan:
    task_backlog: TaskBacklog
    first_sample: int
    end_sample: int


class Backlog:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._run_backlogs: dict[str, RunBacklog] = {}

    def run_backlogs(self) -> list[RunBacklog]:
        with self._lock:
            return list(self._run_backlogs.values())

    def run_backlog(self, run_id: str, path: Path, *, recording: bool) -> RunBacklog:
        with self._lock:
            return self._run_backlogs.setdefault(
                run_id, RunBacklog(run_id, path, recording=recording)
            )

    def forget(self, run_backlog: RunBacklog) -> None:
        with self._lock:
            self._run_backlogs.pop(run_backlog.run_id, None)

    def own(
        self, run_backlog: RunBacklog, task: Task, length: int, hop: int, starts: Ranges
    ) -> TaskBacklog:
        with self._lock:
            task_backlog = run_backlog.task_backlogs.setdefault(
                task.key, TaskBacklog(run_backlog, task, length, hop)
            )
            for span in starts:
                task_backlog.free.add(*span)
                task_backlog.pending.add(*span)
            return task_backlog

    def claim(self, task_backlog: TaskBacklog, first: int, end: int) -> None:
        with self._lock:
            task_backlog.free.remove(first, end)

    def give_back(self, task_backlog: TaskBacklog, first: int, end: int) -> None:
        with self._lock:
            for span in task_backlog.pending.within(first, end):
                task_backlog.free.add(*span)

    def mark_stored(self, task_backlog: TaskBacklog, first: int, end: int) -> None:
        """These starts are committed, or no longer this task's."""
        with self._lock:
            task_backlog.free.remove(first, end)
            task_backlog.pending.remove(first, end)

    def next_unscored(self) -> UnscoredSpan | None:
        """The run being recorded comes first, and within a run the earliest samples."""
        with self._lock:
            for run_backlog in sorted(
                self._run_backlogs.values(), key=lambda run_backlog: not run_backlog.recording
            ):
                spans = [
                    UnscoredSpan(task_backlog, *span)
                    for task_backlog in run_backlog.task_backlogs.values()
                    if (span := next(task_backlog.free.within(0, _horizon(task_backlog)), None))
                ]
                if spans:
                    return min(spans, key=lambda unscored: unscored.first_sample)
            return None

    def has_pending(
        self, run_backlog: RunBacklog, source: str | None = None, first: int = 0, end: int = ENDLESS
    ) -> bool:
        """Whether any window that touches these samples still lacks its rows."""
        with self._lock:
            return any(
                next(
                    task_backlog.pending.within(
                        first - task_backlog.length, min(end, _end(task_backlog))
                    ),
                    None,
                )
                for task_backlog in run_backlog.task_backlogs.values()
                if source in (None, task_backlog.task.source)
            )

    def backlog_s(self) -> float:
        with self._lock:
            return sum(
                max(map(_backlog_s, run_backlog.task_backlogs.values()), default=0.0)
                for run_backlog in self._run_backlogs.values()
            )


def _end(task_backlog: TaskBacklog) -> int:
    run_backlog = task_backlog.run_backlog
    return run_backlog.reached.get(task_backlog.task.source, 0) if run_backlog.final else ENDLESS


def _complete_before(task_backlog: TaskBacklog) -> int:
    """A window that starts later may need samples that are not yet on disk."""
    reached = task_backlog.run_backlog.reached.get(task_backlog.task.source, 0)
    return reached if task_backlog.run_backlog.final else reached - task_backlog.length + 1


def _horizon(task_backlog: TaskBacklog) -> int:
    return min(task_backlog.live_frontier, _complete_before(task_backlog))


def _backlog_s(task_backlog: TaskBacklog) -> float:
    pending = sum(
        end - first for first, end in task_backlog.pending.within(0, _complete_before(task_backlog))
    )
    return pending / task_backlog.task.monitor_spec.sample_rate_hz
