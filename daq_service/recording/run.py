"""Reads a run, finished or not."""

import math
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from daq_service.errors import InputError
from daq_service.recording.annotations import (
    Annotation,
    Attached,
    Detached,
    Dropped,
    Edit,
    follow_annotations,
)
from daq_service.recording.digest import Span, index_path
from daq_service.recording.folder import (
    DESCRIPTION,
    is_being_written,
    is_run,
    list_runs,
    read_header,
    segment_numbers,
    segment_path,
)
from daq_service.recording.gaps import find_gaps, time_of
from daq_service.recording.labelling import Labelling, Labels
from daq_service.recording.lines import read_lines
from daq_service.recording.ranges import Range, subtract, total_length
from daq_service.recording.records import (
    FORMAT_VERSION,
    DriveLog,
    Event,
    Gap,
    RunEnd,
    RunHeader,
    StepLog,
)
from daq_service.recording.segment import Segment
from daq_service.recording.steps import RecordedStep, edited_steps, step_ranges
from daq_service.recording.verification import Verification, Verifier
from rigwatch_drivers.block import Block, Samples, SourceInfo
from rigwatch_models.diagnostics.machine import Machine
from rigwatch_models.names import split_channels

__all__ = ["Recording", "Run", "is_run", "list_runs", "open_run", "trim"]

T = TypeVar("T")


class Recording(Protocol):
    """A run, or a foreign file that reads like one."""

    @property
    def name(self) -> str: ...

    @property
    def sources(self) -> dict[str, SourceInfo]: ...

    def blocks(
        self, source: str | None = None, first_sample: int = 0, end_sample: int | None = None
    ) -> Iterator[Block]:
        """The intact samples in the range, streamed. Each source's come in order."""


def trim(block: Block, first_sample: int, end_sample: float, sample_rate_hz: float) -> Block:
    """The part of a block within a range that it overlaps."""
    skipped = max(first_sample - block.first_sample, 0)
    if not skipped and block.end_sample <= end_sample:
        return block
    length = int(min(end_sample, block.end_sample)) - block.first_sample
    return replace(
        block,
        first_sample=block.first_sample + skipped,
        time_ns=block.time_ns + round(skipped * 1e9 / sample_rate_hz),
        samples=block.samples[:, skipped:length],
    )


