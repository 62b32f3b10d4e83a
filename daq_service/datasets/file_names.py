"""An old archive's file names as a manifest."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from daq_service.datasets.columns import text_columns
from daq_service.errors import InputError
from daq_service.formats.delimited import read_table

MAX_FIELDS = 12
_TOKEN = re.compile(r"(\{[^{}]*\}|\*\*/|\*)")

ManifestRow = dict[str, str]


@dataclass(frozen=True)
class Listing:
    rows: list[ManifestRow]  # each file's fields, under "file" its path within the folder
    skipped: list[str]  # files that the pattern does not fit


def _compile(pattern: str) -> tuple[re.Pattern[str], list[str]]:
    fields: list[str] = []
    expression = "" if "/" in pattern else "(?:.*/)?"
    for token in _TOKEN.split(pattern):
        if token in ("*", "**/"):
            expression += "[^/]*" if token == "*" else "(?:.*/)?"
        elif token.startswith("{") and token.endswith("}"):
            name = token[1:-1].strip()
            if not name.isidentifier() or name in ("file", *fields):
                raise InputError(
                    f"--pattern: {token} cannot name a column; use each plain word once, not `file`"
                )
            fields.append(name)
            expression += "([^/]+?)"
        elif set(token) & set("{}"):
            raise InputError(f"--pattern: a brace in {token!r} has no partner; write {{name}}")
        else:
            expression += re.escape(token)
    if not fields or "}{" in pattern:
        raise InputError(
            "--pattern: it needs fields with text between them, as in 'F{speed}P{label}.mat'"
        )
    if len(fields) + pattern.count("*") > MAX_FIELDS:
        raise InputError(f"--pattern: over {MAX_FIELDS} fields and stars; use fewer")
    return re.compile(expression, re.IGNORECASE | re.DOTALL), fields


def _natural(name: str) -> list[str]:
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]


def list_archive(folder: Path, pattern: str) -> Listing:
    """A pattern with no slash is tried on the name of each file, at any depth."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder; give the one that holds the recordings")
    expression, fields = _compile(pattern.replace("\\", "/"))
    names = [path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()]
    listing = Listing([], [])
    for name in sorted(names, key=_natural):
        if "/." in f"/{name}":
            continue
        if match := expression.fullmatch(name):
            listing.rows.append({"file": name, **dict(zip(fields, match.groups(), strict=True))})
        else:
            listing.skipped.append(name)
    if not listing.rows:
        held = f"names there look like {listing.skipped[0]}" if listing.skipped else "it is empty"
        raise InputError(f"{folder}: no file fits {pattern}; {held}")
    return listing


def _code(text: str) -> str:
    return text.lstrip("0") or "0" if text.isdecimal() else text


def apply_map(rows: list[ManifestRow], path: Path) -> None:
    """Add the columns of a table whose first column holds the codes of one field."""
    table = read_table(path, expect=tuple(rows[0]))
    columns = {name: cells.tolist() for name, cells in text_columns(table, table.names).items()}
    key, *added = columns
    field = next((name for name in rows[0] if table.find(name) == table.names[0]), None)
    if field is None or not added:
        raise InputError(
            f"{path}: its first column must be one of {', '.join(rows[0])}, "
            "and the others what each code means, such as rpm or severity"
        )
    codes = [_code(code) for code in columns[key]]
    if repeated := [code for code, count in Counter(codes).items() if count > 1]:
        raise InputError(f"{path}: {field} {repeated[0]} is listed twice; keep one row")
    place = {code: index for index, code in enumerate(codes)}
    for row in rows:
        if (index := place.get(_code(row[field]))) is None:
            raise InputError(f"{path}: no row for {field} {row[field]} of {row['file']}; add it")
        row.update({name: columns[name][index] for name in added})
