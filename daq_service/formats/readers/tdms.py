"""NI's TDMS files, streamed."""

import logging
import math
from collections import defaultdict
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from nptdms import TdmsFile
from nptdms.log import log_manager
from nptdms.reader import TdmsReader
from nptdms.timestamp import TdmsTimestamp

from daq_service.formats.delimited.units import seconds_in
from daq_service.formats.readers.statements import rate_from_interval
from daq_service.formats.readers.timing import burst_stretches
from daq_service.formats.readers.tracks import (
    CUT_SHORT,
    FileContents,
    ReadRange,
    Stated,
    Track,
    Values,
    time_ns_of,
    time_track,
)

log_manager.set_level(logging.ERROR)  # it prints its warnings; those that matter become notes

_Changes = list[tuple[int, dict[str, Any]]]  # the samples so far, and the properties then set
_MUST_NOT_CHANGE = ("wf_increment", "wf_xunit_string", "unit_string", "NI_Scale[")


class _PropertyHistory(TdmsReader):  # type: ignore[misc]
    """Each segment may set a property anew, and npTDMS keeps only the last value."""

    def __init__(self, file: Any) -> None:
        super().__init__(file)
        self.changes: dict[str, _Changes] = defaultdict(list)
        self.end = 0  # of the last segment that could be read
        self.read_metadata()

    def _read_segment_metadata(self, *arguments: Any) -> Any:
        segment, properties = super()._read_segment_metadata(*arguments)
        self.end = segment.next_segment_pos
        for path, pairs in (properties or {}).items():
            known = self.object_metadata.get(path)
            self.changes[path].append((known.num_values if known else 0, dict(pairs)))
        return segment, properties


def read_tdms(path: Path, findings: FileContents) -> None:
    # Given an open file, npTDMS ignores any .tdms_index. A stale one would hide samples.
    tdms = TdmsFile.open(findings.files.enter_context(path.open("rb")))
    with path.open("rb") as file:
        history = _PropertyHistory(file)
    if tdms.file_status.incomplete_final_segment or history.end < path.stat().st_size:
        findings.notes.append(CUT_SHORT)
    findings.values.update({("", k): v for k, v in _plain(tdms.properties).items()})
    for group in tdms.groups():
        prefix = f"{group.name}/"
        findings.values.update({(prefix, k): v for k, v in _plain(group.properties).items()})
        for channel in group.channels():
            if not len(channel):
                findings.notes.append(f"{prefix}{channel.name} is empty")
            elif len(channel) > 1 and channel.dtype.kind == "M":
                findings.add(time_track(prefix, len(channel), _reader(channel)))
            elif len(channel) > 1 and channel.dtype.kind in "iuf":
                findings.add(_track(prefix, channel, history.changes[channel.path], findings))
            elif channel.dtype.kind in "iuf":
                findings.add_array(prefix, channel.name, channel[:], stated=_own(channel))


def _plain(properties: dict[str, Any]) -> dict[str, Stated]:
    return {k: v for k, v in properties.items() if isinstance(v, str | int | float)}


def _own(channel: Any) -> dict[str, Stated]:
    """Its properties, except those of a waveform, which `_track` reads."""
    stated = {k: v for k, v in _plain(channel.properties).items() if not k.startswith("wf_")}
    unit = stated.pop("unit_string", None) or stated.get("NI_UnitDescription")
    return {"unit": unit, **stated} if unit else stated


def _track(prefix: str, channel: Any, changes: _Changes, findings: FileContents) -> Track:
    track = Track(
        prefix + channel.name, len(channel), _reader(channel), prefix, stated=_own(channel)
    )
    interval = channel.properties.get("wf_increment")
    time_unit = channel.properties.get("wf_xunit_string") or "s"
    seconds = seconds_in(time_unit)
    if change := _first_change(changes, seconds or 1):
        fault = f"{track.name} {change}; save each part as a file of its own"
        return replace(track, fault=fault)
    starts = _starts(changes, len(channel), seconds or 0)
    track = replace(track, start_ns=time_ns_of(np.datetime64(starts.get(0, 0) // 1000, "us")))
    # LabVIEW writes an increment of 1 for a waveform that was never given one.
    if not isinstance(interval, int | float) or (interval == 1 and (seconds or 1) == 1):
        return track
    if not seconds:
        return replace(track, rate_doubt=f"its increment is in {time_unit}, not in a unit of time")
    if not (rate := rate_from_interval(interval * seconds)):
        return track
    bursts = [(row, (time_ns - starts[0]) / 1e9) for row, time_ns in starts.items()]
    return replace(track, rate_hz=rate, stretches=burst_stretches(bursts, rate, findings))


def _first_change(changes: _Changes, seconds: float) -> str | None:
    held: dict[str, Any] = {}
    for row, properties in changes:
        for key, new in properties.items():
            old: Any = held.get(key, new)
            held[key] = new
            if not (row and key.startswith(_MUST_NOT_CHANGE)) or old == new:
                continue
            if key != "wf_increment":
                return f"changes its {key} from {old} to {new} after sample {row}"
            if not math.isclose(old, new, rel_tol=1e-6):
                before, after = (rate_from_interval(each * seconds) or 0 for each in (old, new))
                return f"changes its rate from {before:g} Hz to {after:g} Hz after sample {row}"
    return None


def _starts(changes: _Changes, length: int, seconds: float) -> dict[int, int]:
    """The time of each row at which the file states a new one. The first is that of row 0."""
    starts: dict[int, int] = {}
    held: dict[str, Any] = {}
    previous = None
    for row, properties in changes:
        held |= properties
        if not held.keys() & {"wf_start_time", "wf_start_offset"}:
            continue
        start = held.get("wf_start_time")
        moment = (
            start.as_datetime64("us")
            if isinstance(start, TdmsTimestamp)
            else np.datetime64(0, "us")
        )
        time_ns = int(moment.astype(np.int64)) * 1000
        time_ns += round(held.get("wf_start_offset", 0) * seconds * 1e9)
        if time_ns != previous and (row < length or not starts):
            starts[row if starts else 0] = previous = time_ns
    return starts


def _reader(channel: Any) -> ReadRange:
    """npTDMS reads a chunk whole for any part of it, so we keep a chunk's worth of samples."""
    held: tuple[int, Values] = (0, np.empty(0))
    chunk_length = 0

    def read(first: int, end: int) -> Values:
        nonlocal held, chunk_length
        chunk_length = chunk_length or max(len(chunk) for chunk in islice(channel.data_chunks(), 2))
        start, values = held
        if not start <= first <= end <= start + len(values):
            start, values = held = first, channel.read_data(first, max(end - first, chunk_length))
        return values[first - start : end - start]

    return read
