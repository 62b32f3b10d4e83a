"""One run while it is being recorded: its numbering, its gaps, and what a failed write costs."""

import logging
import time
from collections import deque
from dataclasses import dataclass

from daq_service.acquisition.clock import BlockPosition
from daq_service.acquisition.feed import Feed
from daq_service.recording.records import DriveLog, Event, Gap, RunEnd, RunHeader, StepLog
from daq_service.recording.writer import RunWriter
from daq_service.settings.rig import Rig
from rigwatch_drivers.block import Block, Conditions, Samples, SourceInfo

log = logging.getLogger(__name__)

RunRecord = SourceInfo | DriveLog | StepLog | Event | Gap

MAX_UNWRITTEN_NOTES = 10_000


@dataclass(slots=True)
class _Track:
    """One source in this run."""

    offset: int | None = None  # the process's sample index at this run's sample 0
    number: int = 0
    end_sample: int = 0  # of what is on disk
    stretch_start: int = 0
    lost_because: str | None = None


class ActiveRun:
    """Used by the recorder's thread, but for `sync`. No method raises for a disk fault."""

    def __init__(self, rig: Rig, header: RunHeader, feed: Feed) -> None:
        self.header = header
        self.fault: str | None = None
        self._rig = rig
        self._feed = feed
        self._writer: RunWriter | None = None
        self._tracks: dict[str, _Track] = {}
        self._unwritten: deque[RunRecord] = deque(maxlen=MAX_UNWRITTEN_NOTES)
        self._write()

    def note(self, note: RunRecord) -> None:
        """Write it now, or as soon as the disk works again."""
        self._unwritten.append(note)
        self._write()

    def lose(self, source: str, cause: str) -> None:
        track = self._tracks.setdefault(source, _Track())
        if track.lost_because is None:
            track.lost_because = cause
            self.note(Gap(time.time_ns(), source, track.end_sample, None, cause))

    def add(
        self,
        info: SourceInfo,
        place: BlockPosition,
        conditions: Conditions,
        samples: Samples,
        read_monotonic: float,
    ) -> None:
        track = self._tracks.setdefault(info.name, _Track())
        if track.offset is None:
            late_s = max(0, place.time_ns - self.header.started_ns) / 1e9
            missed = round(late_s * info.sample_rate_hz) if track.lost_because else 0
            track.offset = place.first_sample - missed
            self.note(info)
        first = place.first_sample - track.offset
        broken = first != track.end_sample
        start = first if broken else track.stretch_start
        block = Block(info.name, track.number, first, start, place.time_ns, conditions, samples)
        if not self._write(block):
            self.lose(info.name, self.fault or "")
            return
        if broken:
            cause = track.lost_because or "the source was interrupted"
            self.note(Gap(place.time_ns, info.name, track.end_sample, first, cause))
        track.number, track.end_sample = track.number + 1, block.end_sample
        track.stretch_start, track.lost_because = start, None
        self._feed.block(self.header.run_id, info, block, read_monotonic)

    def sync(self) -> None:
        if self._writer:
            self._writer.sync()

    def close(self, end: RunEnd) -> None:
        self._write()
        if self._writer:
            try:
                self._writer.close(end)
            except OSError as error:
                self._fail(error)
            self._feed.entry(self.header.run_id, end)

    def _write(self, block: Block | None = None) -> bool:
        """Write the waiting notes, then the block."""
        try:
            if self._writer is None:
                self._writer = RunWriter(self._rig.runs_dir, self.header, self._rig.storage)
                self._feed.entry(self.header.run_id, self.header)
            while self._unwritten:
                self._writer.write(self._unwritten[0])
                self._feed.entry(self.header.run_id, self._unwritten.popleft())
            if block:
                self._writer.write(block)
        except OSError as error:
            self._fail(error)
            return False
        if block or not self._tracks:
            self.fault = None
        return True

    def _fail(self, error: OSError) -> None:
        fault = f"cannot write to {self._rig.runs_dir}: {error.strerror or error}"
        if self.fault is None:
            log.error("%s", fault)
            self._unwritten.append(Event(time.time_ns(), "recorder", fault))
        self.fault = fault
