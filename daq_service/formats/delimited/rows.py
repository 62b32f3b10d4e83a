"""From a file to rows of cells: the text, and the delimiter that fits it."""

import csv
import gzip
import io
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from daq_service.errors import InputError
from daq_service.formats.delimited.cells import is_missing, is_number

MAX_LINE_CHARACTERS = 64_000_000  # a whole signal may be saved as one row

_SPACED_CELL = re.compile(r'"([^"]*)"|(\S+(?: [(\[][^\s\d][^\s]*[)\]])?)')
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)
_DIGITS_COMMA_DIGITS = re.compile(r"\s*[-+]?\d+(,\d+)?([eE][-+]?\d+)?\s*")
_ONLY_A_FRACTION = re.compile(r"\s*-0,|.*,0\d")
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
_SAMPLE_LINES = 40
_SAMPLE_CHARACTERS = 2000


@dataclass(frozen=True, slots=True)
class TextRow:
    line: int
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


def encoding_of(data: bytes) -> str:
    from charset_normalizer import from_bytes

    # Only validity may count. Judged as prose, a heading such as "T [°C]" fits no encoding.
    matches = from_bytes(data, steps=1, chunk_size=1, threshold=10, cp_isolation=_ENCODINGS)
    return str(matches[0].encoding)


def decoded(data: bytes) -> str:
    return data.decode(encoding_of(data))


@contextmanager
def open_lines(path: Path, judged_bytes: int = 1 << 20) -> Iterator[Iterator[str]]:
    """A text file's lines, unpacked if its name ends in .gz. Failures become InputError."""
    try:
        packed = gzip.GzipFile(path) if path.suffix.lower() == ".gz" else path.open("rb")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; check the path") from error

    def lines(file: io.TextIOBase) -> Iterator[str]:
        while line := file.readline(MAX_LINE_CHARACTERS):
            if len(line) == MAX_LINE_CHARACTERS:
                raise InputError(
                    f"{path}: a line is over {MAX_LINE_CHARACTERS:,} characters long; "
                    "save one sample to a line"
                )
            yield line.removeprefix("\N{BYTE ORDER MARK}")

    with packed:
        try:
            head = bytearray()
            while len(head) < judged_bytes and (more := packed.read(1 << 16)):
                head += more
            for _ in range(1000):  # on to the end of a character
                head += b"" if head[-1:].isascii() else packed.read(4)
            packed.seek(0)
            with io.TextIOWrapper(packed, encoding_of(bytes(head)), errors="replace") as file:
                yield lines(file)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise InputError(f"{path}: the archive is damaged ({error}); copy it again") from error
        except csv.Error as error:
            raise InputError(f"{path}: not a table ({error}); is a quote left open?") from error


def is_comment(text: str) -> bool:
    return text.startswith(("# ", "% ", "//", "```")) or text in ("#", "%")


def split_rows(
    lines: Iterable[str], delimiter: str | None, first_line: int = 1
) -> Iterator[TextRow]:
    """The rows that hold anything. A delimiter of None is white space."""
    if delimiter is None:
        for number, line in enumerate(lines, first_line):
            if cells := [quoted or bare for quoted, bare in _SPACED_CELL.findall(line)]:
                yield TextRow(number, cells)
        return
    reader, number = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), first_line
    for raw in reader:
        if any(cells := [cell.strip() for cell in raw]):
            yield TextRow(number, cells)
        number = first_line + reader.line_num


def is_separator_line(line: str) -> bool:
    return bool(_SEPARATOR_LINE.fullmatch(line))


def find_delimiter(path: Path, head: list[str]) -> str | None:
    """Judged on the last lines of `head`, which are clear of any title."""
    if head and (stated := _SEPARATOR_LINE.fullmatch(head[0])):
        return stated[1]
    lines = [line for line in head if line.strip(" \t\n,;") and not is_comment(line.strip())]
    body = [_shortened(line) for line in lines[len(lines) // 2 :][-_SAMPLE_LINES:]]
    if any("," in line for line in body) and all(map(_DIGITS_COMMA_DIGITS.fullmatch, body)):
        return _one_column_or_two(path, lines)
    shares: dict[str | None, float] = {}
    for delimiter in ("\t", ";", "|", ",", None):
        rows = [row.cells for line in body for row in split_rows([line], delimiter)]
        if rows and sum(len(cells) > 1 for cells in rows) >= 0.6 * len(rows):
            cells = [cell for cells in rows for cell in cells if not is_missing(cell)]
            shares[delimiter] = sum(map(is_number, cells)) / max(len(cells), 1)
    if purely_numbers := [delimiter for delimiter, share in shares.items() if share == 1]:
        return purely_numbers[0]
    if shares.get(None, 0) < 0.5:
        shares.pop(None, None)
    first = next(iter(shares), ";")  # any will do for a single column
    if first and "," in shares and not shares[first]:
        # Each row of a comma-separated file may hold a list such as a;b. Its header does not.
        return max((first, ","), key=lambda mark: sum(mark in line for line in lines))
    return first


def _shortened(line: str) -> str:
    if len(line) <= _SAMPLE_CHARACTERS:
        return line
    return line[:_SAMPLE_CHARACTERS].rstrip("0123456789.eE+-")


def _one_column_or_two(path: Path, lines: list[str]) -> str:
    """`12,5` on every line is one decimal number, or two whole ones."""
    numbers = [line for line in lines if _DIGITS_COMMA_DIGITS.fullmatch(line)]
    if any(_ONLY_A_FRACTION.match(line) or "," not in line for line in numbers):
        return ";"
    if start := lines.index(numbers[0]):
        return "," if "," in lines[start - 1] else ";"
    raise InputError(
        f"{path}: {numbers[0].strip()!r} may be one number with a decimal comma, or two columns; "
        "add a first line that names the columns"
    )
