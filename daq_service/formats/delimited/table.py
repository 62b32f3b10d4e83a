"""A small table, read whole: a manifest, a profile or a table of features."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import islice
from pathlib import Path

from daq_service.errors import InputError
from daq_service.formats.delimited.cells import (
    decimal_mark,
    from_spreadsheet,
    is_missing,
    is_number,
    plain_name,
    split_unit,
    to_number,
)
from daq_service.formats.delimited.layout import find_layout
from daq_service.formats.delimited.rows import is_comment, open_lines, split_rows

MAX_CELLS = 20_000_000


@dataclass(frozen=True, slots=True)
class Table:
    path: Path
    columns: dict[str, list[str]]
    lines: list[int]  # each row's line in the file
    decimal: str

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
        return None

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
        values = []
        for line, cell in zip(self.lines, self.text(name), strict=True):
            value = to_number(cell, self.decimal)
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
    with open_lines(path) as lines:
        layout, body = find_layout(path, lines, expect)
        rows = []
        for row in split_rows(body, layout.delimiter, layout.first_line):
            if not is_comment(row.cells[0]):
                rows.append(row)
            if len(rows) * layout.width > MAX_CELLS:
                raise InputError(f"{path}: over {MAX_CELLS:,} cells; split the table")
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
            raise InputError(f"{path}:{row.line}: not UTF-8 text; save the file as CSV UTF-8")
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
    return Table(path, columns, [row.line for row in rows], decimal)
