"""Writes a run: a folder of segments, each of which describes the run and its sources anew."""

import os
import shutil
import threading
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from daq_service.processes.atomic_files import sync_folder
from daq_service.recording.codec import CHANNEL_IDS, FIRST_SOURCE_ID, Stored
from daq_service.recording.digest import index_path
from daq_service.recording.folder import (
    DESCRIPTION,
    mark_as_being_written,
    new_run_id,
    segment_path,
)
from daq_service.recording.lines import append_line
from daq_service.recording.records import DriveLog, Record, RunEnd, RunHeader
from daq_service.recording.segment_writer import SegmentWriter
from daq_service.settings.storage import Storage
from rigwatch_drivers.block import Block, SourceInfo

__all__ = ["RunWriter", "new_run_id"]

_DESCRIBE_EVERY_BLOCKS = 20  # so that even a fragment of a segment names its channels
_MOST_UNSYNCED_SEGMENTS = 16


def _is_at(file: BinaryIO, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(file.fileno()), path.stat())
    except (FileNotFoundError, NotADirectoryError):
        return False


class RunWriter:
    """One thread writes and closes. Another may call `sync`, which never holds up `write`."""

    def __init__(self, runs_dir: Path, header: RunHeader, storage: Storage | None = None) -> None:
        storage = storage or Storage()
        self.header = header
        self.path = runs_dir / header.run_id
        self._segment_bytes = storage.segment_bytes(rolling=header.kind == "buffer")
        self._segment_ns = storage.segment_s * 1e9
        self._sources: dict[str, SourceInfo] = {}
        self._block_counts: dict[str, int] = {}
        self._number = 0
        self._time_ns = header.started_ns
        self._segment_starts_ns: dict[str | None, int] = {}  # by source; None is the wall clock
        self._lock = threading.Lock()  # guards the four below; never held during I/O
        self._segment: SegmentWriter | None = None
        self._unsynced: list[BinaryIO] = []
        self._new_names = True
        self._sync_failed = False
        self._syncing = threading.Lock()
        self.path.mkdir(parents=True)
        with ExitStack() as undo:
            undo.callback(shutil.rmtree, self.path, ignore_errors=True)
            self._description = undo.enter_context((self.path / DESCRIPTION).open("xb", 0))
            mark_as_being_written(self._description)
            append_line(self.path / DESCRIPTION, header, sync=False)
            undo.pop_all()

    def write(self, record: Record) -> None:
        """On return the record is readable and survives a kill.

        After an OSError the record is not in the run, and the next one starts a fresh segment.
        A source's SourceInfo comes before its blocks; it is remembered even if writing it fails.
        """
        if isinstance(record, SourceInfo):
            self._add_source(record)
        elif isinstance(record, Block):
            info = self._sources[record.source]
            if len(record.samples) != len(info.channels):
                raise ValueError(f"a block of {info.name} must have {len(info.channels)} rows")
            if record.number % _DESCRIBE_EVERY_BLOCKS == _DESCRIBE_EVERY_BLOCKS - 1:
                self._append(info)
        self._append(record)

    def write_next(self, block: Block) -> Block:
        """Write the block under its source's next number, and return it with that number."""
        block = replace(block, number=self._block_counts.get(block.source, 0))
        self.write(block)
        self._block_counts[block.source] = block.number + 1
        return block

    def sync(self) -> None:
        """Make all that is written survive a power cut. Raises OSError if the disk refuses."""
        with self._syncing, ExitStack() as closing:
            with self._lock:
                finished, self._unsynced = self._unsynced, []
                new_names, self._new_names = self._new_names, False
                current = [self._segment.file] if self._segment else []
            if self._description.closed:
                return
            for file in finished:
                closing.enter_context(file)
            try:
                for file in finished + current + ([self._description] if new_names else []):
                    os.fsync(file.fileno())
                if new_names:
                    sync_folder(self.path)
                    sync_folder(self.path.parent)
            except OSError:
                with self._lock:
                    self._sync_failed = self._new_names = True
                raise

    def is_in_place(self) -> bool:
        """False once the open files are no longer under their names. Writes to them still work."""
        with self._syncing:
            if self._description.closed:
                return True
            segment = self._segment
            # Retention may delete a segment as soon as it is finished.
            return _is_at(self._description, self.path / DESCRIPTION) and (
                not segment or _is_at(segment.file, segment.path) or segment is not self._segment
            )

    def close(self, end: RunEnd) -> None:
        """After an OSError it is closed all the same, and the run may read as unfinished."""
        if self._description.closed:
            return
        try:
            self._append(self.header)
            self._append(end)
            self._finish_segment()
        finally:
            try:
                self.sync()
            finally:
                with self._syncing:
                    self._description.close()

    def _add_source(self, info: SourceInfo) -> None:
        known = self._sources.get(info.name)
        if known is None:
            self._sources[info.name] = info
            with suppress(OSError):  # it is only a copy
                append_line(self.path / DESCRIPTION, info, sync=False)
            with self._lock:
                self._new_names = True
        elif (known.sample_rate_hz, known.channels) != (info.sample_rate_hz, info.channels):
            raise ValueError(f"{info.name} changed its rate or channels, which needs a new run")

    def _append(self, record: Stored) -> None:
        if self._description.closed:
            raise ValueError(f"{self.path} is closed")
        self._time_ns = getattr(record, "time_ns", self._time_ns)
        if self._segment and self._is_due(self._segment, record):
            with suppress(OSError):  # its chunks are whole; only the summary is missing
                self._finish_segment()
        fresh = self._segment is None
        try:
            segment = self._segment or self._start_segment()
            if isinstance(record, Block):
                self._segment_starts_ns.setdefault(record.source, record.time_ns)
                channel_id = FIRST_SOURCE_ID + list(self._sources).index(record.source)
            else:
                channel_id = CHANNEL_IDS[type(record)]
            segment.append(channel_id, self._time_ns, record)
        except OSError:
            self._abandon_segment(discard=fresh)
            raise

    def _is_due(self, segment: SegmentWriter, record: Stored) -> bool:
        if isinstance(record, RunHeader | RunEnd):
            return False
        contents = segment.digest.contents
        if isinstance(record, Block) and contents.spans and record.conditions.keep != contents.keep:
            return True  # samples are deleted in whole segments
        start_ns = self._time_ns
        if isinstance(record, Block | DriveLog):
            clock = record.source if isinstance(record, Block) else None
            start_ns = self._segment_starts_ns.setdefault(clock, start_ns)
        return (
            self._sync_failed
            or (segment.size >= self._segment_bytes and bool(contents.spans))
            or self._time_ns - start_ns >= self._segment_ns
        )

    def _start_segment(self) -> SegmentWriter:
        if len(self._unsynced) >= _MOST_UNSYNCED_SEGMENTS:
            self.sync()  # no other thread syncs them, and each holds a file open
        self._number += 1
        segment = SegmentWriter(segment_path(self.path, self._number))
        self._segment_starts_ns.clear()
        with self._lock:
            self._segment, self._new_names, self._sync_failed = segment, True, False
        description: list[Stored] = [self.header, *self._sources.values()]
        for record in description:
            segment.append(CHANNEL_IDS[type(record)], self._time_ns, record)
        return segment

    def _finish_segment(self) -> None:
        assert self._segment
        try:
            self._segment.finish()
        except OSError:
            self._segment.abandon()
            raise
        finally:
            self._retire()

    def _abandon_segment(self, discard: bool) -> None:
        if not (segment := self._segment):
            return
        segment.abandon()
        self._retire()
        if discard:  # or a full disk would gain an empty segment for every block
            with suppress(OSError):
                index_path(segment.path).unlink(missing_ok=True)
                segment.path.unlink()

    def _retire(self) -> None:
        with self._lock:
            assert self._segment
            self._unsynced.append(self._segment.file)
            self._segment = None
