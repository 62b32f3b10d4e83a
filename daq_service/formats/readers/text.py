"""Delimited text. It is parsed once, in batches, into a temporary file that can be sought in."""

import re
import tempfile
import threading
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from daq_service.formats.delimited.cells import clock_seconds, is_missing, split_unit, to_number
from daq_service.formats.delimited.layout import Layout, find_layout
from daq_service.formats.delimited.rows import is_comment, open_lines, split_rows
from daq_service.formats.readers.timing import seconds_in, stated_rate
from daq_service.formats.readers.tracks import (
    MAX_CHANNELS,
    Columns,
    FileContents,
    FormatError,
    Track,
    Values,
)

_BATCH_CELLS = 100_000
_IN_MEMORY_BYTES = 8 << 20
_DAY_S = 86_400
_MOST_COLUMNS_WITHOUT_ROWS = 64  # a table wider than this and than it is long holds a channel a row
_STATEMENT = re.compile(
    r"[#%/\s]*(?P<name>[^\W\d][\w ]*?)\s*(?:[(\[](?P<before>[\w/]+)[)\]])?[\s:=,]+"
    r"(?P<number>\d[\d.,]*?(?:[eE][-+]?\d+)?)[\s,]*(?P<after>[^\W\d][\w/]*)?"
)
_RATE_UNITS = {"": 1.0, "hz": 1.0, "s/s": 1.0, "sps": 1.0, "khz": 1e3, "ks/s": 1e3, "mhz": 1e6}


class Spool:
    """Rows of float64, written once and then read at will."""

    def __init__(self, findings: FileContents, width: int) -> None:
        self._file = findings.files.enter_context(
            tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115 (findings closes it)
        )
        self._lock = threading.Lock()
        self._width = width
        self.length = 0

    def append(self, rows: Values) -> None:
        self._file.write(np.ascontiguousarray(rows, np.float64).tobytes())
        self.length += len(rows)

    def read(self, first: int, end: int) -> Values:
        with self._lock:
            self._file.seek(first * self._width * 8)
            data = self._file.read((end - first) * self._width * 8)
        return np.frombuffer(data, np.float64).reshape(-1, self._width)


def read_text(path: Path, findings: FileContents) -> None:
    with open_lines(path) as lines:
        layout, body = find_layout(path, lines)
        parser = _Parser(layout)
        if not layout.numeric:
            raise FormatError("no column of numbers; is it a recording, and was all of it saved?")
        spool = Spool(findings, len(parser.columns))
        for rows in parser.parse(body):
            spool.append(rows)
    if spool.length == 0:
        raise FormatError("a header but no samples; export it again")
    _read_remarks(layout, findings)
    if not layout.headings and len(parser.columns) > max(spool.length, _MOST_COLUMNS_WITHOUT_ROWS):
        _add_rows(spool, parser, findings)
    else:
        _add_columns(spool, parser, layout, findings)


def _add_rows(spool: Spool, parser: "_Parser", findings: FileContents) -> None:
    if parser.faults:
        raise FormatError(next(iter(parser.faults.values())))
    findings.notes.append("the table is far wider than long, so each row is a channel")
    for index, row in enumerate(spool.read(0, min(spool.length, MAX_CHANNELS + 1))):
        findings.add_array("", f"row{index + 1}", row)


def _add_columns(spool: Spool, parser: "_Parser", layout: Layout, findings: FileContents) -> None:
    columns = Columns(spool.read)
    for index, column in enumerate(parser.columns):
        heading = layout.headings[column] if layout.headings else ""
        name, unit = split_unit(heading)
        unit = layout.units[column] or unit
        if column in layout.clocks:
            name, unit = "time", "s"
        elif not heading and index == len(parser.columns) - 1 and index < 2:
            # An oscilloscope names its one trace beside the data.
            name = str(findings.values.get(("", "Source"), ""))
            unit = unit or str(findings.values.get(("", "Vertical Units"), ""))
        findings.add(
            Track(
                name or f"column{column + 1}",
                spool.length,
                columns.reader(index),
                unit=unit or None,
                fault=parser.faults.get(column),
                first_unnamed=not heading and not index,
            )
        )
    for column, heading in enumerate(layout.headings or []):
        if heading and column not in parser.columns:
            findings.notes.append(f"{heading} holds no numbers, so it is not a channel")


