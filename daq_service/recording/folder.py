"""The names in a run folder, and whether somebody is writing there."""

import os
import re
import secrets
import sys
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

from daq_service.recording.lines import read_lines
from daq_service.recording.records import RunHeader

if sys.platform == "win32":
    import msvcrt
else:
    import fcntl

DESCRIPTION = "run.jsonl"  # a second copy of the header and the sources, which segments repeat
BUNDLES_FOLDER = "bundles"  # copies of the models that scored the run
_SEGMENT = re.compile(r"(\d{6,})\.(?:mcap|index)")
_LOCKED_BYTE = 2**31 - 2  # Windows locks keep readers out, so lock a byte that nobody reads


def new_run_id(time_ns: int) -> str:
    """Sorts by time; unique also across rigs that share a database, and when the clock is reset."""
    started = datetime.fromtimestamp(time_ns // 10**9, UTC)
    return f"{started:%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"


def segment_path(folder: Path, number: int) -> Path:
    return folder / f"{number:06d}.mcap"


def segment_numbers(folder: Path) -> set[int]:
    """Of the segments that are there, or whose index is."""
    names = os.listdir(folder)  # noqa: PTH208 (a long run has too many files to make each a Path)
    return {int(match[1]) for match in map(_SEGMENT.fullmatch, names) if match}


def is_run(path: Path) -> bool:
    return path.is_dir() and ((path / DESCRIPTION).exists() or bool(segment_numbers(path)))


def list_runs(runs_dir: Path) -> list[Path]:
    """The run folders, oldest first by their headers, whatever they are called."""
    found = filter(is_run, runs_dir.iterdir()) if runs_dir.is_dir() else ()
    return sorted(found, key=lambda run: (_started_ns(run), run.name))


def read_header(folder: Path) -> RunHeader | None:
    """None if its line is lost or damaged. `Run` then finds a copy in the segments."""
    return next(iter(read_lines(folder / DESCRIPTION, [RunHeader])[0]), None)


def _started_ns(run: Path) -> int:
    with suppress(OSError):
        if header := read_header(run):
            return header.started_ns
    return 0


def mark_as_being_written(description: BinaryIO) -> None:
    """The mark lasts until that file is closed or the process dies."""
    if sys.platform == "win32":
        description.seek(_LOCKED_BYTE)
        msvcrt.locking(description.fileno(), msvcrt.LK_LOCK, 1)
    else:
        fcntl.flock(description, fcntl.LOCK_EX)


def is_being_written(folder: Path) -> bool:
    try:
        with (folder / DESCRIPTION).open("rb", buffering=0) as description:
            if sys.platform == "win32":
                description.seek(_LOCKED_BYTE)
                description.read(1)
            else:
                fcntl.flock(description, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return True
    except FileNotFoundError:
        pass
    return False
