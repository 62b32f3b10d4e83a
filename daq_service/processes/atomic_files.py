"""Files appear whole or not at all, and replace nothing unless that was asked for.

`rigwatch stop` imports this module, so it must import nothing heavy.
"""

import os
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO

from daq_service.errors import InputError


def refuse_existing(paths: Iterable[Path], force: bool) -> None:
    for path in paths:
        if path.is_dir():
            raise InputError(f"{path}: is a folder; give a file's name")
        if path.exists() and not force:
            raise InputError(f"{path}: already exists; choose another name, or give --force")


def check_output(path: Path, force: bool) -> None:
    """Refuse, before the work begins, a file that could not be written afterwards."""
    refuse_existing([path], force)
    if not path.parent.is_dir():
        raise InputError(f"{path}: its folder does not exist; name a file in an existing folder")


@contextmanager
def replacing(
    path: Path, *, sync: bool = False, mode: int | None = None, draft: Path | None = None
) -> Iterator[BinaryIO]:
    """A file to write. If no error occurs, it then takes the place of `path` in one step.

    `sync` puts the content on the disk first. `mode` sets the permissions, whatever the umask is.
    Processes that may write the same path at the same time must each name their own `draft`.
    """
    draft = draft or path.with_name(f"{path.name}.new")
    draft.unlink(missing_ok=True)  # a crash may have left one
    try:
        with open(draft, "xb", opener=partial(os.open, mode=0o600 if mode else 0o666)) as file:
            yield file
            # Through the open file: in a shared folder, another user could replace the name.
            if mode and sys.platform != "win32":
                os.fchmod(file.fileno(), mode)
            if sync:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def sync_folder(folder: Path) -> None:
    """Make new names in `folder` survive a power cut. Windows needs and offers no such call."""
    if sys.platform != "win32":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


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