class Run:
    """Every call sees the run as it is by then. Only samples that are asked for are read."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.Lock()
        self._segments: dict[int, Segment] = {}
        self._growing: list[Segment] = []
        self._sources: dict[str, SourceInfo] = {}
        self._annotations: list[Annotation] = []
        self._annotations_read = 0
        self._live = True
        self._cache: dict[tuple[str, str], Any] = {}
        self.header = self._find_header()
        self.name = self.header.run_id

    @property
    def live(self) -> bool:
        """A process is still recording it."""
        self.segments()
        return self._live

    @property
    def sources(self) -> dict[str, SourceInfo]:
        """In the rig file's order, whichever of them happened to open first."""
        self.segments()
        found = dict(self._sources)
        listed = self.header.rig.get("sources") or ()
        return {name: found[name] for name in listed if name in found} | found

    @property
    def end(self) -> RunEnd | None:
        """None while it is being recorded, and if the recorder died."""
        return next((s.contents.end for s in reversed(self.segments()) if s.contents.end), None)

    @property
    def never_started(self) -> bool:
        """`rigwatch run` records from its launch on, and this start was refused or called off."""
        end = self.end
        if self.header.kind != "schedule" or (end and end.outcome == "completed"):
            return False
        return not self.steps() and not any(e.kind in ("start", "resume") for e in self.events())

    def segments(self) -> list[Segment]:
        with self._lock:
            if self._live:
                self._refresh()
            return list(self._segments.values())

    def annotations(self) -> list[Annotation]:
        with self._lock:
            new, self._annotations_read = follow_annotations(self.path, self._annotations_read)
            if new:
                self._annotations, self._cache = self._annotations + new, {}
            return list(self._annotations)

    def blocks(
        self, source: str | None = None, first_sample: int = 0, end_sample: int | None = None
    ) -> Iterator[Block]:
        """The intact samples in the range, each once. `gaps` explains those that are missing.

        Damage leaves `stretch_start` as it was recorded, so that windows keep their places.
        """
        end = math.inf if end_sample is None else end_sample
        reached: dict[str, int] = {}
        for segment in self._segments_with(source, first_sample, end):
            for block in segment.blocks(source, first_sample, end):
                info = self._sources.get(block.source)
                if info and block.first_sample >= reached.get(block.source, 0):
                    reached[block.source] = block.end_sample
                    yield trim(block, first_sample, end, info.sample_rate_hz)

    def records(self) -> Iterator[SourceInfo | DriveLog | StepLog | Event | Gap]:
        """All but the samples, as recorded: the sources, then the rest in order."""
        yield from self.sources.values()
        for segment in self.segments():
            held = segment.contents
            logs: list[DriveLog | StepLog | Event | Gap]
            logs = [*segment.drive_logs(), *held.events, *held.gaps, *held.steps]
            # A step's closing log carries the time of its beginning, but belongs at its end.
            yield from sorted(logs, key=lambda log: getattr(log, "end_ns", None) or log.time_ns)

    def events(self) -> list[Event]:
        return [event for segment in self.segments() for event in segment.contents.events]

    def labels(self) -> Labels:
        """The run's own label, severity and specimen, with any corrections applied."""
        return Labelling(self.header, self.edits()).of_run

    def machine(self, channel: str | None = None, sample: int = 0) -> Machine | None:
        """The machine as the run began, or as a channel's diagnostics took it at one sample.

        The two differ after a `reload`, and where a bearing names the channels that watch it.
        """
        section, task = self.header.rig.get("machine"), None
        for note in self.annotations():
            if isinstance(note, Attached) and note.kind == "diagnostics":
                watched = any(channel in split_channels(names) for names in note.channels)
                if watched and note.first_sample <= sample:
                    section, task = note.settings["recipe"]["machine"], note.task
            elif isinstance(note, Detached) and note.task == task and note.end_sample <= sample:
                section = None
        return Machine.model_validate(section) if section else None

    def steps(self) -> list[RecordedStep]:
        """Every attempt at a test point, with any corrections applied."""
        return edited_steps(Labelling(self.header, self.edits()), self.step_logs())

    def step_logs(self) -> list[StepLog]:
        """As they were recorded."""
        return [log for segment in self.segments() for log in segment.contents.steps]

    def edits(self) -> list[Edit]:
        return [edit for edit in self.annotations() if isinstance(edit, Edit)]

    def step_samples(self, source: str) -> dict[RecordedStep, Range]:
        """(first sample, end sample) of each step's recorded part."""
        return step_ranges(self.steps(), self.spans(source))

    def spans(self, source: str) -> list[Span]:
        """What was written, whether or not it is still there."""

        def find() -> list[Span]:
            return [
                s for each in self.segments() for s in each.contents.spans if s.source == source
            ]

        return self._cached("spans", source, find)

    def held(self, source: str) -> list[Range]:
        """The ranges on disk. Only reading them shows damage inside a finished segment."""

        def find() -> list[Range]:
            spans = (s for each in self.segments() for s in each.held if s.source == source)
            dropped = ((d.first_sample, d.end_sample) for d in self._dropped(source))
            return list(subtract(((s.first_sample, s.end_sample) for s in spans), dropped))

        self.annotations()
        return self._cached("held", source, find)

    def extent(self, source: str) -> Range:
        """(first sample, end sample) of what is on disk, or (0, 0)."""
        held = self.held(source)
        return (held[0][0], held[-1][1]) if held else (0, 0)

    def gaps(self, held: Mapping[str, Iterable[Range]] | None = None) -> list[Gap]:
        """Every sample that is not on disk, or not in `held`, with the cause."""
        if held is None:
            self.annotations()
            return self._cached(
                "gaps", "", lambda: self.gaps({n: self.held(n) for n in self.sources})
            )
        cut_off = not self.live and self.end is None
        recorded = [gap for segment in self.segments() for gap in segment.contents.gaps]
        return [
            gap
            for name, info in self.sources.items()
            for gap in find_gaps(
                info,
                self.spans(name),
                held.get(name, []),
                [gap for gap in recorded if gap.source == name],
                self._dropped(name),
                started_ns=self.header.started_ns,
                cut_off=cut_off,
            )
        ]

    def verify(self, advance: Callable[[int], None] | None = None) -> Verification:
        """Check every checksum. `advance` is called with the number of bytes read."""
        verifier, run = Verifier(advance), Run(self.path)
        segments, live = run.segments(), run._live
        run._live = False  # what is recorded from here on is not checked, so it must not count
        for segment in segments:
            verifier.read_segment(segment)
        verifier.read_side_files(self.path, (index_path(s.path) for s in segments if s.final))
        gaps = [gap for gap in run.gaps(verifier.held) if not live or gap.end_sample is not None]
        samples = {n: total_length(verifier.held.get(n, [])) for n in run.sources}
        state = "finished" if run.end else "recording" if live else "cut off"
        return Verification(
            self.name, state, len(segments), verifier.blocks, samples, gaps, verifier.damage
        )

    def size_bytes(self) -> int:
        return sum(segment.size() or 0 for segment in self.segments())

    def time_ns(self, source: str, sample: int) -> int:
        """UTC of a sample."""
        spans = self.spans(source)
        rate = self._sources[source].sample_rate_hz
        return time_of(sample, spans, rate) if spans else self.header.started_ns

    def offset_s(self, source: str) -> float:
        """When the source's sample 0 was taken, in seconds from the run's first sample."""
        self.segments()
        origins = [self.time_ns(name, 0) for name in list(self._sources) if self.spans(name)]
        return max(self.time_ns(source, 0) - min(origins), 0) / 1e9 if origins else 0.0

    def sample_range(self, source: str, start_s: float | None, end_s: float | None) -> Range:
        """The samples of a time span, counted in seconds from the run's first sample."""
        first, end = self.extent(source)
        offset_s, rate = self.offset_s(source), self._sources[source].sample_rate_hz

        def at(seconds: float) -> int:
            return math.ceil(min(max(round((seconds - offset_s) * rate, 4), 0), end))

        first = first if start_s is None else at(start_s)
        return first, max(first, end if end_s is None else at(end_s))

    def locate(self, channel: str) -> tuple[SourceInfo, int]:
        """A channel's source, and its row in that source's blocks."""
        rows = {
            c.name: (info, i) for info in self.sources.values() for i, c in enumerate(info.channels)
        }
        if channel not in rows:
            raise InputError(f"{self.path}: no channel {channel!r}; use one of {', '.join(rows)}")
        return rows[channel]

    def read(
        self, channel: str, start_s: float | None = None, end_s: float | None = None
    ) -> Samples:
        """(n,) samples in the channel's unit, with NaN in the gaps."""
        info, row = self.locate(channel)
        first, end = self.sample_range(info.name, start_s, end_s)
        samples = np.full(end - first, np.nan, np.float32)
        for block in self.blocks(info.name, first, end):
            samples[block.first_sample - first : block.end_sample - first] = block.samples[row]
        return samples

    def times(
        self, channel: str, start_s: float | None = None, end_s: float | None = None
    ) -> NDArray[np.float64]:
        """(n,) seconds from the run's first sample, to go with `read`."""
        info, _ = self.locate(channel)
        indices = np.arange(*self.sample_range(info.name, start_s, end_s), dtype=np.float64)
        return indices / info.sample_rate_hz + self.offset_s(info.name)

    def _cached(self, name: str, source: str, find: Callable[[], list[T]]) -> list[T]:
        """Once the run is over, `find` runs only once, since it passes over all the segments."""
        cache = {} if self.live else self._cache
        if (name, source) not in cache:
            cache[name, source] = find()
        return list(cache[name, source])

    def _segments_with(self, source: str | None, first: int, end: float) -> list[Segment]:
        def find() -> list[tuple[int, int, Segment]]:
            spans = ((span, each) for each in self.segments() for span in each.contents.spans)
            return [
                (s.first_sample, s.end_sample, each)
                for s, each in spans
                if source in (None, s.source)
            ]

        places = self._cached("places", source or "", find) if first < end else []
        return list(dict.fromkeys(each for a, b, each in places if a < end and b > first))

    def _dropped(self, source: str) -> list[Dropped]:
        return [d for d in self.annotations() if isinstance(d, Dropped) and d.source == source]

    def _refresh(self) -> None:
        live = is_being_written(self.path)  # asked first: if it is over, the listing is complete
        numbers = segment_numbers(self.path) - self._segments.keys()
        if numbers and live:  # a listing may show a new file and miss the one made just before it
            newest = max(numbers)
            numbers = {n for n in segment_numbers(self.path) - self._segments.keys() if n <= newest}
        for number in sorted(numbers):
            self._segments[number] = Segment(segment_path(self.path, number))
            self._growing.append(self._segments[number])
        for segment in self._growing:
            segment.refresh(final=not live or segment is not self._growing[-1])
            for info in segment.contents.sources:
                self._sources.setdefault(info.name, info)
        self._growing = [segment for segment in self._growing if not segment.final]
        if self._live != live:
            for info in read_lines(self.path / DESCRIPTION, [SourceInfo])[0]:
                self._sources.setdefault(info.name, info)
        self._live = live

    def _find_header(self) -> RunHeader:
        copies = (
            found.record
            for number in sorted(segment_numbers(self.path))
            for found in Segment(segment_path(self.path, number)).scan()
            if isinstance(found.record, RunHeader)
        )
        header = read_header(self.path) or next(copies, None)
        if header is None:
            raise InputError(
                f"{self.path}: no copy of the run's header is readable; restore it from a backup"
            )
        if header.format_version > FORMAT_VERSION:
            raise InputError(
                f"{self.path}: recorded in format {header.format_version}; upgrade rigwatch"
            )
        return header


def open_run(path: str | PathLike[str]) -> Run:
    """Open a run folder. See `Run.read`, `Run.steps` and `Run.gaps`."""
    folder = Path(path)
    if not is_run(folder):
        cause = "not a run folder" if folder.exists() else "no such run"
        raise InputError(f"{folder}: {cause}; `rigwatch runs list` shows the runs")
    return Run(folder)
