"""Where a table starts below its title, and what its columns are called."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from daq_service.errors import InputError
from daq_service.formats.delimited.cells import (
    ambiguity,
    clock_seconds,
    decimal_mark,
    doubtful_cell,
    from_spreadsheet,
    has_thousands,
    is_missing,
    is_unit,
    looks_numeric,
    plain_name,
    shows_decimal_mark,
)
from daq_service.formats.delimited.rows import (
    TextRow,
    find_delimiter,
    is_comment,
    is_separator_line,
    split_rows,
)
from daq_service.formats.delimited.title_block import find_title_block, without_label

_HEAD_LINES = 1000  # a title block may take up to half of these
_HEAD_CHARACTERS = 1_000_000
_JUDGED_ROWS = 40
_STEADY_ROWS = 3  # this many rows of numbers in a row are data, not part of a title


@dataclass(frozen=True, slots=True)
class Layout:
    delimiter: str | None  # None is white space
    decimal: str
    first_line: int  # of the data, from 1
    width: int
    headings: list[str] | None  # one for each column; None if the table has no header
    units: list[str]  # from a row of units; empty where there is none
    numeric: list[int]  # the columns of numbers
    clocks: list[int]  # the columns of times of day, or of durations
    remarks: list[TextRow]  # what stands above the header, or beside the data
    per_column: list[TextRow]  # the rows of the title with a label, and a number for each channel
    grouped: list[int]  # the columns in which 1,200 is 1200
    doubtful: dict[int, str]  # the columns in which that is unclear, each with a message


def _read_head(lines: Iterator[str]) -> list[str]:
    head, size = [], 0
    for line in lines:
        head.append(line)
        size += len(line)
        if len(head) >= _HEAD_LINES or (size > _HEAD_CHARACTERS and len(head) >= _JUDGED_ROWS):
            break
    return head


def find_layout(
    path: Path, text: Iterator[str], expect: Collection[str] = (), delimiter: str | None = None
) -> tuple[Layout, Iterator[str]]:
    """The layout and the lines of data. A row that holds a name in `expect` is the header."""
    head = _read_head(text)
    if any("\0" in line for line in head):
        raise InputError(
            f"{path}: it holds NUL bytes, so it is not text, and not a format that rigwatch reads; "
            "if it is a table, save it as CSV UTF-8"
        )
    delimiter = delimiter or find_delimiter(path, head)
    # A title is not CSV: a lone quote in it must not make the table one quoted cell.
    lines = ["\n" if is_separator_line(line) else line for line in head]
    lines = [line.replace('"', "") if line.count('"') % 2 else line for line in lines]
    rows = list(split_rows(lines, delimiter))
    if not rows:
        raise InputError(f"{path}: the file is empty; export it again")
    data = [row for row in rows if not is_comment(row.cells[0])] or rows
    body = data[len(data) // 2 :][-_JUDGED_ROWS:]
    width = Counter(len(row.cells) for row in body).most_common(1)[0][0]
    numeric, clocks = _typed_columns(body, width)
    start, header, units = _find_header(rows, numeric, width, set(map(plain_name, expect)))
    block = find_title_block(rows, start, body, numeric) if delimiter and not expect else None
    if block:
        start, header, units = block.end, block.names, block.units
    per_column = block.values if block else []
    title = [row for row in rows[:start] if row not in (header, units, *per_column)]
    if block:
        header, units = header and without_label(header), units and without_label(units)
    headings = _headings(header, delimiter, width) if header else None
    stated = _uncommented(units, delimiter) if units else []
    # An oscilloscope may give settings, such as Increment, columns that end at the row of units.
    settings = []
    for column, cell in enumerate(stated[: len(headings or ())]):
        if headings and looks_numeric(cell) and not any(row.cell(column) for row in body):
            settings.append(TextRow(0, [headings[column], cell]))
            headings[column] = ""
    while settings and headings and len(headings) > width and not headings[-1]:
        headings.pop()
    width = max(width, len(headings or ()))
    judged = [*rows[start : start + _JUDGED_ROWS], *body]
    try:
        decimal = decimal_mark((row.cell(c) for row in judged for c in numeric), delimiter)
    except ValueError as cell:
        line = next(row.line for row in judged if str(cell) in row.cells)
        raise InputError(
            f"{path}:{line}: the comma in {cell} may mark decimals or thousands; "
            "save the numbers with a decimal point and without separators"
        ) from None
    cells = {column: [row.cell(column) for row in judged] for column in numeric}
    shown = any(shows_decimal_mark(cell, decimal) for each in cells.values() for cell in each)
    doubtful = {}
    for column in numeric:
        # A signal may well stay between 2.400 and 2.600, so only a mixed column is in doubt.
        mixed = any(cell.lstrip("+-").isdecimal() for cell in cells[column])
        if mixed and (unclear := doubtful_cell(cells[column], decimal, delimiter, shown)):
            line = judged[cells[column].index(unclear)].line
            doubtful[column] = f"line {line}: {ambiguity(unclear)}"
    beside = [TextRow(row.line, row.cells[: numeric[0]]) for row in rows[start:] if numeric]
    layout = Layout(
        delimiter=delimiter,
        decimal=decimal,
        first_line=rows[start].line if start < len(rows) else len(head) + 1,
        width=width,
        headings=headings and headings + [""] * (width - len(headings)),
        units=[unit.strip("[]()").strip("-") for unit in (stated + [""] * width)[:width]],
        numeric=numeric,
        clocks=clocks,
        remarks=title + [row for row in beside if not header and any(row.cells)] + settings,
        per_column=per_column,
        grouped=[c for c in numeric if shown and has_thousands(cells[c], decimal)],
        doubtful=doubtful,
    )
    return layout, islice(chain(head, text), layout.first_line - 1, None)


def _typed_columns(body: list[TextRow], width: int) -> tuple[list[int], list[int]]:
    numeric, clocks = [], []
    for column in range(width):
        cells = [cell for row in body if not is_missing(cell := row.cell(column))]
        if cells and all(clock_seconds(cell) is not None for cell in cells):
            clocks.append(column)
        elif cells and 2 * sum(map(looks_numeric, cells)) > len(cells):
            numeric.append(column)
    return numeric, clocks


def _find_header(
    rows: list[TextRow], numeric: list[int], width: int, expect: set[str]
) -> tuple[int, TextRow | None, TextRow | None]:
    """The index of the first row of data, the row of names and the row of units."""
    for index, row in enumerate(rows if expect else []):
        # A title such as "File: x.csv" holds a name too, but fills fewer cells than a row does.
        if expect & set(map(plain_name, row.cells)) and not _is_title(rows, index):
            below = rows[index + 1 : index + 2]
            units = below[0] if below and _is_units(below[0]) else None
            return index + 1 + bool(units), row, units
    start = _first_numbers(rows, numeric, width) if numeric else None
    if start is None:
        index = next(index for index in range(len(rows)) if not _is_title(rows, index))
        return index + 1, rows[index], None
    if _is_index_header(rows[start], rows[start + 1 : start + 1 + _JUDGED_ROWS]):
        return start + 1, rows[start], None
    if start > 1 and _is_names_and_units(rows[start - 2], rows[start - 1], numeric):
        return start, rows[start - 2], rows[start - 1]
    above = [row for row in rows[max(start - 2, 0) : start] if _is_words(row, numeric)]
    if not above or above[-1] is not rows[start - 1]:
        return start, None, None
    # Two comment lines are names and units only if they pair off.
    paired = not is_comment(above[-1].cells[0]) or len(above[0].cells) == len(above[-1].cells)
    # Under a line such as "Rate: 1000, gain: 2", the headings a and b are not units.
    paired = paired and not any(re.search("=|:( |$)", cell) for cell in above[0].cells)
    if len(above) == 2 and paired and _is_units(above[1], 0.5) and _names_all(above[0], numeric):
        return start, above[0], above[1]
    return start, above[-1] if _names_all(above[-1], numeric) else None, None


def _is_names_and_units(names: TextRow, units: TextRow, numeric: list[int]) -> bool:
    """Over a row of units, channels may be called 1 and 2. The first column may be a counter."""
    cells = [names.cell(column) for column in numeric]
    return (
        not is_comment(names.cells[0])
        and not looks_numeric(names.cells[0])
        and all(cell and (cell.isdecimal() or not looks_numeric(cell)) for cell in cells)
        and _is_words(units, numeric)
        and _is_units(TextRow(units.line, [units.cell(column) for column in numeric[1:]]))
    )


def _is_title(rows: list[TextRow], index: int) -> bool:
    filled = [sum(map(bool, row.cells)) for row in rows[index : index + _JUDGED_ROWS]]
    usual = Counter(filled[1:] or filled).most_common(1)[0][0]
    return len(filled) > 1 and (filled[0] < usual - 1 or filled[0] == 1 < usual)


def _first_numbers(rows: list[TextRow], numeric: list[int], width: int) -> int | None:
    def is_clean(row: TextRow) -> bool:
        cells = [cell for column in numeric if not is_missing(cell := row.cell(column))]
        return bool(cells) and all(map(looks_numeric, cells)) and len(row.cells) > numeric[-1]

    def has_bad_cell(row: TextRow) -> bool:
        """Data with a bad cell, which must be reported and not passed over as a title."""
        words = [
            c for column in numeric if not (looks_numeric(c := row.cell(column)) or is_missing(c))
        ]
        if is_comment(row.cells[0]) or len(row.cells) < min(width, 2):
            return False
        if _is_words(row, numeric):
            return all(re.search(r"(^|\s)\W?\d+[.,]\d+\W?$|^\W?\d+[.,]\d", word) for word in words)
        return all(re.search(r"\d", word) and not word.endswith(":") for word in words)

    starts = (i for i in range(len(rows)) if all(map(is_clean, rows[i : i + _STEADY_ROWS])))
    start = next(starts, None)
    if start is None:
        start = next((index for index, row in enumerate(rows) if is_clean(row)), None)
    if start is None:
        return None
    # A word among the first numbers is no header either, if numbers stand above it.
    while start and (
        (has_bad_cell(rows[start - 1]) and not _is_units(rows[start - 1]))
        or (start > 1 and is_clean(rows[start - 2]) and not _is_words(rows[start - 1], numeric))
    ):
        start -= 1
    if not (start and _is_words(rows[start - 1], numeric)):
        while not any(rows[start].cell(column) for column in numeric):
            start += 1  # a title that stands beside the columns of numbers, and not above them
    return start


def _is_words(row: TextRow, numeric: list[int]) -> bool:
    cells = [row.cell(column) for column in numeric]
    return not any(map(looks_numeric, cells)) and (
        not all(map(is_missing, cells)) or _is_units(row)
    )


def _names_all(row: TextRow, numeric: list[int]) -> bool:
    """All but an index column, which often has no name."""
    return all(row.cell(column) for column in numeric if column)


def _is_units(row: TextRow, share: float = 1.0) -> bool:
    """Unless it is known not to be data, every cell must be a unit: a label may be N or A."""
    cells = [cell for cell in row.cells if cell]
    units = [cell for cell in cells if is_unit(cell) or cell[0] + cell[-1] in ("[]", "()")]
    return bool(units) and len(units) >= share * len(cells) and not any(map(looks_numeric, cells))


def _is_index_header(row: TextRow, below: list[TextRow]) -> bool:
    """The header 0,1,2 that data frames write for columns without names."""
    cells = row.cells[1:] if not row.cells[0] else row.cells
    fractions = bool(below) and all(
        re.search("[.,]", other.cell(len(row.cells) - 1)) for other in below
    )
    return fractions and len(cells) > 1 and cells == [str(n) for n in range(len(cells))]


def _uncommented(row: TextRow, delimiter: str | None) -> list[str]:
    cells = list(row.cells)
    if is_comment(cells[0]) and not (delimiter and cells[0] in "#%"):
        cells[0] = cells[0].lstrip("#%/ ")
        cells = cells if cells[0] or delimiter else cells[1:]
    return cells


def _headings(header: TextRow, delimiter: str | None, width: int) -> list[str] | None:
    cells = _uncommented(header, delimiter)
    if cells[:1] == ["```"] or (delimiter is None and len(cells) != width):
        return None  # the words of a title
    return list(map(from_spreadsheet, cells))