def _read_remarks(layout: Layout, findings: FileContents) -> None:
    """Lines such as `Sample rate: 51.2 kHz`, above the table or beside it."""
    for row in layout.remarks:
        cells = [cell for cell in row.cells if cell]
        if len(cells) == 2:
            findings.values["", cells[0]] = cells[1]
        # A comma between digits was cut by the delimiter, and stays to make the number invalid.
        match = _STATEMENT.fullmatch(("," if layout.delimiter == "," else " ").join(cells))
        if not match:
            continue
        name, unit = match["name"], (match["after"] or match["before"] or "").casefold()
        number = to_number(match["number"], layout.decimal)
        is_interval = stated_rate(name, 2.0) == 0.5
        factor = seconds_in(unit or "s") if is_interval else _RATE_UNITS.get(unit)
        if number is not None and (factor or unit == "rpm"):
            findings.values["", "rpm" if unit == "rpm" else name] = number * (factor or 1)


class _Parser:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self.columns = sorted(layout.numeric + layout.clocks[:1])
        self.faults: dict[int, str] = {}  # each column's first bad cell
        self._clock_s: float | None = None

    def parse(self, lines: Iterator[str]) -> Iterator[Values]:
        line = self._layout.first_line
        while batch := list(islice(lines, max(_BATCH_CELLS // self._layout.width, 1))):
            rows = self._parse_clean(batch)
            yield self._parse_each_cell(batch, line) if rows is None else rows
            line += len(batch)

    def _parse_clean(self, batch: list[str]) -> Values | None:
        """NumPy's parser, for a batch in which every cell is valid."""
        layout, text = self._layout, "".join(batch)
        if layout.clocks or not text.strip():
            return None
        if layout.decimal == ",":
            if "." in text or layout.delimiter == ",":
                return None
            batch = text.replace(",", ".").split("\n")
        whole = len(self.columns) == layout.width  # then NumPy checks the width of each row
        if not whole and (
            layout.delimiter is None
            or text.count(layout.delimiter) != (layout.width - 1) * len(text.splitlines())
        ):
            return None
        try:
            rows = np.loadtxt(
                batch,
                delimiter=layout.delimiter,
                usecols=None if whole else self.columns,
                comments=None,
                quotechar='"',
                ndmin=2,
            )
        except ValueError:
            return None
        return rows if rows.shape[1] == len(self.columns) and np.isfinite(rows).all() else None

    def _parse_each_cell(self, batch: list[str], first_line: int) -> Values:
        layout, values = self._layout, []
        if layout.width == 1:  # how a missing value is saved, where an empty line would be lost
            batch = ["NaN" if line.strip() == '""' else line for line in batch]
        for row in split_rows(batch, layout.delimiter, first_line):
            if is_comment(row.cells[0]):
                continue
            short = layout.delimiter is None and len(row.cells) < layout.width
            if any(row.cells[layout.width :]) or short:
                raise FormatError(
                    f"line {row.line} has {len(row.cells)} cells where the others have "
                    f"{layout.width}; fix or delete that line"
                )
            values.append([self._value(row.cell(c), c, row.line) for c in self.columns])
        return np.array(values, np.float64).reshape(-1, len(self.columns))

    def _value(self, cell: str, column: int, line: int) -> float:
        is_clock = column in self._layout.clocks
        value = clock_seconds(cell) if is_clock else to_number(cell, self._layout.decimal)
        if value is None or not np.isfinite(value):
            heading = self._layout.headings and self._layout.headings[column]
            fault = (
                f"line {line}: {heading or f'column{column + 1}'} is "
                f"{repr(cell[:40]) if cell else 'empty'}, not a number; fix or delete that line"
            )
            # A word such as Total shows that the whole line is not a sample.
            for spoilt in [column] if is_missing(cell) else self.columns:
                self.faults.setdefault(spoilt, fault)
            return np.nan
        if is_clock:
            if self._clock_s is not None:  # past midnight
                value += _DAY_S * round((self._clock_s - value) / _DAY_S)
            self._clock_s = value
        return value
