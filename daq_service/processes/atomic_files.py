"""Output files appear whole or not at all, and replace nothing unless that was asked for."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from daq_service.errors import InputError


def refuse_existing(paths: Iterable[Path], force: bool) -> None:
    for path in paths:
        if path.is_dir():
            raise InputError(f"{path}: is a folder; give a file's name")
        if path.exists() and not force:
            raise InputError(f"{path}: already exists; choose another name, or give --force")


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """A folder to write in. If all goes well, its files then move into `folder`."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        stage = tempfile.TemporaryDirectory(prefix=".rigwatch-", dir=folder)
    except OSError as error:
        raise InputError(
            f"{folder}: cannot write there ({error.strerror}); change --out"
        ) from error
    with stage as name:
        yield Path(name)
        for path in Path(name).iterdir():
            path.replace(folder / path.name)
