"""One run while it is being recorded: its sample indices, its gaps and its failed writes."""

import logging
import time
from collections import deque
from dataclasses import dataclass, replace

from daq_service.acquisition.feed import Feed, ReadBlock
from daq_service.recording.records import DriveLog, Event, Gap, RunEnd, RunHeader, StepLog
from daq_service.recording.writer import RunWriter
from daq_service.settings.rig import Rig
from rigwatch_drivers.block import Block, SourceInfo

log = logging.getLogger(__name__)

RunRecord = SourceInfo | DriveLog | StepLog | Event | Gap

MAX_UNWRITTEN_NOTES = 10_000


@dataclass(slots=True)
class _Track:
    """One source in this run."""

    offset: int | None = None  # the process's sample index at this run's sample 0
    end_sample: int = 0  # of what is on disk
    stretch_start: int = 0
    lost_because: str | None = None


class ActiveRun:
    """Used by the recorder's thread. A disk fault sets `fault`; only `sync` raises it."""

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

    def add(self, read: ReadBlock) -> None:
        """The block's sample indices count from the start of the process, not of this run."""
        info, block = read.info, read.block
        track = self._tracks.setdefault(info.name, _Track())
        if track.offset is None:
            late_s = max(0, block.time_ns - self.header.started_ns) / 1e9
            missed = round(late_s * info.sample_rate_hz) if track.lost_because else 0
            track.offset = block.first_sample - missed
            self.note(info)
        first = block.first_sample - track.offset
        broken = first != track.end_sample
        start = first if broken else track.stretch_start
        if not (written := self._write(replace(block, first_sample=first, stretch_start=start))):
            self.lose(info.name, self.fault or "")
            return
        if broken:
            cause = track.lost_because or "the source was interrupted"
            self.note(Gap(block.time_ns, info.name, track.end_sample, first, cause))
        track.end_sample, track.stretch_start, track.lost_because = written.end_sample, start, None
        self._feed.block(self.header.run_id, read._replace(block=written))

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

    def _write(self, block: Block | None = None) -> Block | None:
        """Write the waiting notes, then the block. Returns the block as written, if it was."""
        try:
            if self._writer is None:
                self._writer = RunWriter(self._rig.runs_dir, self.header, self._rig.storage)
                self._feed.entry(self.header.run_id, self.header)
            while self._unwritten:
                self._writer.write(self._unwritten[0])
                self._feed.entry(self.header.run_id, self._unwritten.popleft())
            if block:
                block = self._writer.write_next(block)
        except OSError as error:
            self._fail(error)
            return None
        if block or not self._tracks:
            self.fault = None
        return block

    def _fail(self, error: OSError) -> None:
        fault = f"cannot write to {self._rig.runs_dir}: {error.strerror or error}"
        if self.fault is None:
            log.error("%s", fault)
            self._unwritten.append(Event(time.time_ns(), "recorder", fault))
        self.fault = fault
