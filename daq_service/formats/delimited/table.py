"""A small table, read whole: a manifest, a profile or a table of features."""

import math
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from difflib import get_close_matches
from itertools import islice
from pathlib import Path

from daq_service.errors import InputError
from daq_service.formats.delimited import workbooks
from daq_service.formats.delimited.cells import (
    ambiguity,
    decimal_mark,
    doubtful_cell,
    from_spreadsheet,
    has_thousands,
    is_missing,
    is_number,
    plain_name,
    shows_decimal_mark,
    split_unit,
    to_number,
)
from daq_service.formats.delimited.layout import find_layout
from daq_service.formats.delimited.rows import decoded, is_comment, open_lines, split_rows
from daq_service.formats.delimited.units import size_in

MAX_CELLS = 20_000_000
PARQUET_SUFFIXES = (".parquet", ".pq")
_JUDGED_BYTES = 1 << 26  # a label with an accent may first appear in the last row
_QUANTITY = re.compile(r"(?:(.+)_)?(s|hz|rpm|percent)")


@dataclass(frozen=True, slots=True)
class Table:
    path: Path
    columns: dict[str, list[str]]
    lines: list[int]  # each row's line in the file
    decimal: str
    delimiter: str | None = ","
    decimal_shown: bool = True  # some number leaves no doubt about the decimal mark
    units: dict[str, str] = field(default_factory=dict)  # from a row of units

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def names(self) -> list[str]:
        return list(self.columns)

    def find(self, name: str) -> str | None:
        """The column's name as the file spells it, with or without a unit after it."""
        if name in self.columns:
            return name
        for each in self.columns:
            bare, unit = split_unit(each)
            spelt_out = f"{bare} {unit or ''}".replace("%", " percent")
            if plain_name(name) in map(plain_name, (each, bare, f"{bare} {unit}", spelt_out)):
                return each
        if quantity := _QUANTITY.fullmatch(name):  # `time [ms]` will do for time_s
            for each in self.columns:
                bare, unit = self._name_and_unit(each)
                if plain_name(bare) == quantity[1] and unit and size_in(unit, quantity[2]):
                    return each
        return None

    def _name_and_unit(self, heading: str) -> tuple[str, str | None]:
        bare, unit = split_unit(heading)
        if not unit and (match := re.fullmatch(r"(.+?) *\((.+)\)", heading)):
            bare, unit = match[1], match[2]
        return bare, self.units.get(heading) or unit

    def quantity(self, name: str, heading: str, blank_ok: bool = False) -> list[float]:
        """The column that stands for a name such as time_s, in the unit that ends that name."""
        values = self.numbers(heading, blank_ok)
        if not (wanted := _QUANTITY.fullmatch(name)):
            return values
        unit = self._name_and_unit(heading)[1]
        if (size := size_in(unit, wanted[2]) if unit else 1.0) is None:
            raise InputError(f"{self.path}: {heading} is in {unit}; give it in {wanted[2]}")
        largest = max((value for value in values if not math.isnan(value)), default=0)
        if wanted[2] == "percent" and 0 < largest <= 1 and workbooks.is_workbook(self.path):
            raise InputError(
                f"{self.path}: {heading} is at most {largest:g}, which a cell may show as "
                f"{largest:.0%}; format the column as plain numbers from 0 to 100, or save as CSV"
            )
        return [value * size for value in values]

    def text(self, name: str) -> list[str]:
        if (found := self.find(name)) is None:
            nearest = get_close_matches(name, self.names, 1)
            hint = f"did you mean {nearest[0]}?" if nearest else f"it has {self.names[:12]}"
            raise InputError(f"{self.path}: no column {name!r}; {hint}")
        return self.columns[found]

    def is_numeric(self, name: str) -> bool:
        """Mostly numbers, so that `numbers` reports a stray word and nobody drops the column."""
        cells = [cell for cell in self.text(name)[:200] if not is_missing(cell)]
        return 2 * sum(map(is_number, cells)) > len(cells)

    def numbers(self, name: str, blank_ok: bool = False) -> list[float]:
        values, cells = [], self.text(name)
        if unclear := doubtful_cell(cells, self.decimal, self.delimiter, self.decimal_shown):
            raise InputError(
                f"{self.path}:{self.lines[cells.index(unclear)]}: {name}: {ambiguity(unclear)}"
            )
        grouped = self.decimal_shown and has_thousands(cells, self.decimal)
        for line, cell in zip(self.lines, cells, strict=True):
            value = to_number(cell, self.decimal, grouped)
            if value is None and blank_ok and cell.lower() in ("", "-", "nan", "na", "n/a"):
                value = math.nan
            elif value is None or math.isinf(value):
                raise InputError(
                    f"{self.path}:{line}: {name} is {repr(cell[:40]) if cell else 'empty'}; "
                    f"write a plain number, such as 12{self.decimal}5"
                )
            values.append(value)
        return values


