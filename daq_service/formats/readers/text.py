"""Delimited text and workbooks, parsed once into a temporary file that can be sought in."""

import re
import tempfile
import threading
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from daq_service.formats.delimited import workbooks
from daq_service.formats.delimited.cells import (
    clock_seconds,
    is_missing,
    is_number,
    is_unit,
    split_unit,
    to_number,
)
from daq_service.formats.delimited.layout import Layout, find_layout
from daq_service.formats.delimited.rows import TextRow, is_comment, open_lines, split_rows
from daq_service.formats.readers.empty_rows import EmptyRows, stretches_between
from daq_service.formats.readers.options import listed
from daq_service.formats.readers.statements import kind_of, may_be_thousands, time_ns_in
from daq_service.formats.readers.tracks import (
    MAX_CHANNELS,
    Columns,
    FileContents,
    FormatError,
    Stated,
    Track,
    Values,
)

_BATCH_CELLS = 100_000
_IN_MEMORY_BYTES = 8 << 20
_DAY_S = 86_400
_MOST_COLUMNS_WITHOUT_ROWS = 64  # a table wider than this and than it is long holds a channel a row
_MOST_ROWS_OF_SETTINGS = 40  # on a sheet beside one that is ten times as long
_STATEMENT = re.compile(
    r"(?P<name>[^\W\d][\w /]*?(?:\s*[(\[][^()\[\]]+[)\]])?)"
    r"(?:\s*[:=][\s,]*|[\s,]+(?=[-+.]?\d))(?P<value>.+)"
)
_VALUE = re.compile(r"(?P<number>[-+]?[.,]?\d[\d.,]*?(?:[eE][-+]?\d+)?)[\s,]*(?P<unit>[^\d.,].*)?")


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
        _add_table(findings, "", *find_layout(path, lines))


def read_workbook(path: Path, findings: FileContents) -> None:
    """A short sheet beside a long one holds settings. Several long ones are groups."""
    sheets = dict(workbooks.read_sheets(path))
    longest = max(map(len, sheets.values()), default=0)
    tables = {}
    for name, lines in sheets.items():
        if len(lines) <= min(_MOST_ROWS_OF_SETTINGS, longest / 10):
            rows = list(split_rows(lines, workbooks.DELIMITER))
            _read_remarks(findings, "", rows, workbooks.DELIMITER, ".")
            findings.remarks.append(f"the sheet {name} is short, so it holds no channels")
            continue
        layout, body = find_layout(path, iter(lines), delimiter=workbooks.DELIMITER)
        if layout.numeric:
            tables[name] = layout, body
        else:
            findings.notes.append(f"the sheet {name} is left out: it has no column of numbers")
    for name, table in tables.items():
        _add_table(findings, f"{name}/" if len(tables) > 1 else "", *table)


def _add_table(findings: FileContents, group: str, layout: Layout, body: Iterator[str]) -> None:
    parser = _Parser(layout)
    if not layout.numeric:
        raise FormatError("no column of numbers; is it a recording, and was all of it saved?")
    spool = Spool(findings, len(parser.columns))
    for rows in parser.parse(body):
        spool.append(rows)
    if spool.length == 0:
        raise FormatError("a header but no samples; export it again")
    if footer := parser.empty_rows.footer(spool.read):
        findings.notes.append(
            f"{group}line {footer.line} and what follows is left out: it stands below empty rows "
            "at the end, like a footer"
        )
        spool.length = footer.row
        parser.forget_faults_from(footer.line)
    _read_remarks(findings, group, layout.remarks, layout.delimiter, layout.decimal)
    _read_per_column(findings, group, layout)
    if not layout.headings and len(parser.columns) > max(spool.length, _MOST_COLUMNS_WITHOUT_ROWS):
        _add_rows(spool, parser, findings, group)
    else:
        _add_columns(spool, parser, layout, findings, group)


def _add_rows(spool: Spool, parser: "_Parser", findings: FileContents, group: str) -> None:
    if parser.faults:
        raise FormatError(next(iter(parser.faults.values())))
    findings.notes.append("the table is far wider than long, so each row is a channel")
    for index, row in enumerate(spool.read(0, min(spool.length, MAX_CHANNELS + 1))):
        findings.add_array(group, f"row{index + 1}", row)


def _add_columns(
    spool: Spool, parser: "_Parser", layout: Layout, findings: FileContents, group: str
) -> None:
    columns = Columns(spool.read)
    dropouts = parser.empty_rows.dropouts(spool.length)
    stretches = stretches_between(dropouts)
    lines = listed([str(run.line) for run in dropouts])
    assumed = (
        f"the empty rows above {group}line {lines} may be a dropout, so they are read as a break "
        f"({sum(run.missed for run in dropouts)} samples); delete them if nothing is missing"
    )
    for index, column in enumerate(parser.columns):
        heading = layout.headings[column] if layout.headings else ""
        name, unit = split_unit(heading)
        unit = layout.units[column] or unit
        if column in layout.clocks:
            name, unit = "time", "s"
        elif not heading and index == len(parser.columns) - 1 and index < 2:
            # An oscilloscope names its one trace beside the data.
            name = str(findings.values.get((group, "Source"), ""))
        findings.add(
            Track(
                group + (name or f"column{column + 1}"),
                spool.length,
                columns.reader(index),
                group,
                unit="V" if unit in ("Volt", "volt") else unit or None,
                start_ns=parser.start_ns if column in layout.clocks else None,
                stretches=stretches,
                breaks_assumed=assumed if dropouts else None,
                fault=parser.faults.get(column),
                first_unnamed=not heading and not index,
                column=(column, layout.width),
            )
        )
    for column, heading in enumerate(layout.headings or []):
        if heading and column not in parser.columns:
            findings.notes.append(f"{heading} holds no numbers, so it is not a channel")


