"""Deletes samples: the oldest of the rolling buffer, and those that a schedule's `keep` leaves out.

Only whole, finished segments are deleted. Each is listed in the run's annotations first. A
segment that lies around a trip or an alarm is never deleted.
"""

import os
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from daq_service.errors import InputError
from daq_service.recording.annotations import Dropped, Kept, append_annotation
from daq_service.recording.digest import index_path
from daq_service.recording.kept import KeptSamples
from daq_service.recording.naming import distinct_runs
from daq_service.recording.ranges import Range, merge
from daq_service.recording.run import Run, is_run
from daq_service.recording.segment import Segment
from daq_service.recording.space import BUFFER_RESUMES_S, free_bytes
from daq_service.settings.storage import Storage

ROLLED_OVER = "dropped from the rolling buffer"
ROLLED_OVER_UNSCORED = "dropped from the rolling buffer before it was scored"
NOT_KEPT = "deleted after scoring, as the schedule's keep asks"

# Given a run, a source and a range of samples: has every window that overlaps it been scored?
IsScored = Callable[[str, str, int, int], bool]


@dataclass(frozen=True, slots=True)
class _Candidate:
    run: Run
    segment: Segment
    ranges: list[tuple[str, int, int]]
    time_ns: Range


class Retention:
    """Used by one thread. It remembers what it has seen, so that a pass costs little."""

    def __init__(self, runs_dir: Path, scored: IsScored) -> None:
        self._runs_dir = runs_dir
        self._scored = scored
        self._known: set[str] = set()
        self._recording: dict[Run, int] = {}  # how many of its segments have been looked at
        self._buffer: list[_Candidate] = []  # oldest first
        self._unwanted: list[_Candidate] = []
        self._kept = KeptSamples()
        self.marks: deque[tuple[str, Kept]] = deque()  # any thread may add (run, mark)

    def tidy(self, storage: Storage, bytes_per_s: float = 0.0) -> set[Path]:
        """Deletes what is due, and returns the runs changed. After an OSError, call it again."""
        self._look_for_runs()
        growing = sum(self._follow(run, storage) for run in list(self._recording))
        self._buffer, self._unwanted = (
            [each for each in candidates if each.segment.size() is not None]
            for candidates in (self._buffer, self._unwanted)
        )
        # Room is left for the open segment, so that the size holds between passes too.
        growing = max(growing, storage.segment_bytes(rolling=True))
        excess = growing + sum(c.segment.size() or 0 for c in self._buffer) - storage.buffer_bytes
        # On a disk that is nearly full the buffer shrinks, so that it can go on above the reserve.
        room = storage.reserve_bytes + round(2 * BUFFER_RESUMES_S * bytes_per_s)
        lacking = room - free_bytes(self._runs_dir)
        due = [each for each in self._unwanted if self._is_due(each, storage)]
        if excess <= 0 and not due and not (lacking > 0 and self._buffer):
            return set()
        # Read after asking what is scored: an alarm's Kept is written before its rows count.
        for run in {*self._recording, *(each.run for each in self._buffer + due)}:
            self._note_kept(run)
        while self.marks:
            self._kept.add_mark(*self.marks.popleft())
        excess -= sum(each.segment.size() or 0 for each in self._buffer if self._is_kept(each))
        self._buffer = [each for each in self._buffer if not self._is_kept(each)]
        self._unwanted = [each for each in self._unwanted if not self._is_kept(each)]
        changed = set()
        for each in due:
            if not self._is_kept(each):
                _delete(each, NOT_KEPT)
                changed.add(each.run.path)
        for each in self._buffer:
            # A full disk raises an alarm, which must still find the samples that came before it.
            if excess <= 0 and (lacking <= 0 or self._is_recent(each, storage)):
                break
            size = each.segment.size() or 0
            excess, lacking = excess - size, lacking - size
            _delete(each, ROLLED_OVER if self._is_scored(each) else ROLLED_OVER_UNSCORED)
            changed.add(each.run.path)
        return changed

    def _look_for_runs(self) -> None:
        names = set(os.listdir(self._runs_dir)) if self._runs_dir.is_dir() else set()  # noqa: PTH208
        found = []
        for name in names - self._known:
            # A run whose header cannot be read is never touched. It may be just beginning.
            with suppress(InputError, FileNotFoundError):
                if is_run(self._runs_dir / name):
                    found.append(Run(self._runs_dir / name))
                    self._note_kept(found[-1])
                    self._known.add(name)
        if any(run.path.name != run.name for run in found):  # a person's copy is never touched
            counting = set(distinct_runs(self._runs_dir))
            found = [run for run in found if run.path in counting]
        for run in sorted(found, key=lambda run: run.header.started_ns):
            self._recording[run] = 0
            self._kept.add_run(run.path.name)

    def _follow(self, run: Run, storage: Storage) -> int:
        """Notes the run's finished segments. Returns the size of the buffer's open segment."""
        try:
            return self._follow_segments(run, storage)
        except (FileNotFoundError, NotADirectoryError):  # a person deleted or moved it
            del self._recording[run]
            return 0

    def _follow_segments(self, run: Run, storage: Storage) -> int:
        live, segments = run.live, run.segments()
        rolling = run.header.kind == "buffer"
        for segment in segments[self._recording[run] :]:
            self._kept.add_segment(run, segment, storage.around_alarm_s)
            if not segment.final:
                return (segment.size() or 0) if rolling else 0
            self._recording[run] += 1
            if rolling:
                self._buffer.append(_candidate(run, segment))
            elif segment.contents.spans and not segment.contents.keep:
                self._unwanted.append(_candidate(run, segment))
        if not live:
            self._kept.add_end(run, storage.around_alarm_s)
            self._note_kept(run)
            del self._recording[run]
        return 0

    def _note_kept(self, run: Run) -> None:
        for note in run.annotations():
            if isinstance(note, Kept):
                self._kept.add_mark(run.path.name, note)

    def _is_kept(self, each: _Candidate) -> bool:
        return self._kept.covers(each.run.path.name, each.ranges, each.time_ns)

    def _is_scored(self, each: _Candidate) -> bool:
        return all(self._scored(each.run.name, *where) for where in each.ranges)

    def _is_recent(self, each: _Candidate, storage: Storage) -> bool:
        """Whether an alarm that is raised now would keep it, as part of the time before it."""
        name = each.run.path.name
        later = self._kept.later_run(name)
        return any(run.path.name in (name, later) for run in self._recording) and any(
            self._kept.recorded(name, source) + self._kept.recorded(later, source)
            < end + _lead(each, source, storage)
            for source, _, end in each.ranges
        )

    def _is_due(self, each: _Candidate, storage: Storage) -> bool:
        """False while an alarm could still keep it: a new one, or one from a window not scored."""
        if self._is_recent(each, storage):
            return False
        for source, first, end in each.ranges:
            recorded = self._kept.recorded(each.run.path.name, source)
            watched_end = min(end + _lead(each, source, storage), recorded)
            if not self._scored(each.run.name, source, first, watched_end):
                return False
        return True


