"""Features on disk, so that a recording is read once and a campaign need not fit in memory."""

import hashlib
import json
import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO
from uuid import uuid4

import rigwatch_drivers
import rigwatch_models
from daq_service import datasets, formats, recording, scoring
from daq_service.processes.atomic_files import replacing

MAX_BYTES = 20 * 2**30
IN_USE_S = 24 * 3600  # what was used this recently may belong to a training under way


def _folder() -> Path:
    if chosen := os.environ.get("RIGWATCH_CACHE"):
        return Path(chosen).absolute() / "features"
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "rigwatch/features"


@cache
def _code_version() -> str:
    """A change to the code that reads, cuts, checks or transforms samples changes every key."""
    packages = (datasets, formats, recording, scoring, rigwatch_drivers, rigwatch_models)
    folders = [Path(package.__path__[0]) for package in packages]
    sources = sorted(path for folder in folders for path in folder.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


def stamp(path: Path) -> str:
    """Changes when the file does, or anything in the folder."""
    entries = sorted(path.iterdir()) if path.is_dir() else [path]
    stats = [(entry.name, entry.stat()) for entry in entries]
    held = [(name, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for name, stat in stats]
    return hashlib.sha256(repr((path.resolve(), held)).encode()).hexdigest()


def cached(key: object, fill: Callable[[BinaryIO], dict[str, Any]]) -> tuple[Path, dict[str, Any]]:
    """The file that `fill` writes and the facts it returns; it runs only if `key` is new."""
    name = hashlib.sha256(repr((_code_version(), key)).encode()).hexdigest()[:32]
    data = _folder() / f"{name}.f32"
    description = data.with_suffix(".json")
    with suppress(OSError, ValueError):
        size, facts = json.loads(description.read_bytes())
        if data.stat().st_size == size:
            data.touch()
            return data, facts
    data.parent.mkdir(parents=True, exist_ok=True)
    # The draft ends in .f32 too, so that `trim_cache` deletes one that a crash left.
    with replacing(data, draft=data.with_name(f"{uuid4().hex}.f32")) as file:
        facts = fill(file)
        size = file.tell()
    description.write_text(json.dumps([size, facts]))
    return data, facts


def trim_cache() -> None:
    """Delete the entries unused for longest, down to the limit."""
    with suppress(FileNotFoundError):  # another process is trimming too
        entries = [(path.stat(), path) for path in _folder().glob("*.f32")]
        excess = sum(stat.st_size for stat, _ in entries) - MAX_BYTES
        for stat, path in sorted(entries, key=lambda entry: entry[0].st_mtime):
            if excess <= 0 or stat.st_mtime > time.time() - IN_USE_S:
                return
            path.with_suffix(".json").unlink(missing_ok=True)
            path.unlink()
            excess -= stat.st_size
