"""LabVIEW measurement files. They are parsed a batch of lines at a time."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

# Not lvm_read.read: it writes a pickle beside the file, and loads any that it finds there.
from lvm_read import read_lines

from daq_service.formats.delimited.cells import clock_seconds
from daq_service.formats.delimited.rows import open_lines
from daq_service.formats.readers.text import Spool
from daq_service.formats.readers.timing import rate_from_interval
from daq_service.formats.readers.tracks import Columns, FileContents, FormatError, Stretch, Track

_Start = tuple[int, float | None]  # a segment's first row, and its time of day

_CLOCK_JITTER = 0.1  # of a segment's length
_BATCH_LINES = 20_000
_MOST_HEADER_LINES = 10_000
_DATA_LINE = re.compile(r"[\t,]*(?:[-+.\d]|NaN|Inf)")


def read_lvm(path: Path, findings: FileContents) -> None:
    spool: Spool | None = None
    stretches = [Stretch(0, 0)]
    began: _Start = (0, None)
    with open_lines(path, "cp1252") as lines:  # as LabVIEW writes it on Windows
        for segment in _segments(lines):
            names = [name for name in segment["Channel names"] if name[:7] != "Comment"]
            if spool is None:
                spool, first, first_names = Spool(findings, len(names)), segment, names
            elif names != first_names or _intervals(segment) != _intervals(first):
                raise FormatError("its segments differ in channels or rate; save each on its own")
            began = _note_break(stretches, began, spool.length, segment)
            rows = np.full((len(segment["data"]), len(names)), np.nan)
            held = segment["data"][:, : len(names)]
            rows[:, : held.shape[1]] = held
            spool.append(rows)
    if spool is None:
        raise FormatError("no samples below the header; was all of the file saved?")
    columns, channel = Columns(spool.read), 0
    units, intervals = first.get("Y_Unit_Label", []), _intervals(first)
    for index, name in enumerate(first_names):
        if name == "X_Value":
            if not index:  # with one for each channel, the first is used for all
                findings.add(Track(name, spool.length, columns.reader(index), unit="s"))
            continue
        unit = units[channel] if channel < len(units) else None
        # Delta_X is 1 where LabVIEW was given no waveform.
        interval = intervals[channel] if channel < len(intervals) else 1
        rate = None if interval == 1 else rate_from_interval(interval, 1e-6)
        findings.add(
            Track(
                name,
                spool.length,
                columns.reader(index),
                unit=unit or None,
                rate_hz=rate,
                rate_rounded=True,
                stretches=tuple(stretches),
            )
        )
        channel += 1


def _note_break(
    stretches: list[Stretch], previous: _Start, row: int, segment: dict[str, Any]
) -> _Start:
    """Segments may be bursts, each with its own trigger. Their headers' times tell."""
    now_s, intervals = clock_seconds(segment.get("Time", [""])[0]), _intervals(segment)
    before, before_s = previous
    if now_s == before_s:
        return previous  # another batch of the same segment
    if now_s is not None and before_s is not None and intervals and intervals[0] > 0:
        missed = round((now_s - before_s) % 86_400 / intervals[0]) - (row - before)
        if missed > 2 + _CLOCK_JITTER * (row - before):
            last = stretches[-1]
            stretches.append(Stretch(row, last.first_sample + row - last.start + missed))
    return row, now_s


def _intervals(segment: dict[str, Any]) -> list[float]:
    return [interval for interval in segment.get("Delta_X", []) if interval == interval]


def _segments(lines: Iterator[str]) -> Iterator[dict[str, Any]]:
    """The samples in batches, each parsed below the headers that it stands under."""
    lines = (line.removeprefix("ï»¿").rstrip(" \n") + "\n" for line in lines)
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
