"""Writes one segment: chunks as they come, then the summary that lets MCAP tools seek."""

from collections import Counter
from contextlib import suppress
from pathlib import Path

from mcap.opcode import Opcode
from mcap.records import ChunkIndex, Statistics, SummaryOffset

from daq_service.recording import chunks
from daq_service.recording.codec import Stored, define_channel, encode
from daq_service.recording.digest import Digest


class SegmentWriter:
    """After an OSError, call only `abandon`. The caller syncs and closes `file`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.file = path.open("xb", buffering=0)
        self.size = 0
        self.digest = Digest()
        self._schemas: dict[int, bytes] = {}
        self._channels: dict[int, bytes] = {}
        self._counts: Counter[int] = Counter()
        self._chunks: list[tuple[int, int, int, int]] = []  # time, channel, offset, length

    def append(self, channel_id: int, time_ns: int, record: Stored) -> None:
        if not self.size:
            self._write(chunks.FILE_START)
        definitions = b""
        if channel_id not in self._channels:
            schema, channel = define_channel(channel_id, record)
            if schema.id not in self._schemas:
                definitions = self._schemas[schema.id] = chunks.serialise(schema)
            self._channels[channel_id] = chunks.serialise(channel)
            definitions += self._channels[channel_id]
        offset, time_ns = self.size, max(time_ns, 0)
        sequence = self._counts[channel_id]
        self._write(chunks.frame(definitions, channel_id, sequence, time_ns, encode(record)))
        self._counts[channel_id] += 1
        self._chunks.append((time_ns, channel_id, offset, self.size - offset - chunks.INDEX_BYTES))
        self.digest.add(record, offset)

    def finish(self) -> None:
        groups = {
            Opcode.SCHEMA: b"".join(self._schemas.values()),
            Opcode.CHANNEL: b"".join(self._channels.values()),
            Opcode.STATISTICS: chunks.serialise(self._statistics()),
            Opcode.CHUNK_INDEX: chunks.serialise(*(_chunk_index(*c) for c in self._chunks)),
        }
        at, offsets = self.size + len(chunks.DATA_END), []
        for opcode, group in groups.items():
            if group:
                offsets.append(SummaryOffset(opcode, at, len(group)))
                at += len(group)
        summary = b"".join(groups.values())
        self._write(chunks.ending(self.size, summary, chunks.serialise(*offsets)))
        self._save_index()

    def abandon(self) -> None:
        """Undo the write that failed, so that the file ends with a whole chunk."""
        with suppress(OSError):
            self.file.truncate(self.size)
            self._save_index()

    def _save_index(self) -> None:
        self.digest.contents.size = self.size
        with suppress(OSError):  # readers then build the digest from the segment
            self.digest.save(self.path)

    def _write(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            rest = rest[self.file.write(rest) :]
        self.size += len(data)

    def _statistics(self) -> Statistics:
        times = [chunk[0] for chunk in self._chunks]
        return Statistics(
            attachment_count=0,
            channel_count=len(self._channels),
            channel_message_counts=dict(self._counts),
            chunk_count=len(times),
            message_count=len(times),
            message_end_time=max(times),
            message_start_time=min(times),
            metadata_count=0,
            schema_count=len(self._schemas),
        )


def _chunk_index(time_ns: int, channel_id: int, offset: int, length: int) -> ChunkIndex:
    return ChunkIndex(
        chunk_length=length,
        chunk_start_offset=offset,
        compression="",
        compressed_size=length - chunks.CHUNK_OVERHEAD,
        message_end_time=time_ns,
        message_index_length=chunks.INDEX_BYTES,
        message_index_offsets={channel_id: offset + length},
        message_start_time=time_ns,
        uncompressed_size=length - chunks.CHUNK_OVERHEAD,
    )