def _read_remarks(
    findings: FileContents, group: str, rows: list[TextRow], delimiter: str | None, decimal: str
) -> None:
    """Lines such as `Sample rate: 51.2 kHz`, above the table or beside it."""
    for row in rows:
        cells = (
            [cell for cell in (row.cells[0].lstrip("#%/ "), *row.cells[1:]) if cell]
            if row.cells
            else []
        )
        if len(cells) == 2:
            findings.values[group, cells[0]] = cells[1]
        key = cells[0].rstrip(":= ") if cells else ""
        kind, _ = kind_of(key) or ("", "")
        if len(cells) > 2 and kind and _is_for_each_column(kind, cells[1:], delimiter):
            each = [to_number(cell, decimal) for cell in row.cells]
            findings.values[group, key] = tuple(
                cell if number is None else number
                for cell, number in zip(row.cells, each, strict=True)
            )
            continue
        # A comma between digits was cut by the delimiter, and stays to make the number invalid.
        line = ("," if delimiter == "," else " ").join(cells)
        for part in re.split(r"[,;|]\s*(?=[^\W\d][\w ]*[:=])", line):
            if match := _STATEMENT.fullmatch(part):
                findings.values.pop((group, cells[0]), None)
                findings.values.update(_stated(group, match["name"], match["value"], decimal))


def _read_per_column(findings: FileContents, group: str, layout: Layout) -> None:
    for row in layout.per_column:
        key = row.cells[0].rstrip(":= ")
        if len(row.cells) == 2:
            _read_remarks(findings, group, [row], layout.delimiter, layout.decimal)
        elif known := kind_of(key):
            each = (
                _stated(group, key, row.cell(column), layout.decimal)
                for column in range(layout.width)
            )
            findings.values[group, key] = tuple(_with_unit(known[1], *s.values()) for s in each)
        else:
            findings.notes.append(f"line {row.line}, {key}, is taken as a title and is not used")


def _with_unit(named_unit: str, value: Stated, unit: Stated = "") -> float | str:
    return value if isinstance(value, float) and unit in ("", named_unit) else f"{value} {unit}"


def _is_for_each_column(kind: str, cells: list[str], delimiter: str | None) -> bool:
    if kind == "unit":
        return all(map(is_unit, cells))
    cut = delimiter == "," and len(cells) == 2 and cells[1].isdecimal()  # 25,600 or 0,5
    return all(map(is_number, cells)) and not cut


def _stated(group: str, name: str, text: str, decimal: str) -> dict[tuple[str, str], Stated]:
    """The table's decimal mark holds for its title too."""
    match, (kind, named_unit) = _VALUE.fullmatch(text), kind_of(name) or ("", "")
    if not match or kind == "start":
        return {(group, name): text}
    unit = (
        (match["unit"] or named_unit or split_unit(name)[1] or "").partition(" (")[0].strip("()[] ")
    )
    number = to_number(match["number"], decimal)
    if may_be_thousands(match["number"], unit) and (number is None or kind == "rate"):
        return {(group, name): f"'{text}'"}
    if number is None:  # without a unit, 2,3 may also be two values
        return {(group, name): text if match["unit"] or "," not in text else f"'{text}'"}
    if unit.casefold() == "rpm":
        return {(group, f"{name} rpm"): number}
    return {(group, name): number, (group, f"{name}_unit"): unit}


class _Parser:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self.columns = sorted(layout.numeric + layout.clocks[:1])
        self.faults = dict(layout.doubtful)  # each column's first bad cell
        self.start_ns: int | None = None
        self.empty_rows = EmptyRows(layout.delimiter)
        self._fault_lines: dict[int, int] = {}
        self._clock_s: float | None = None

    def forget_faults_from(self, line: int) -> None:
        self.faults = {c: f for c, f in self.faults.items() if self._fault_lines.get(c, 0) < line}

    def parse(self, lines: Iterator[str]) -> Iterator[Values]:
        line = self._layout.first_line
        while batch := list(islice(lines, max(_BATCH_CELLS // self._layout.width, 1))):
            if (rows := self._parse_clean(batch)) is None:
                rows = self._parse_each_cell(batch, line)
            else:
                self.empty_rows.add(batch, line, None)
            yield rows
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
        layout, values, places = self._layout, [], []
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
            places.append(row.line - first_line)
        self.empty_rows.add(batch, first_line, places)
        return np.array(values, np.float64).reshape(-1, len(self.columns))

    def _value(self, cell: str, column: int, line: int) -> float:
        is_clock = column in self._layout.clocks
        grouped = column in self._layout.grouped
        value = clock_seconds(cell) if is_clock else to_number(cell, self._layout.decimal, grouped)
        if value is None or not np.isfinite(value):
            heading = self._layout.headings and self._layout.headings[column]
            fault = (
                f"line {line}: {heading or f'column{column + 1}'} is "
                f"{repr(cell[:40]) if cell else 'empty'}, not a number; fix or delete that line"
            )
            # A word such as Total shows that the whole line is not a sample.
            for spoilt in [column] if is_missing(cell) else self.columns:
                if spoilt not in self.faults:
                    self.faults[spoilt], self._fault_lines[spoilt] = fault, line
            return np.nan
        return self._elapsed_s(cell, value) if is_clock else value

    def _elapsed_s(self, cell: str, clock_s: float) -> float:
        time_ns = time_ns_in(cell)
        if self._clock_s is None:
            self.start_ns = time_ns
        if time_ns and self.start_ns:
            clock_s = (time_ns - self.start_ns) / 1e9
        elif self._clock_s is not None:  # past midnight
            clock_s += _DAY_S * round((self._clock_s - clock_s) / _DAY_S)
        self._clock_s = clock_s
        return clock_s