def read_table(path: Path, expect: Collection[str] = ()) -> Table:
    """A row with a name in `expect` is the header. Columns without a name are column1 and so on."""
    if path.suffix.lower() in PARQUET_SUFFIXES:
        return _from_parquet(path)
    if workbooks.is_workbook(path):
        return _from_lines(path, _chosen_sheet(path, expect), expect, workbooks.DELIMITER)
    with open_lines(path, _JUDGED_BYTES) as lines:
        return _from_lines(path, lines, expect)


def _chosen_sheet(path: Path, expect: Collection[str]) -> Iterator[str]:
    """The only sheet, or the only one that has an expected heading."""
    sheets, wanted = dict(workbooks.read_sheets(path)), set(map(plain_name, expect))
    fitting = [
        name
        for name, lines in sheets.items()
        if any(
            wanted & set(map(plain_name, row.cells))
            for row in split_rows(lines[:500], workbooks.DELIMITER)
        )
    ] or list(sheets)
    if len(fitting) > 1:
        raise InputError(
            f"{path}: the table may be on any of the sheets {', '.join(fitting[:12])}; "
            "hide or delete all but one"
        )
    return iter(sheets[fitting[0]] if fitting else [])


def _from_parquet(path: Path) -> Table:
    from pyarrow import ArrowException, parquet

    try:
        with path.open("rb") as stream:
            file = parquet.ParquetFile(stream)
            _check_size(path, file.metadata.num_rows * file.metadata.num_columns)
            held = file.read()
    except (ArrowException, OSError) as error:
        raise InputError(f"{path}: cannot be read as Parquet ({error}); check the file") from error
    if not held.num_rows:
        raise InputError(f"{path}: a header but no rows; export the table again")
    columns = {
        name: list(map(workbooks.cell_text, column.to_pylist()))
        for name, column in zip(held.column_names, held.columns, strict=True)
        if not name.startswith("__index_level_")  # pandas' row numbers
    }
    units = {each.name: decoded((each.metadata or {}).get(b"unit", b"")) for each in held.schema}
    return Table(path, columns, list(range(1, held.num_rows + 1)), ".", units=units)


def _check_size(path: Path, cells: int) -> None:
    if cells > MAX_CELLS:
        raise InputError(f"{path}: over {MAX_CELLS:,} cells; split the table")


def _from_lines(
    path: Path, lines: Iterator[str], expect: Collection[str], delimiter: str | None = None
) -> Table:
    layout, body = find_layout(path, lines, expect, delimiter)
    rows = []
    for row in split_rows(body, layout.delimiter, layout.first_line):
        if not is_comment(row.cells[0]):
            rows.append(row)
        _check_size(path, len(rows) * layout.width)
    if not rows:
        raise InputError(f"{path}: a header but no rows; export the table again")
    width = len(layout.headings or ()) or layout.width
    for row in rows:
        if any(row.cells[width:]):
            raise InputError(
                f"{path}:{row.line}: {len(row.cells)} cells in a table of {width} columns; "
                f"put quotes around a cell that holds {layout.delimiter or ' '!r}"
            )
        if any("\N{REPLACEMENT CHARACTER}" in cell for cell in row.cells):
            raise InputError(f"{path}:{row.line}: unreadable text; save the file as CSV UTF-8")
    columns = {}
    for index, heading in enumerate(layout.headings or [""] * width):
        cells = [from_spreadsheet(row.cell(index)) for row in rows]
        name = heading or f"column{index + 1}"
        if name in columns:
            raise InputError(f"{path}: two columns are called {name!r}; rename one")
        if heading or any(cells):
            columns[name] = cells
    try:  # the first rows may hold whole numbers only
        marked = (cell for row in rows for cell in row.cells if "," in cell or "." in cell)
        decimal = decimal_mark(islice(filter(is_number, marked), 5000), layout.delimiter)
    except ValueError:
        decimal = layout.decimal
    shown = any(shows_decimal_mark(cell, decimal) for row in rows for cell in row.cells)
    units = dict(zip(layout.headings or [], layout.units, strict=False))
    return Table(path, columns, [row.line for row in rows], decimal, layout.delimiter, shown, units)
