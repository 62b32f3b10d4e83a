"""One daemon to a rig. Each device, and the data folder, is locked for the whole computer."""

import hashlib
import os
import socket
import struct
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from daq_service.errors import OperationError
from daq_service.settings.rig import Rig
from rigwatch_drivers.fc302.settings import Fc302Settings
from rigwatch_drivers.ni.settings import NidaqmxSettings, NiLoadSettings, device_of
from rigwatch_drivers.settings import split_address


class RigHeldError(OperationError):
    def __init__(self, rig: Rig, part: str, pid: int | None) -> None:
        super().__init__(
            f"{rig.path}: another rigwatch{f' (process {pid})' if pid else ''} holds {part}; "
            "use that one with `rigwatch start`, or end it first"
        )
        self.pid = pid


@contextmanager
def hold_rig(rig: Rig) -> Iterator[None]:
    """Raises RigHeldError if any part is held. The locks end with the process, however it ends."""
    with ExitStack() as held:
        for part in _parts(rig):
            name = "rigwatch-" + hashlib.sha256(part.encode(errors="replace")).hexdigest()[:32]
            if not _take(name, held):
                raise RigHeldError(rig, part, _holder(name))
        yield


def _parts(rig: Rig) -> list[str]:
    parts = []
    if isinstance(drive := rig.drive, Fc302Settings):
        if drive.serial:  # the whole bus: it has one master
            port = drive.serial.port
            parts.append(f"the drive on {port.upper() if _WINDOWS else Path(port).resolve()}")
        else:
            # A drive's own Ethernet card answers whatever unit id it is asked by.
            parts.append(f"the drive at {_server(drive.tcp)}")
    if isinstance(load := rig.load, NiLoadSettings):
        parts.append(f"the output {load.output.lower()} at {_server(load.grpc)}")
    for source in rig.sources.values():
        if isinstance(source, NidaqmxSettings):
            devices = {device_of(channel.input).lower() for channel in source.channels.values()}
            parts += [f"the inputs of {name} at {_server(source.grpc)}" for name in sorted(devices)]
    return list(dict.fromkeys([*parts, f"the folder {rig.data_dir.resolve()}"]))


def _server(address: str | None) -> str:
    """One spelling for each server. Names are not looked up: a dead DNS must not delay a stop."""
    if address is None:
        return "this computer"
    host, port = split_address(address.lower())
    return f"{'127.0.0.1' if host in ('localhost', '::1') else host}:{port}"


_WINDOWS = sys.platform == "win32"

if sys.platform == "linux":
    # An abstract socket is seen by every user and from inside systemd's sandbox, as no file is.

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
