"""What one cell means."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from daq_service.formats.delimited.units import hertz_in, seconds_in

_MISSING = re.compile(r"|-+|[-+]?(nan|inf|infinity)|n/?a|null|none|#[A-Z/0!?]{3,}", re.IGNORECASE)
_CLOCK = re.compile(r"(?:[\d./-]{6,10}[ T]+)?(\d\d?):(\d\d):(\d\d(?:[.,]\d+)?) ?(?:Z|[-+][\d:]+)?")
_NAME_AND_UNIT = re.compile(r"(.*?[^\s_])[\s_]*(?:\(([^()]+)\)|\[([^][]+)\])")
_NAME_IN_UNIT = re.compile(r"(.*?\S) +(?:in|/) +(\S+)")
_DURATION = re.compile(r"(\d+(?:\.\d+)?(?:e[-+]?\d+)?) sec")  # from MATLAB's writetimetable
_UNIT = re.compile(
    r"[mkµuμn]?(s|secs?|seconds?|g|v|volts?|a|amps?|n|nm|pa|hz|w|m)|min|h|rpm|%|°?c|-"
    r"|(mm?|in|ft)/s(ec)?(\^?2|.|/s)?",
    re.IGNORECASE,
)
_NEARLY_A_NUMBER = re.compile(r"\(?[-+]?\d+[.,]\d+\)?-?(?: ?([^\d\s]\S*))?")
_THOUSANDS_OR_DECIMAL = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands}'\xa0\u202f]\d{{3}})+"
    digits = rf"(?:\d+|{grouped})(?:[{decimal}]\d*)?|[{decimal}]\d+"
    return re.compile(rf"[-+]?(?:{digits})(?:[eE][-+]?\d+)?")


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_PLAIN = {
    ".": str.maketrans("", "", ",'\xa0\u202f"),
    ",": str.maketrans(",", ".", ".'\xa0\u202f"),
}


def to_number(cell: str, decimal: str, grouped: bool = False) -> float | None:
    """None unless it is a number with that decimal mark. `grouped` is from `has_thousands`."""
    cell = cell.replace("\N{MINUS SIGN}", "-")
    if not _NUMBER[decimal].fullmatch(cell):
        return None
    if not grouped and decimal not in cell and _THOUSANDS_OR_DECIMAL.fullmatch(cell):
        return None  # 1.234 among decimal commas may as well be a row pasted in from elsewhere
    return float(cell.translate(_PLAIN[decimal]))


def is_number(cell: str) -> bool:
    return to_number(cell, ".") is not None or to_number(cell, ",") is not None


def looks_numeric(cell: str) -> bool:
    """A number, or a spelling of one that we refuse: (3.5), 3.5-, 3.5 g. Either way it is data."""
    if is_number(cell):
        return True
    match = _NEARLY_A_NUMBER.fullmatch(unicodedata.normalize("NFKC", cell))
    return bool(match and (not match[1] or is_unit(match[1])))


def is_missing(cell: str) -> bool:
    return bool(_MISSING.fullmatch(cell))


def clock_seconds(cell: str) -> float | None:
    """A duration in seconds, or those since midnight of a time of day, with or without a date."""
    if duration := _DURATION.fullmatch(cell):
        return float(duration[1])
    match = _CLOCK.fullmatch(cell.strip())
    if not match:
        return None
    return int(match[1]) * 3600 + int(match[2]) * 60 + float(match[3].replace(",", "."))


def decimal_mark(cells: Iterable[str], delimiter: str | None) -> str:
    """Raises ValueError with the cell, if a comma may as well separate thousands."""
    votes, doubtful = {".": 0, ",": 0}, {".": "", ",": ""}
    for cell in cells:
        marks = [mark for mark in ".," if mark in cell and to_number(cell, mark) is not None]
        if len(marks) == 1 and _THOUSANDS_OR_DECIMAL.fullmatch(cell):
            doubtful[marks[0]] = cell
        elif len(marks) == 1:
            votes[marks[0]] += 1
    if any(votes.values()):
        return max(votes, key=lambda mark: votes[mark])
    if doubtful["."]:
        return "."
    if doubtful[","] and delimiter != ";":
        raise ValueError(doubtful[","])
    return "," if delimiter == ";" else "."  # semicolons are how decimal-comma locales save


def shows_decimal_mark(cell: str, decimal: str) -> bool:
    """As 0.125 and 2.5 do, and 1.200 does not."""
    return (
        decimal in cell
        and to_number(cell, decimal) is not None
        and not _THOUSANDS_OR_DECIMAL.fullmatch(cell)
    )


def has_thousands(column: Sequence[str], decimal: str) -> bool:
    """Whether 1,200 is 1200 here, given a sure decimal point: no cell is like 1.2 instead."""
    marked = (to_number(cell, decimal) for cell in column if decimal in cell)
    return all(value is None or not 0 < abs(value) < 100 for value in marked)


def doubtful_cell(
    column: Sequence[str], decimal: str, delimiter: str | None, shown: bool
) -> str | None:
    """A cell such as 1.200 that may as well be 1200. `shown`: some cell shows the decimal mark."""
    marked = []
    for cell in column:
        if shows_decimal_mark(cell, decimal):
            return None
        if decimal in cell and _THOUSANDS_OR_DECIMAL.fullmatch(cell):
            marked.append(cell)
    whole = [abs(int(cell)) for cell in column if re.fullmatch(r"[-+]?\d{1,18}", cell)]
    # A program that writes 480 without decimals does not write 1.2 as 1.200.
    padded = all(cell.endswith("0") for cell in marked)
    if shown:
        doubtful = padded and max(whole, default=0) >= 100
    else:
        doubtful = bool(whole) or (decimal == "." and (padded or delimiter == ";"))
    return marked[0] if marked and doubtful else None


def ambiguity(cell: str) -> str:
    mark = cell[-4]
    return (
        f"the {'point' if mark == '.' else 'comma'} in {cell} may mark decimals or thousands; "
        f"write {cell.replace(mark, '')} or {cell}0"
    )


def is_unit(text: str) -> bool:
    return bool(_UNIT.fullmatch(text) or seconds_in(text) or hertz_in(text))


def split_unit(heading: str) -> tuple[str, str | None]:
    """`x [g]`, `x (g)`, `x / g` and `x in g`. The last three may be names, as `x (left)` is."""
    if (match := _NAME_IN_UNIT.fullmatch(heading)) and is_unit(match[2]):
        return match[1], match[2]
    match = _NAME_AND_UNIT.fullmatch(heading)
    unit = (match[2] or match[3]).strip() if match else ""
    if match and (is_unit(unit) or (match[3] and not unit.isdigit())):
        return match[1], unit
    return heading, None


def plain_name(name: str) -> str:
    """For comparing names whatever their case and spacing."""
    return re.sub(r"[\s_]+", "_", unicodedata.normalize("NFKC", name).strip().casefold())


def spreadsheet_text(value: object) -> str:
    """A CSV cell that a spreadsheet will not run as a formula."""
    text = "" if value is None else str(value)
    runs = text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r"))
    return f"'{text}" if isinstance(value, str) and runs and not is_number(text) else text


def from_spreadsheet(cell: str) -> str:
    """Undoes `spreadsheet_text`."""
    return cell[1:] if cell.startswith(("'=", "'+", "'-", "'@")) else cell
