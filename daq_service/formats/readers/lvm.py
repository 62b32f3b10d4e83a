"""LabVIEW measurement files. They are parsed a batch of lines at a time."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

# Not lvm_read.read: it writes a pickle beside the file, and loads any that it finds there.
from lvm_read import read_lines

from daq_service.formats.delimited.cells import clock_seconds
from daq_service.formats.delimited.rows import open_lines
from daq_service.formats.delimited.units import seconds_in
from daq_service.formats.readers.statements import rate_from_interval
from daq_service.formats.readers.text import Spool
from daq_service.formats.readers.timing import burst_stretches
from daq_service.formats.readers.tracks import Columns, FileContents, FormatError, Track

_DAY_S = 86_400
_YEAR_S = 366 * _DAY_S
_BATCH_LINES = 20_000
_MOST_HEADER_LINES = 10_000
_DATA_LINE = re.compile(r"[\t,]*(?:[-+.\d]|NaN|Inf)")


def read_lvm(path: Path, findings: FileContents) -> None:
    spool: Spool | None = None
    bursts: list[tuple[int, float]] = []  # each segment's first row and its time
    with open_lines(path) as lines:
        for segment in _segments(lines):
            names = [name for name in segment["Channel names"] if name[:7] != "Comment"]
            if spool is None:
                spool, first, first_names = Spool(findings, len(names)), segment, names
                filled = np.zeros(len(names), int)  # rows, up to each column's last number
            elif names != first_names or _settings(segment) != _settings(first):
                raise FormatError(
                    "its segments differ in channels, rate or units; save each on its own"
                )
            time_s = _time_s(segment, bursts[-1][1] if bursts else 0)
            if time_s is not None and (not bursts or time_s != bursts[-1][1]):
                bursts.append((spool.length, time_s))
            rows = np.full((len(segment["data"]), len(names)), np.nan)
            held = segment["data"][:, : len(names)]
            rows[:, : held.shape[1]] = held
            numbers = np.arange(spool.length + 1, spool.length + len(rows) + 1)[:, None]
            filled = np.maximum(filled, np.where(np.isnan(rows), 0, numbers).max(axis=0))
            spool.append(rows)
    if spool is None:
        raise FormatError("no samples below the header; was all of the file saved?")
    columns, channel = Columns(spool.read), -1
    counts = [count for count in first.get("Samples", []) if count == count]
    for index, name in enumerate(first_names):
        track = Track(name, spool.length, columns.reader(index))
        if name == "X_Value":
            if not index:  # with one for each channel, the first is used for all
                unit = _entry(first, "X_Unit_Label", 0) or _entry(first, "X_Dimension", 0)
                findings.add(replace(track, unit="s" if unit in (None, "Time") else unit))
            continue
        channel += 1
        if not filled[index]:
            findings.notes.append(f"{name} is empty")
            continue
        if (_entry(first, "Samples", channel) or math.inf) < max(counts, default=0):
            track = replace(track, length=int(filled[index]))  # shorter than the others
        findings.add(_described(track, first, channel, bursts, findings))


def _described(
    track: Track,
    header: dict[str, Any],
    channel: int,
    bursts: list[tuple[int, float]],
    findings: FileContents,
) -> Track:
    track = replace(track, unit=_entry(header, "Y_Unit_Label", channel), rate_rounded=True)
    if bursts and bursts[0][1] > _YEAR_S:
        track = replace(track, start_ns=round(bursts[0][1] * 1e6) * 1000)
    dimension = _entry(header, "X_Dimension", channel) or "Time"
    time_unit = _entry(header, "X_Unit_Label", channel) or (
        "s" if dimension == "Time" else dimension
    )
    if not (seconds := seconds_in(time_unit)):
        return replace(track, rate_doubt=f"its X axis is {time_unit}, not time")
    # Delta_X is 1 where LabVIEW was given no waveform.
    interval = (_entry(header, "Delta_X", channel) or 0) * seconds
    if interval == 1 or not (rate := rate_from_interval(interval, 1e-6)):
        return track
    own = [burst for burst in bursts if burst[0] < track.length]
    return replace(track, rate_hz=rate, stretches=burst_stretches(own, rate, findings))


def _entry(header: dict[str, Any], key: str, channel: int) -> Any:
    """None where it is blank. With an X column for each channel, every second cell is blank."""
    entries = header.get(key, [])
    if header["Channel names"].count("X_Value") > 1 and not any(map(_filled, entries[1::2])):
        entries = entries[::2]
    return entries[channel] if channel < len(entries) and _filled(entries[channel]) else None


def _filled(entry: Any) -> bool:
    return bool(entry == entry and entry != "")


def _settings(segment: dict[str, Any]) -> list[list[Any]]:
    return [list(filter(_filled, segment.get(key, []))) for key in ("Delta_X", "Y_Unit_Label")]


def _time_s(segment: dict[str, Any], earlier_s: float) -> float | None:
    """Its date and time as UTC or, without a date, the next such time of day."""
    if (clock_s := clock_seconds(_entry(segment, "Time", 0) or "")) is None:
        return None
    try:
        day = datetime.strptime(f"{_entry(segment, 'Date', 0)}Z", "%Y/%m/%d%z")
    except ValueError:
        return clock_s + _DAY_S * math.ceil((earlier_s - clock_s) / _DAY_S - 1e-9)
    return day.timestamp() + clock_s


def _segments(lines: Iterator[str]) -> Iterator[dict[str, Any]]:
    """The samples in batches, each parsed below the headers that it stands under."""
    lines = (line.rstrip(" \n") + "\n" for line in lines)
    opening: list[str] = []
    for line in islice(lines, _MOST_HEADER_LINES):
        if line.startswith("***End_of_Header***"):
            break
        opening.append(line.rstrip("\t\n") + "\n")
    if not opening or not opening[0].startswith("LabVIEW Measurement"):
        raise FormatError("it has no LabVIEW header; if it is a plain table, rename it to .txt")
    separator = "," if any(line.startswith("Separator,") for line in opening) else "\t"
    opening = [line for line in opening if line.strip()]
    header: list[str] = []
    batch: list[str] = []
    for line in chain(lines, ["Channels"]):
        if 0 < len(batch) < _BATCH_LINES and _DATA_LINE.match(line):  # nearly every line
            batch.append(line)
            continue
        if not line.strip(" \t\n,"):
            continue
        in_data = bool(header) and header[-1].startswith("X_Value")
        if batch and (len(batch) >= _BATCH_LINES or not _DATA_LINE.match(line)):
            if "Decimal_Separator" not in "".join(opening) and separator == "\t":
                comma = any("," in line for line in header if line.startswith("Delta_X"))
                opening.append(f"Decimal_Separator\t{',' if comma else '.'}\n")
            yield _parse([*opening, "\n", *header], batch, separator)
            batch = []
        if in_data and _DATA_LINE.match(line):
            batch.append(line)
        elif in_data and not re.match(r"Channels|Notes|Test_|UUT_|\*\*\*", line):
            raise FormatError(f"{line.strip()[:40]!r} stands among the samples; fix that line")
        elif len(header) < _MOST_HEADER_LINES:
            header = [line] if in_data else [*header, line]


def _parse(headers: list[str], batch: list[str], separator: str) -> dict[str, Any]:
    """lvm_read takes the headers and one line. NumPy takes the rest, if it is all numbers."""
    parsed = read_lines([*headers, batch[0]], separator)
    segment: dict[str, Any] = parsed[0]
    first = int(parsed.get("X_Columns") == "No")
    width = len([name for name in segment["Channel names"] if name[:7] != "Comment"])
    try:
        segment["data"] = np.loadtxt(
            "".join(batch).replace(parsed["Decimal_Separator"], ".").split("\n"),
            delimiter=separator,
            usecols=range(first, first + width),
            comments=None,
            ndmin=2,
        )
    except ValueError:
        segment = read_lines([*headers, *batch], separator)[0]
    return segment
