"""A workbook's sheets as lines of text, so that they are laid out like any other table."""

import csv
import io
import zipfile
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import Any

from daq_service.errors import InputError

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
DELIMITER = "\t"
MAX_UNPACKED_BYTES = 1 << 30
OLD_EXCEL = b"\xd0\xcf\x11\xe0"
SIGNATURES = (b"PK\3\4", OLD_EXCEL)


def is_workbook(path: Path) -> bool:
    """LabVIEW and other programs also save plain text under the name .xls."""
    if path.suffix.lower() not in SUFFIXES or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) in SIGNATURES


def read_sheets(path: Path) -> Iterator[tuple[str, list[str]]]:
    """The name and the lines of each visible sheet that holds anything. Row n is line n."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
                    raise InputError(f"{path}: over 1 GB when unpacked; save the sheet as CSV")
        with (
            path.open("rb") as file,
            CalamineWorkbook.from_filelike(file) as workbook,
        ):
            for about in workbook.sheets_metadata:
                sheet = workbook.get_sheet_by_name(about.name, load_merged_cells=False)
                if about.visible == SheetVisibleEnum.Visible and sheet.start:
                    yield about.name, ["\n"] * sheet.start[0] + _lines(sheet.to_python())
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path}: cannot be read as a workbook ({error}); save it again, without a password"
        ) from error


def cell_text(value: Any) -> str:
    """A typed value as text that can be read in only one way."""
    if isinstance(value, float):
        text = repr(value).removesuffix(".0")
        return text + "0" if text[-4:-3] == "." else text  # 1.125 might mean 1125
    if isinstance(value, timedelta):
        return f"{value.total_seconds()!r} sec"
    if isinstance(value, datetime | time):
        return value.isoformat()
    return "" if value is None else " ".join(str(value).splitlines())


def _lines(rows: list[list[Any]]) -> list[str]:
    timed = {at for row in rows for at, cell in enumerate(row) if isinstance(cell, datetime)}
    lines = []
    for row in rows:
        for at in timed:
            if type(row[at]) is date:  # midnight is read as a date alone
                row[at] = datetime.combine(row[at], time())
        line = io.StringIO()
        csv.writer(line, delimiter=DELIMITER, lineterminator="\n").writerow(map(cell_text, row))
        lines.append(line.getvalue())
    return lines
