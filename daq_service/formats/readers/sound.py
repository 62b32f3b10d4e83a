"""Sound files, read through libsndfile. Full scale is 1."""

import io
import re
import struct
from pathlib import Path
from typing import Any

import soundfile

from daq_service.formats.readers.tracks import (
    CUT_SHORT,
    Columns,
    FileContents,
    FormatError,
    Track,
    Values,
)

_LOSSLESS = re.compile(r"PCM_.*|FLOAT|DOUBLE|ALAC_.*")
_CHUNK_NAME = re.compile(rb"[A-Za-z][\w ]{3}")
_LARGEST_SIZE = 0xFFFFFFFF


class _Corrected(io.FileIO):
    """A WAV file, as if its header stated the length that its samples really have."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.correction: tuple[int, bytes] | None = None
        end, head = path.stat().st_size, self.read(12)
        while head[:4] == b"RIFF" and len(chunk := self.read(8)) == 8:
            begin, (size,) = self.tell(), struct.unpack("<I", chunk[4:])
            self.seek(begin + size + size % 2)
            if chunk[:4] == b"data":
                if not any(self._ends_at(at, end) for at in (begin + size, self.tell())):
                    self.correction = begin - 4, struct.pack("<I", min(end - begin, _LARGEST_SIZE))
                    if end - begin > _LARGEST_SIZE:
                        self.close()
                        raise FormatError("a WAV file cannot hold over 4 GB; convert it to RF64")
                break
        self.seek(0)

    def _ends_at(self, at: int, end: int) -> bool:
        """Whether what follows is nothing, a tag or another chunk, and so not more samples."""
        self.seek(at)
        if len(chunk := self.read(8)) < 8 or chunk[:3] in (b"ID3", b"TAG"):
            return True
        fits = at + 8 + int.from_bytes(chunk[4:], "little") <= end + 1
        return fits and bool(_CHUNK_NAME.fullmatch(chunk[:4]))

    def readinto(self, buffer: Any) -> int:
        start, count = self.tell(), super().readinto(buffer) or 0
        for at, byte in enumerate(*self.correction[::-1]) if self.correction else ():
            if start <= at < start + count:
                memoryview(buffer)[at - start] = byte
        return count


def read_sound(path: Path, findings: FileContents) -> None:
    stream = findings.files.enter_context(_Corrected(path))
    file = findings.files.enter_context(soundfile.SoundFile(stream))
    if stream.correction:
        findings.notes.append("its header was not finished; the samples are read to the file's end")
    elif re.search(r"(?im)^ *(data|ssnd|data size) *: .*should be", file.extra_info):
        findings.notes.append(CUT_SHORT)
    if not _LOSSLESS.fullmatch(file.subtype):
        findings.notes.append(f"it is compressed as {file.subtype_info}, which alters the signal")

    def rows(first: int, end: int) -> Values:
        file.seek(first)
        samples: Values = file.read(end - first, always_2d=True)
        if len(samples) < end - first:
            raise FormatError(f"it ends after {first + len(samples)} samples; copy it again")
        return samples

    columns = Columns(rows)
    for index in range(file.channels if file.frames else 0):
        name = f"channel{index + 1}" if file.channels > 1 else "mono"
        findings.add(
            Track(name, file.frames, columns.reader(index), rate_hz=float(file.samplerate))
        )
