"""One piece's samples to features, streamed through the cutter and front end that score live."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil, isinf
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from daq_service.datasets.cache import cached, stamp
from daq_service.datasets.spans import LabelledSpan
from daq_service.errors import InputError
from daq_service.formats.readers.reading import ReadOptions, open_recording
from daq_service.recording.run import Recording, is_run
from rigwatch_drivers.block import Block, SourceInfo
from rigwatch_models.arrays import Floats
from rigwatch_models.bundles.front_ends import Extractor, build_front_end
from rigwatch_models.bundles.spec import SignalSpec
from rigwatch_models.errors import ModelError
from rigwatch_models.signal.sensor_checks import sensor_faults
from rigwatch_models.signal.standstill import StandstillDetector
from rigwatch_models.signal.windows import Cutter

# A piece of fewer windows than FEW gets them OVERLAP times as close, to give a network more views.
FEW, OVERLAP = 32, 4


@dataclass(frozen=True)
class SpanContents:
    """What a piece holds."""

    sample_rate_hz: float
    names: list[str]
    units: list[str | None]
    simulated: bool
    samples: int
    longest: int  # unbroken samples
    lowest_rpm: float | None
    fingerprint: str


@dataclass(frozen=True)
class Extracted:
    """A piece's features. Each list has one entry for each row of `path`."""

    path: Path
    channels: list[str]
    speeds_rpm: list[float | None]
    loads_percent: list[float | None]
    left_out: dict[str, int]  # windows, by cause


class FeatureReader:
    """Keeps the last recording open, since a run's steps come one after another."""

    def __init__(self) -> None:
        self._opened: tuple[tuple[Path, ReadOptions], Recording] | None = None
        self._stamps: dict[Path, str] = {}

    def survey(self, span: LabelledSpan) -> SpanContents:
        return SpanContents(**cached(self._key(span), lambda _: self._survey(span))[1])

    def extract(
        self, span: LabelledSpan, signal: SignalSpec, reservoir: Floats | None, overlap: bool
    ) -> Extracted:
        weights = reservoir is not None and hashlib.sha256(reservoir.tobytes()).hexdigest()
        key = (self._key(span), span.each_channel, signal.model_dump_json(), weights, overlap)
        try:
            path, facts = cached(
                key, lambda file: self._extract(span, signal, reservoir, overlap, file)
            )
        except ModelError as error:
            raise InputError(f"{span.name}: {error}") from None
        return Extracted(path, **facts)

    def _key(self, span: LabelledSpan) -> object:
        if span.path not in self._stamps:
            self._stamps[span.path] = stamp(span.path)
        return self._stamps[span.path], span.read, span.start_s, span.end_s

    def _open(self, span: LabelledSpan) -> tuple[SourceInfo, Iterator[Block]]:
        if self._opened is None or self._opened[0] != (span.path, span.read):
            self._opened = (span.path, span.read), open_recording(span.path, span.read)
        recording = self._opened[1]
        info, *others = recording.sources.values()
        if others:
            raise InputError(
                f"{span.name}: its channels differ in rate or length; choose with --channel"
            )
        first = round(span.start_s * info.sample_rate_hz)
        end = None if isinf(span.end_s) else round(span.end_s * info.sample_rate_hz)
        return info, recording.blocks(info.name, first, end)

    def _survey(self, span: LabelledSpan) -> dict[str, Any]:
        info, blocks = self._open(span)
        content = hashlib.sha256()
        lengths: Counter[int] = Counter()
        speeds = set()
        for block in blocks:
            content.update(np.ascontiguousarray(block.samples[0]).data)
            lengths[block.stretch_start] += block.samples.shape[1]
            speeds.add(block.conditions.speed_rpm)
        return {
            "sample_rate_hz": info.sample_rate_hz,
            "names": [channel.name for channel in info.channels],
            "units": [channel.unit for channel in info.channels],
            "simulated": info.simulated,
            "samples": lengths.total(),
            "longest": max(lengths.values(), default=0),
            "lowest_rpm": min(filter(None, speeds), default=None),
            "fingerprint": content.hexdigest()[:12],
        }

    def _extract(
        self,
        span: LabelledSpan,
        signal: SignalSpec,
        reservoir: Floats | None,
        overlap: bool,
        file: BinaryIO,
    ) -> dict[str, Any]:
        info, blocks = self._open(span)
        rate, front_end = info.sample_rate_hz, build_front_end(signal, reservoir)
        count = len(info.channels)
        views = [slice(i, i + 1) for i in range(count)] if span.each_channel else [slice(count)]
        extractors = [
            Extractor(signal, front_end, rate, [channel.unit for channel in info.channels[view]])
            for view in views
        ]
        names = np.array(["+".join(c.name for c in info.channels[view]) for view in views])
        length, hop = extractors[0].length, extractors[0].hop
        if overlap and self.survey(span).samples < FEW * length:
            hop = max(1, hop // OVERLAP)
        cutter = Cutter(length, hop)
        facts: dict[str, Any] = {"channels": [], "speeds_rpm": [], "loads_percent": []}
        left_out: Counter[str] = Counter()
        # A run states when its shaft stood still. A file shows it only by its level.
        watch, still = None if is_run(span.path) else StandstillDetector(), 0
        for block in blocks:
            conditions = block.conditions
            if watch and watch.stopped(block.samples):
                still += block.samples.shape[1]
                continue
            if conditions.stopped or conditions.settling:
                continue
            _, windows = cutter.feed(block.first_sample, block.stretch_start, block.samples)
            if not len(windows):
                continue
            if front_end.needs_speed and conditions.speed_rpm is None:
                raise ModelError("this front end needs the speed; give --rpm or an rpm column")
            speeds = np.full(len(windows), conditions.speed_rpm, float)
            features = np.stack(
                [e(windows[:, view], speeds) for e, view in zip(extractors, views, strict=True)], 1
            )
            causes = np.full(features.shape[:2], None)
            causes[~np.isfinite(features).all(axis=2)] = "undefined features"
            for index, channel in enumerate(info.channels):
                faults = sensor_faults(windows[:, index], channel, rate)
                faulty = faults.astype(bool)
                causes[faulty, index if span.each_channel else 0] = faults[faulty]
            sound = ~causes.astype(bool)
            left_out.update(causes[~sound].tolist())
            file.write(features[sound].data)
            facts["channels"] += names[np.nonzero(sound)[1]].tolist()
            facts["speeds_rpm"] += [conditions.speed_rpm] * int(sound.sum())
            facts["loads_percent"] += [conditions.load_percent] * int(sound.sum())
        if still:
            left_out["a stopped machine"] = ceil(still / hop) * len(views)
        return {**facts, "left_out": left_out}
