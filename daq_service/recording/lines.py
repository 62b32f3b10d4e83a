"""Checksummed JSON lines: the form of every file in a run folder that is not a segment.

    {"crc":"1c291ca3","type":"Event","data":{...}}

The CRC-32 covers the rest of the line. A reader passes over torn or damaged lines, and over
types that a later release has added.
"""

import os
import re
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

from daq_service.processes.json_codec import dump_json, load_json

T = TypeVar("T")

_LINE = re.compile(rb'\{"crc":"([0-9a-f]{8})",("type":"(\w+)","data":(.*)\})\r?\n?')


def encode_line(value: object) -> bytes:
    body = b'"type":"%b","data":%b}' % (type(value).__name__.encode(), dump_json(value))
    return b'{"crc":"%08x",%b\n' % (zlib.crc32(body), body)


def split_line(line: bytes) -> tuple[str, bytes] | None:
    """The type's name and the JSON of an intact line."""
    match = _LINE.fullmatch(line)
    if not match or zlib.crc32(match[2]) != int(match[1], 16):
        return None
    return match[3].decode(), match[4]


def decode_line(line: bytes, kinds: Iterable[type[T]]) -> T | None:
    if parts := split_line(line):
        for kind in kinds:
            if kind.__name__ == parts[0]:
                return load_json(kind, parts[1])
    return None


def append_line(path: Path, value: object, *, sync: bool = True) -> None:
    """Add one line. The caller makes sure that nobody else appends meanwhile."""
    line = encode_line(value)
    with path.open("a+b", buffering=0) as file:
        if size := file.seek(0, os.SEEK_END):
            file.seek(-1, os.SEEK_END)
            if file.read(1) != b"\n":
                line = b"\n" + line  # keeps this line apart from a torn one before it
        try:
            while line:
                line = line[file.write(line) :]
        except OSError:
            file.truncate(size)
            raise
        if sync:
            os.fsync(file.fileno())


def read_lines(path: Path, kinds: Iterable[type[T]], offset: int = 0) -> tuple[list[T], int]:
    """The intact values from `offset` on, and the offset at which to look for more."""
    values = []
    try:
        with path.open("rb") as file:
            file.seek(offset)
            for line in file:
                if (value := decode_line(line, kinds)) is not None:
                    values.append(value)
                elif not line.endswith(b"\n"):
                    break  # it may still be being written
                offset += len(line)
    except FileNotFoundError:
        pass
    return values, offset
