"""A folder of short recordings taken at intervals, read as one."""

import math
import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from daq_service.errors import InputError
from daq_service.formats.readers.files import is_recording_file
from daq_service.formats.readers.options import ReadOptions, listed
from daq_service.formats.readers.recordings import FileRecording
from daq_service.recording.run import list_runs, trim
from rigwatch_drivers.block import Block

_MEASURED_RATES_DIFFER_BY = 1e-3  # each file's comes from its own rounded time column


def snapshot_files(folder: Path) -> list[Path]:
    """In order of name, with numbers compared as numbers."""

    def order(path: Path) -> list[str | int]:
        parts = re.split(r"(\d+)", path.name.casefold())
        return [int(part) if index % 2 else part for index, part in enumerate(parts)]

    if not (files := sorted(filter(is_recording_file, folder.iterdir()), key=order)):
        if runs := list_runs(folder) or list_runs(folder / "runs"):
            raise InputError(f"{folder}: a folder of runs; name the runs, such as {runs[-1]}")
        raise InputError(f"{folder}: neither a run nor a folder of recordings; check the path")
    return files


class Snapshots:
    """Files in order, opened one at a time. Each begins a new stretch where the last one ended."""

    def __init__(self, folder: Path, options: ReadOptions) -> None:
        self.name = folder.absolute().name
        self._files = snapshot_files(folder)
        self._options = options
        self._first = FileRecording(self._files[0], options)
        self.sources = self._first.sources
        self._starts = [dict.fromkeys(self.sources, 0)]  # of each file that has been reached

    def blocks(
        self, source: str | None = None, first_sample: int = 0, end_sample: int | None = None
    ) -> Iterator[Block]:
        end = math.inf if end_sample is None else end_sample
        names = [name for name in self.sources if source in (None, name)]
        numbers = dict.fromkeys(names, 0)
        for index in range(len(self._files)):
            starts, ends = self._starts[index], self._starts[index + 1 : index + 2]
            if all(starts[name] >= end for name in names):
                return
            if ends and all(ends[0][name] <= first_sample for name in names):
                continue
            snapshot = self._open(index)
            for block in snapshot.blocks(source):
                shift, rate = starts[block.source], self.sources[block.source].sample_rate_hz
                block = replace(
                    block,
                    number=numbers[block.source],
                    first_sample=block.first_sample + shift,
                    stretch_start=block.stretch_start + shift,
                )
                if not snapshot.stated_ns:  # the dates of copied files say nothing of their order
                    elapsed_ns = round(block.first_sample * 1e9 / rate)
                    block = replace(block, time_ns=self._first.start_ns + elapsed_ns)
                numbers[block.source] += 1
                if max(block.first_sample, first_sample) < min(block.end_sample, end):
                    yield trim(block, first_sample, end, rate)

    def file_at(self, source: str, sample: int) -> str:
        """The name of the file that holds a sample which has been read."""
        index = bisect_right(self._starts, sample, key=lambda starts: starts[source]) - 1
        return self._files[min(index, len(self._files) - 1)].name

    def _open(self, index: int) -> FileRecording:
        path = self._files[index]
        snapshot = FileRecording(path, self._options) if index else self._first
        if not _alike(snapshot, self._first):
            raise InputError(
                f"{path}: it holds {_shape(snapshot)}, but {self._first.name} holds "
                f"{_shape(self._first)}; give the files one by one, or move it out of the folder"
            )
        own, first = (_names(each) for each in (snapshot, self._first))
        if own != first and not self._options.channels and sorted(own) == sorted(first):
            raise InputError(f"{path}: its channels are in another order; name them with --channel")
        if len(self._starts) == index + 1:
            self._starts.append(
                {n: at + snapshot.end_sample(n) for n, at in self._starts[-1].items()}
            )
        return snapshot


def _names(recording: FileRecording) -> list[str]:
    return [channel.name for info in recording.sources.values() for channel in info.channels]


def _alike(one: FileRecording, other: FileRecording) -> bool:
    """Names may differ: MAT files often name the one variable after the file."""
    return one.sources.keys() == other.sources.keys() and all(
        [c.unit for c in a.channels] == [c.unit for c in b.channels]
        and math.isclose(a.sample_rate_hz, b.sample_rate_hz, rel_tol=_MEASURED_RATES_DIFFER_BY)
        for a, b in zip(one.sources.values(), other.sources.values(), strict=True)
    )


def _shape(recording: FileRecording) -> str:
    return " and ".join(
        f"{len(info.channels)} channels ({listed([c.unit or 'no unit' for c in info.channels])}) "
        f"at {info.sample_rate_hz:.5g} Hz in {name}"
        for name, info in recording.sources.items()
    )
