"""What a segment holds, in brief. It is saved beside the segment as NNNNNN.index.

With the index, a reader need not read the samples. It stays when its segment is deleted, and tells
exactly what a cut or missing segment held. Without it, the digest comes from reading the segment.
Its three lines are read one at a time: Contents, Marks, DriveLogs.
"""

from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import TypeVar

from daq_service.processes.atomic_files import replacing
from daq_service.recording.codec import Stored
from daq_service.recording.lines import decode_line, encode_line
from daq_service.recording.records import DriveLog, Event, Gap, RunEnd, StepLog
from rigwatch_drivers.block import Block, SourceInfo

_MARK_BYTES = 1 << 20  # a seek reads at most this much that it does not need


@dataclass(frozen=True, slots=True)
class Span:
    """Consecutive samples of one stretch and one test point."""

    source: str
    first_sample: int
    end_sample: int
    stretch_start: int
    time_ns: int
    step: int | None  # set only within a step's recorded part
    repeat: int | None


@dataclass(slots=True)
class Contents:
    size: int = 0  # of the segment, in bytes
    keep: bool = False  # some block in it is to be kept
    sources: list[SourceInfo] = field(default_factory=list)
    spans: list[Span] = field(default_factory=list)
    steps: list[StepLog] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    end: RunEnd | None = None


@dataclass(slots=True)
class Marks:
    """For each source, (first sample, byte offset) of some of its blocks."""

    sources: dict[str, list[tuple[int, int]]] = field(default_factory=dict)


@dataclass(slots=True)
class DriveLogs:
    logs: list[DriveLog] = field(default_factory=list)


IndexPart = TypeVar("IndexPart", Contents, Marks, DriveLogs)
_PARTS = (Contents, Marks, DriveLogs)


class Digest:
    """Fed a segment's records in order, by its writer or by a reader."""

    def __init__(self) -> None:
        self.contents = Contents()
        self.marks = Marks()
        self.drive = DriveLogs()
        self._latest_span: dict[str, int] = {}

    def add(self, record: Stored | None, offset: int) -> None:
        contents = self.contents
        match record:
            case Block():
                self._add_block(record, offset)
            case DriveLog():
                self.drive.logs.append(record)
            case SourceInfo() if record not in contents.sources:
                contents.sources.append(record)
            case StepLog():
                contents.steps.append(record)
            case Event():
                contents.events.append(record)
            case Gap():
                contents.gaps.append(record)
            case RunEnd():
                contents.end = record

    def _add_block(self, block: Block, offset: int) -> None:
        conditions, spans = block.conditions, self.contents.spans
        self.contents.keep |= conditions.keep
        marks = self.marks.sources.setdefault(block.source, [])
        if not marks or offset - marks[-1][1] >= _MARK_BYTES:
            marks.append((block.first_sample, offset))
        point = (conditions.step, conditions.repeat) if conditions.recorded else (None, None)
        if (index := self._latest_span.get(block.source)) is not None:
            span = spans[index]
            follows = (span.end_sample, span.stretch_start, span.step, span.repeat)
            if follows == (block.first_sample, block.stretch_start, *point):
                spans[index] = replace(span, end_sample=block.end_sample)
                return
        self._latest_span[block.source] = len(spans)
        where = (block.first_sample, block.end_sample, block.stretch_start)
        spans.append(Span(block.source, *where, block.time_ns, *point))

    def save(self, segment: Path, *, sync: bool = False) -> None:
        with replacing(index_path(segment), sync=sync) as file:
            file.write(b"".join(map(encode_line, (self.contents, self.marks, self.drive))))


def index_path(segment: Path) -> Path:
    return segment.with_suffix(".index")


def load_part(segment: Path, part: type[IndexPart]) -> IndexPart | None:
    """None if the index is absent, or that line of it is damaged."""
    try:
        with index_path(segment).open("rb") as file:
            return decode_line(next(islice(file, _PARTS.index(part), None), b""), [part])
    except FileNotFoundError:
        return None
