"""One segment of a run being read. It may be finished, growing, damaged or gone."""

from bisect import bisect_right
from collections.abc import Iterator
from pathlib import Path

from daq_service.recording.chunks import Found, scan
from daq_service.recording.digest import Contents, Digest, DriveLogs, Marks, Span, load_part
from daq_service.recording.records import DriveLog
from rigwatch_drivers.block import Block


class Segment:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._indexed: Contents | None = None
        self._digest: Digest | None = None  # our own, while the index is absent or does not fit
        self._scanned = 0
        self._size: int | None = None
        self.final = False  # nothing more will be written to it

    def refresh(self, final: bool) -> None:
        """Read what is new in the file. `final` says that nothing more will be written to it."""
        if self.final:
            return
        self._indexed = load_part(self.path, Contents)
        size = self.size()
        if size is None or (self._indexed and self._indexed.size == size):
            self._digest = None
        elif size != self._size:
            self._digest = self._digest or Digest()
            for found in self.scan(self._scanned):
                self._digest.add(found.record, found.offset)
                self._scanned = found.end
            self._digest.contents.size = size
        self._size = size
        self.final = final or self._indexed is not None

    def size(self) -> int | None:
        """None if the file is gone."""
        try:
            return self.path.stat().st_size
        except FileNotFoundError:
            return None

    def scan(self, offset: int = 0) -> Iterator[Found]:
        try:
            file = self.path.open("rb", buffering=0)
        except FileNotFoundError:
            return  # deleted meanwhile
        with file:
            yield from scan(file, offset)

    @property
    def contents(self) -> Contents:
        """All that was written to it, as far as is known."""
        return self._indexed or (self._digest.contents if self._digest else Contents())

    @property
    def held(self) -> list[Span]:
        """The samples that were on disk when it was last looked at."""
        if self._size is None:
            return []
        return self._digest.contents.spans if self._digest else self.contents.spans

    def drive_logs(self) -> list[DriveLog]:
        if self._indexed and (indexed := load_part(self.path, DriveLogs)):
            return indexed.logs
        if self._digest:
            return list(self._digest.drive.logs)
        return [found.record for found in self.scan() if isinstance(found.record, DriveLog)]

    def blocks(self, source: str | None, first_sample: int, end_sample: float) -> Iterator[Block]:
        """Those that overlap the range, in the order they were written."""
        ends: dict[str, float] = {}
        for span in self.held:
            overlaps = span.first_sample < end_sample and span.end_sample > first_sample
            if overlaps and source in (None, span.source):
                ends[span.source] = min(span.end_sample, end_sample)
        if not ends:
            return
        for found in self.scan(min(self._offset(name, first_sample) for name in ends)):
            block = found.record
            if isinstance(block, Block) and block.source in ends:
                if block.first_sample < end_sample and block.end_sample > first_sample:
                    yield block
                if block.end_sample >= ends[block.source]:
                    del ends[block.source]
                    if not ends:
                        return

    def _offset(self, source: str, sample: int) -> int:
        known = self._digest.marks if self._digest else load_part(self.path, Marks)
        marks = known.sources.get(source, []) if known else []
        index = bisect_right(marks, sample, key=lambda mark: mark[0])
        return marks[index - 1][1] if index else 0

    def save_index(self) -> None:
        """Call before deleting the segment, so that its steps, events and drive readings stay."""
        if not (load_part(self.path, Contents) and load_part(self.path, DriveLogs)):
            digest = Digest()
            for found in self.scan():
                digest.add(found.record, found.offset)
            digest.contents = self.contents
            digest.save(self.path, sync=True)
