"""What `rigwatch inspect` says of a file, a folder of snapshots or a run."""

import math
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

import numpy as np

from daq_service.formats.readers.files import ForeignFile
from daq_service.formats.readers.options import ReadOptions
from daq_service.formats.readers.reading import RunView
from daq_service.formats.readers.recordings import describe_bad_sample
from daq_service.formats.readers.series import Series
from daq_service.formats.readers.tracks import PIECE, Track
from daq_service.recording.ranges import total_length
from daq_service.recording.records import Gap
from daq_service.recording.run import is_run
from daq_service.recording.steps import RecordedStep
from rigwatch_drivers.block import Channel


@dataclass(slots=True)
class ChannelSummary:
    name: str
    unit: str | None
    samples: int
    sample_rate_hz: float | None
    rms: float | None = None  # None for a run, whose samples are not read for this
    peak: float | None = None
    problem: str | None = None


@dataclass(slots=True)
class FileSummary:
    file: str
    format: str
    channels: list[ChannelSummary]
    speed_rpm: float | None = None
    label: str | None = None
    notes: list[str] = field(default_factory=list)
    steps: list[RecordedStep] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)


def describe(path: Path, options: ReadOptions | None = None) -> FileSummary:
    options = options or ReadOptions()
    if is_run(path):
        return _describe_run(path, options)
    if not path.is_dir():
        return _describe_file(ForeignFile(path), options)
    series = Series(path, options)
    surveyed = series.survey()
    first, *others = series.members()
    summary = _describe_file(series.first, options)
    summary.file, summary.format = str(path), f"folder of {summary.format} snapshots"
    last = f", up to {others[-1].name}" if others else ""
    summary.notes += series.folder_notes() + surveyed
    summary.notes.append(f"{len(others) + 1} files{last}; this describes the first, {first.name}")
    return summary


def _describe_run(path: Path, options: ReadOptions) -> FileSummary:
    run = RunView(path, options)
    channels = [
        ChannelSummary(c.name, c.unit, total_length(run.held(name)), info.sample_rate_hz)
        for name, info in run.sources.items()
        for c in info.channels
    ]
    return FileSummary(
        str(path), "run", channels, None, run.labels().label, [], run.steps(), run.gaps()
    )


def _describe_file(file: ForeignFile, options: ReadOptions) -> FileSummary:
    tracks = file.chosen_tracks(options)
    channels = []
    for track in tracks:
        unit = options.rescaled(Channel(track.name, "voltage", track.unit)).unit
        rate = file.rate_of(track, options)
        channels.append(ChannelSummary(track.name, unit, track.length, rate, problem=track.fault))
    with file.reading():
        _measure(tracks, channels, [file.scale_of(track, options) for track in tracks])
    doubts = {t.rate_doubt for t in tracks if not (t.fault or file.rate_of(t, options))}
    notes = (
        file.remarks
        + file.notes
        + sorted(
            f"no sample rate: {doubt or 'the file states none'}; give --rate HZ" for doubt in doubts
        )
    )
    summary = FileSummary(str(file.path), file.format, channels, file.speed_rpm, notes=notes)
    summary.gaps = _gaps(tracks)
    if own := file.description:
        summary.speed_rpm, summary.label = own.speed_rpm, own.label
        summary.steps, summary.gaps = own.steps, own.gaps
    return summary


def _gaps(tracks: list[Track]) -> list[Gap]:
    """Of the first channel on each clock."""
    gaps = []
    for track in {(track.rate_hz, track.stretches): track for track in tracks[::-1]}.values():
        for before, after in pairwise(track.stretches):
            first = before.first_sample + after.start - before.start
            time_ns = (track.start_ns or 0) + round(first * 1e9 / (track.rate_hz or math.inf))
            gaps.append(Gap(time_ns, track.name, first, after.first_sample, "not in the file"))
    return gaps


def _measure(tracks: list[Track], channels: list[ChannelSummary], scales: list[float]) -> None:
    """Piece by piece across the tracks, because those of one table share each read."""
    squares, peaks = np.zeros((2, len(tracks)))
    for first in range(0, max(track.length for track in tracks), PIECE):
        for index, (track, channel) in enumerate(zip(tracks, channels, strict=True)):
            if first >= track.length or channel.problem:
                continue
            with np.errstate(over="ignore", invalid="ignore"):
                values = track.read(first, min(first + PIECE, track.length)) * np.float64(
                    scales[index]
                )
                channel.problem = describe_bad_sample(track.name, values.astype(np.float32), first)
                squares[index] += values @ values
            peaks[index] = max(peaks[index], np.abs(values).max())
    for channel, square, peak in zip(channels, squares, peaks, strict=True):
        if not channel.problem:
            channel.rms, channel.peak = math.sqrt(square / max(channel.samples, 1)), float(peak)
