"""Reads every byte of a run and says what is intact."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from daq_service.recording import chunks
from daq_service.recording.annotations import ANNOTATIONS
from daq_service.recording.folder import DESCRIPTION
from daq_service.recording.gaps import DAMAGED
from daq_service.recording.lines import split_line
from daq_service.recording.ranges import Range
from daq_service.recording.records import Gap
from daq_service.recording.segment import Segment
from rigwatch_drivers.block import Block


@dataclass(frozen=True, slots=True)
class DamagedBytes:
    file: str
    first_byte: int
    end_byte: int
    cause: str


@dataclass(frozen=True, slots=True)
class Verification:
    run_id: str
    state: str  # "finished", "recording" or "cut off"
    segments: int
    blocks: int
    samples: dict[str, int]  # intact ones, for each source
    gaps: list[Gap]  # everything that is not on disk, for whatever cause
    damage: list[DamagedBytes]

    @property
    def intact(self) -> bool:
        """All that was written is still there, except what was deleted on purpose."""
        lost = any(gap.cause == DAMAGED for gap in self.gaps)
        return not (lost or self.damage or self.state == "cut off")


class Verifier:
    """Collects the intact samples and the damaged bytes of the files it is shown."""

    def __init__(self, advance: Callable[[int], None] | None) -> None:
        self.held: dict[str, list[Range]] = {}
        self.damage: list[DamagedBytes] = []
        self.blocks = 0
        self._advance = advance

    def read_segment(self, segment: Segment) -> None:
        try:
            file = segment.path.open("rb", buffering=0)
        except FileNotFoundError:
            return
        name, reached = segment.path.name, len(chunks.FILE_START)
        with file:
            if file.read(reached) != chunks.FILE_START:
                reached = 0
            for found in chunks.scan(file):
                if found.offset > reached:
                    self.damage.append(DamagedBytes(name, reached, found.offset, "unreadable"))
                if isinstance(block := found.record, Block) and not self._add(block):
                    self.damage.append(
                        DamagedBytes(name, found.offset, found.end, "repeated samples")
                    )
                if self._advance:
                    self._advance(found.end - reached)
                reached = found.end
            file.seek(reached)
            tail = file.read()
        size, written = reached + len(tail), segment.contents.size
        if not segment.final:
            return
        if tail and not chunks.is_ending(tail):
            self.damage.append(DamagedBytes(name, reached, size, "unreadable"))
        if size < written:
            self.damage.append(DamagedBytes(name, size, written, "cut from the end"))

    def read_side_files(self, folder: Path, indexes: Iterable[Path]) -> None:
        for path in (folder / DESCRIPTION, folder / ANNOTATIONS, *indexes):
            at = 0
            for line in path.read_bytes().splitlines(keepends=True) if path.exists() else []:
                if not split_line(line):
                    self.damage.append(DamagedBytes(path.name, at, at + len(line), "unreadable"))
                at += len(line)

    def _add(self, block: Block) -> bool:
        held = self.held.setdefault(block.source, [])
        if held and block.first_sample < held[-1][1]:
            return False
        joins = held and block.first_sample == held[-1][1]
        held.append((held.pop()[0] if joins else block.first_sample, block.end_sample))
        self.blocks += 1
        return True
