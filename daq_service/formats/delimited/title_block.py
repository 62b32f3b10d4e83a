"""A title block with a label in its first column, and a value above each channel."""

import re
from dataclasses import dataclass

from daq_service.formats.delimited.cells import clock_seconds, is_missing, is_unit, looks_numeric
from daq_service.formats.delimited.rows import TextRow, is_comment

_NAMES = re.compile(r"((channel|signal|column)[ _]?)?names?:?|(channel|signal|kanal)s?:?", re.I)
_UNITS = re.compile(r"(\w+[ _])?(y?units?|einheit):?", re.I)


@dataclass(frozen=True, slots=True)
class TitleBlock:
    end: int  # the index of the first row of data
    names: TextRow | None
    units: TextRow | None
    values: list[TextRow]  # the rows with a number for each channel


def find_title_block(
    rows: list[TextRow], start: int, body: list[TextRow], numeric: list[int]
) -> TitleBlock | None:
    """`start` is the first row of numbers, which may still be part of the block."""
    channels = [column for column in numeric if column]
    if channels[:1] != [1] or any(map(_has_label, body)):
        return None
    first = end = start
    while end < len(rows) and _has_label(rows[end]):
        end += 1
    while first and _has_label(rows[first - 1]):
        first -= 1
    block = [row for row in rows[first:end] if all(row.cell(c) for c in channels)]
    if len(block) < 2 or end == len(rows):
        return None
    names = next((row for row in block if _NAMES.fullmatch(row.cells[0])), None)
    units = next((row for row in block[::-1] if _UNITS.fullmatch(row.cells[0])), None)
    rest = [row for row in block if row not in (names, units)]
    values = [row for row in rest if all(re.match(r"[-+.]*\d", row.cell(c)) for c in channels)]
    words = [row for row in rest if not any(looks_numeric(row.cell(c)) for c in channels)]
    words = [row for row in words if row not in values]
    if block[-1] in words and body[-1].cells[0] and not (names and units):
        return None  # an ordinary header, or its row of units
    if block[-1] in words and re.match(r"t\b|time|zeit", block[-1].cells[0], re.I):
        return None
    below_names = words if names else words[1:]
    like_units = (r for r in below_names if all(is_unit(r.cell(c).strip("[]()")) for c in channels))
    units = units or next(like_units, None)
    headers = [row for row in words if row is not units]
    if not (names or units or headers or end > start):
        return None
    if not names and end > start and not units and block[0] in headers and len(values) == 1:
        return None  # a header, and a remark beside the first sample
    return TitleBlock(end, names or (headers[-1] if headers else None), units, values)


def without_label(row: TextRow) -> TextRow:
    """`Name` and `Unit` say what the row holds. They do not describe the first column."""
    labelled = _NAMES.fullmatch(row.cells[0]) or _UNITS.fullmatch(row.cells[0])
    return TextRow(row.line, ["", *row.cells[1:]]) if labelled else row


def _has_label(row: TextRow) -> bool:
    cell = row.cells[0]
    is_data = is_missing(cell) or looks_numeric(cell) or clock_seconds(cell) is not None
    return not (is_data or is_comment(cell))
