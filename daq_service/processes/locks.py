"""Only one daemon may use a rig. Its devices and data folder are locked for the whole computer."""

import hashlib
import os
import socket
import struct
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Protocol

from daq_service.errors import OperationError


class Lockable(Protocol):
    """A Rig, as the locks see it."""

    @property
    def path(self) -> Path: ...
    def resources(self) -> list[str]: ...


class RigHeldError(OperationError):
    def __init__(self, rig: Lockable, part: str, pid: int | None) -> None:
        super().__init__(
            f"{rig.path}: another rigwatch{f' (process {pid})' if pid else ''} holds {part}; "
            "use that one with `rigwatch start`, or end it first"
        )
        self.pid = pid


@contextmanager
def hold_rig(rig: Lockable) -> Iterator[None]:
    """Raises RigHeldError if any part is held. The locks end with the process, however it ends."""
    with ExitStack() as held:
        for part in rig.resources():
            name = "rigwatch-" + hashlib.sha256(part.encode(errors="replace")).hexdigest()[:32]
            if not _take(name, held):
                raise RigHeldError(rig, part, _holder(name))
        yield


if sys.platform == "linux":
    # Unlike a file, an abstract socket is seen by every user and from inside systemd's sandbox.

    def _take(name: str, held: ExitStack) -> bool:
        lock = held.enter_context(socket.socket(socket.AF_UNIX))
        try:
            lock.bind("\0" + name)
        except OSError:
            return False
        lock.listen(socket.SOMAXCONN)
        return True

    def _holder(name: str) -> int | None:
        """The kernel answers, so this works on a frozen process."""
        with suppress(OSError), socket.socket(socket.AF_UNIX) as probe:
            probe.settimeout(1.0)
            probe.connect("\0" + name)
            credentials = probe.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
            return int(struct.unpack("3i", credentials)[0]) or None
        return None

else:

    def _take(name: str, held: ExitStack) -> bool:
        from filelock import FileLock, Timeout

        folder = os.environ.get("PROGRAMDATA") or tempfile.gettempdir()
        try:
            held.enter_context(FileLock(Path(folder, f"{name}.lock"), timeout=0))
        except (Timeout, PermissionError):
            return False
        return True

    def _holder(name: str) -> int | None:
        return None
