"""The bytes of a segment, and the one reader of them.

A segment is an MCAP file in which every message has an uncompressed, checksummed chunk to itself,
so that damage costs only the messages it touches. A chunk states its length three times. That
makes its start recognisable anywhere in a file, which is how the reader gets past damage.
"""

import os
import re
import struct
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO

from mcap.data_stream import RecordBuilder
from mcap.opcode import Opcode
from mcap.records import DataEnd, Header, McapRecord

from daq_service.recording.codec import Stored, decode

MAGIC = b"\x89MCAP0\r\n"

# opcode, length, first and last time, size, CRC, length of the compression's name, size again
_CHUNK = struct.Struct("<BQQQQIIQ")
_MESSAGE = struct.Struct("<BQHIQQ")  # opcode, length, channel, sequence, log and publish time
_MESSAGE_INDEX = struct.Struct("<BQHIQQ")  # opcode, length, channel, size, time, offset
_RECORD_PREFIX = 9  # the opcode and the length, which the length does not count
_CHUNK_START = re.compile(rb"\x06.{4}\0{4}.{16}(.{4})\0{4}.{4}\0{4}\1\0{4}", re.DOTALL)
_FOOTER = struct.Struct("<BQQQ")
_CRC = struct.Struct("<I")
_SEARCH_BYTES = 1 << 18

CHUNK_OVERHEAD = _CHUNK.size
INDEX_BYTES = _MESSAGE_INDEX.size


def serialise(*records: McapRecord) -> bytes:
    builder: Any = RecordBuilder()
    for record in records:
        record.write(builder)
    return bytes(builder.end())


FILE_START = MAGIC + serialise(Header(profile="", library="rigwatch"))
DATA_END = serialise(DataEnd(0))


def _chunk_head(time_ns: int, size: int, crc: int) -> bytes:
    length = _CHUNK.size - _RECORD_PREFIX + size
    return _CHUNK.pack(Opcode.CHUNK, length, time_ns, time_ns, size, crc, 0, size)


def _message_index(channel_id: int, time_ns: int, offset: int) -> bytes:
    length = _MESSAGE_INDEX.size - _RECORD_PREFIX
    return _MESSAGE_INDEX.pack(Opcode.MESSAGE_INDEX, length, channel_id, 16, time_ns, offset)


def frame(
    definitions: bytes,
    channel_id: int,
    sequence: int,
    time_ns: int,
    data: Sequence[bytes | memoryview],
) -> bytes:
    """One message, after any schema and channel that it introduces, as a chunk and its index."""
    length = _MESSAGE.size - _RECORD_PREFIX + sum(map(len, data))
    message = _MESSAGE.pack(Opcode.MESSAGE, length, channel_id, sequence, time_ns, time_ns)
    parts, crc = [definitions, message, *data], 0
    for part in parts:
        crc = zlib.crc32(part, crc)
    head = _chunk_head(time_ns, sum(map(len, parts)), crc)
    return b"".join([head, *parts, _message_index(channel_id, time_ns, len(definitions))])


def ending(offset: int, summary: bytes, summary_offsets: bytes) -> bytes:
    """What closes a file whose chunks end at `offset`."""
    start = offset + len(DATA_END)
    length = _FOOTER.size - _RECORD_PREFIX + _CRC.size
    footer = _FOOTER.pack(Opcode.FOOTER, length, start, start + len(summary))
    covered = summary + summary_offsets + footer
    return DATA_END + covered + _CRC.pack(zlib.crc32(covered)) + MAGIC


def is_ending(tail: bytes) -> bool:
    crc_at = len(tail) - len(MAGIC) - _CRC.size
    return (
        tail.startswith(DATA_END)
        and tail[crc_at:] == _CRC.pack(zlib.crc32(tail[len(DATA_END) : crc_at])) + MAGIC
    )


@dataclass(frozen=True, slots=True)
class Found:
    """An intact message, and the bytes around it that are as they were written."""

    offset: int
    end: int
    record: Stored | None  # None if this release does not know its kind


def _read_chunk(file: BinaryIO, offset: int, file_size: int) -> Found | None:
    file.seek(offset)
    head = file.read(_CHUNK.size)
    if not _CHUNK_START.match(head):
        return None
    _, length, _, _, size, crc, _, _ = _CHUNK.unpack(head)
    end = offset + _CHUNK.size + size
    if length != _CHUNK.size - _RECORD_PREFIX + size or end > file_size:
        return None
    body = memoryview(file.read(size + INDEX_BYTES))
    if zlib.crc32(body[:size]) != crc:
        return None
    try:
        at = 0
        while body[at] != Opcode.MESSAGE:
            at += _RECORD_PREFIX + int.from_bytes(body[at + 1 : at + _RECORD_PREFIX], "little")
        _, _, channel_id, _, time_ns, _ = _MESSAGE.unpack_from(body, at)
        record = decode(channel_id, body[at + _MESSAGE.size : size])
    except (IndexError, ValueError, struct.error):
        return None  # an intact chunk, but not one of ours
    # The checksum covers neither the chunk's times nor its index, but both follow from the rest.
    if head == _chunk_head(time_ns, size, crc) and body[size:] == _message_index(
        channel_id, time_ns, at
    ):
        end += INDEX_BYTES
    return Found(offset, end, record)


def _next_candidate(file: BinaryIO, offset: int, file_size: int) -> int:
    while offset < file_size:
        file.seek(offset)
        if match := _CHUNK_START.search(file.read(_SEARCH_BYTES + _CHUNK.size)):
            return offset + match.start()
        offset += _SEARCH_BYTES
    return file_size


def scan(file: BinaryIO, offset: int = 0) -> Iterator[Found]:
    """Every intact message from `offset` to the file's present end, whatever lies between."""
    # Stop at this size, so that a chunk that is being written is not mistaken for damage.
    file_size = os.fstat(file.fileno()).st_size
    offset = offset or len(FILE_START)
    while offset < file_size:
        if found := _read_chunk(file, offset, file_size):
            yield found
            offset = found.end
        else:
            offset = _next_candidate(file, offset + 1, file_size)
