"""NI's TDMS files, streamed."""

import logging
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from nptdms import TdmsFile
from nptdms.log import log_manager

from daq_service.formats.readers.timing import rate_from_interval, seconds_in
from daq_service.formats.readers.tracks import FileContents, ReadRange, Track, Values

log_manager.set_level(logging.ERROR)  # it prints its warnings; those that matter become notes


def read_tdms(path: Path, findings: FileContents) -> None:
    # Given an open file, npTDMS ignores any .tdms_index. A stale one would hide samples.
    tdms = TdmsFile.open(findings.files.enter_context(path.open("rb")))
    if tdms.file_status.incomplete_final_segment:
        findings.notes.append("the file is cut short; its last samples are missing")
    _add_properties(findings, "", tdms.properties)
    for group in tdms.groups():
        prefix = f"{group.name}/"
        _add_properties(findings, prefix, group.properties)
        for channel in group.channels():
            if len(channel) > 1 and channel.dtype.kind in "iufM":
                findings.add(_track(prefix, channel))
            elif len(channel) == 1 and channel.dtype.kind in "iuf":
                findings.values[prefix, channel.name] = float(channel[0])


def _add_properties(findings: FileContents, group: str, properties: dict[str, Any]) -> None:
    for name, value in properties.items():
        if isinstance(value, str | int | float):
            findings.values[group, name] = value


def _track(prefix: str, channel: Any) -> Track:
    if channel.dtype.kind == "M":
        return Track(f"{prefix}time", len(channel), _seconds(channel), prefix, unit="s")
    stated = channel.properties
    interval, seconds = stated.get("wf_increment"), seconds_in(stated.get("wf_xunit_string") or "s")
    # LabVIEW writes an increment of 1 for a waveform that was never given one.
    timed = isinstance(interval, float) and interval != 1 and seconds
    start = stated.get("wf_start_time")
    earliest, latest = np.datetime64("1971"), np.datetime64("2200")
    dated = isinstance(start, np.datetime64) and earliest < start < latest
    return Track(
        prefix + channel.name,
        len(channel),
        _reader(channel),
        prefix,
        unit=stated.get("unit_string") or stated.get("NI_UnitDescription") or None,
        rate_hz=rate_from_interval(interval * seconds) if timed else None,
        start_ns=int(start.astype("datetime64[ns]").astype(np.int64)) if dated else None,
    )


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


def _seconds(channel: Any) -> ReadRange:
    origin, times = channel[0], _reader(channel)
    return lambda first, end: np.asarray((times(first, end) - origin) / np.timedelta64(1, "s"))
