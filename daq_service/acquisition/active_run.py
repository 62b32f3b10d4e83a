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
    described: bool = False


class ActiveRun:
    """Used by the recorder's thread. A disk fault sets `fault`; only `sync` raises it."""

    def __init__(self, rig: Rig, header: RunHeader, feed: Feed) -> None:
        self.header = header
        self.fault: str | None = None
        self._rig = rig
        self._started_monotonic = time.monotonic()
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

    def add(self, read: ReadBlock, paused_because: str | None = None) -> None:
        """The block's sample indices count from the start of the process, not of this run."""
        info, block = read.info, read.block
        track = self._tracks.setdefault(info.name, _Track())
        if track.offset is None:
            began = read.read_monotonic - block.samples.shape[1] / info.sample_rate_hz
            late_s = max(0.0, began - self._started_monotonic)
            missed = round(late_s * info.sample_rate_hz) if track.lost_because else 0
            track.offset = block.first_sample - missed
        if not track.described:
            track.described = True
            self.note(info)
        if paused_because:
            self.lose(info.name, paused_because)
            return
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

    def is_in_place(self) -> bool:
        return self._writer is None or self._writer.is_in_place()

    def go_on_as(self, header: RunHeader, cause: str) -> "ActiveRun":
        """A new run with the same sample indices. All that this one recorded is its first gap."""
        now_ns = time.time_ns()
        self.close(RunEnd(now_ns, "failed", cause))
        successor = ActiveRun(self._rig, header, self._feed)
        successor.note(Event(now_ns, "recorder", cause))
        for source, track in self._tracks.items():
            successor._tracks[source] = _Track(track.offset)
            successor.lose(source, cause)
        return successor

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