def _lead(each: _Candidate, source: str, storage: Storage) -> int:
    return round(storage.around_alarm_s * each.run.sources[source].sample_rate_hz)


def _candidate(run: Run, segment: Segment) -> _Candidate:
    spans, rates = segment.contents.spans, {i.name: i.sample_rate_hz for i in run.sources.values()}
    ranges = [
        (source, *where)
        for source in rates
        for where in merge((s.first_sample, s.end_sample) for s in spans if s.source == source)
    ]
    ends = [
        s.time_ns + round((s.end_sample - s.first_sample) * 1e9 / rates[s.source]) for s in spans
    ]
    first_ns = min((span.time_ns for span in spans), default=0)
    return _Candidate(run, segment, ranges, (first_ns, max(ends, default=0)))


def _delete(each: _Candidate, reason: str) -> None:
    segment, contents = each.segment, each.segment.contents
    rolling = each.run.header.kind == "buffer"

    def annotate() -> None:
        segment.save_index()
        for where in each.ranges:
            append_annotation(each.run.path, Dropped(*where, reason))

    try:
        annotate()
    except OSError:
        if not rolling:
            raise
        # On a full disk, only deleting makes room for the note. Until then it reads as missing.
        segment.path.unlink()
        annotate()
    segment.path.unlink(missing_ok=True)
    # Weeks of buffer would leave weeks of indexes. The first anchors the run's times.
    eventful = contents.events or contents.gaps or contents.steps or contents.end
    if rolling and not eventful and segment is not each.run.segments()[0]:
        index_path(segment.path).unlink(missing_ok=True)
