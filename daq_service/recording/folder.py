"""The names in a run folder, and whether somebody is writing there."""

import os
import re
import secrets
import sys
from datetime import UTC, datetime
from itertools import groupby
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
_SECOND_IN_ID = len("20240102-030405")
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
    """The run folders, oldest first. Runs begun in the same second are ordered by header."""
    found = sorted(filter(is_run, runs_dir.iterdir())) if runs_dir.is_dir() else []
    seconds = (list(runs) for _, runs in groupby(found, lambda run: run.name[:_SECOND_IN_ID]))
    return [run for runs in seconds for run in (sorted(runs, key=_started) if runs[1:] else runs)]


def _started(run: Path) -> int:
    return next((each.started_ns for each in read_lines(run / DESCRIPTION, [RunHeader])[0]), 0)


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
