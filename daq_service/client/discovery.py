"""How a command with no arguments finds the running service.

Each service leaves a small file that says where it listens. The file holds no secret. A service
that needs the token for reading also leaves a key beside it, which can only pause the rig.
"""

import hmac
import json
import os
import socket
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from daq_service.errors import InputError, OperationError
from daq_service.processes.atomic_files import replacing

SYSTEM_FOLDER = Path("/run/rigwatch")  # the systemd unit's RuntimeDirectory
TOKEN_NAME = "token"  # in the data folder
SERVICE_FILE = "service.json"  # in the data folder, where other users can read it too
LAUNCH_SUFFIX = ".outputs"  # of the records that acquisition/launch_record.py writes
STAMP_HEADER = "Rigwatch-Stamp"
STOP_PATH = "/api/stop"
STANDSTILL_PATH = "/api/standstill"
STOPPING_PATHS = (STOP_PATH, STANDSTILL_PATH)  # open to whoever may stop


class NoServiceError(OperationError):
    """No service runs, none answers, or what answers is not the service."""


class Announcement(NamedTuple):
    name: str
    url: str  # empty while there is no web server
    pid: int
    rig: str  # the rig file
    data_dir: str
    certificate: str | None = None  # PEM text, so that a self-signed service can be recognised
    acquisition_pid: int | None = None  # only in SERVICE_FILE, like the next
    worker_pids: Sequence[int] | None = None

    @property
    def stem(self) -> str:
        return f"{self.pid}-{urlsplit(self.url).port}"

    def matches(
        self, rig: str | Path | None, data: str | Path | None, url: str | None = None
    ) -> bool:
        return (
            (rig is None or str(rig) == self.name or Path(rig).resolve() == Path(self.rig))
            and (data is None or Path(data).resolve() == Path(self.data_dir))
            and (url is None or _same_listener(url, self.url))
        )

    def stop_key(self) -> str | None:
        for folder in services_folders():
            with suppress(OSError, ValueError):
                return (folder / f"{self.stem}.key").read_text(encoding="ascii")
        return None

    def is_running(self) -> bool:
        """True for a frozen service too: the kernel still accepts its connections."""
        if not self.url:
            return False
        if sys.platform != "win32":
            try:
                os.kill(self.pid, 0)
            except ProcessLookupError:
                return False
            except PermissionError:
                pass  # it belongs to another user
        address = urlsplit(self.url)
        try:
            socket.create_connection((address.hostname, address.port or 0), timeout=0.5).close()
        except TimeoutError:
            return sys.platform != "win32"  # its queue is full; but Windows is slow to refuse
        except OSError:
            return False
        return True


def proof_of(token: str, challenge: str, port: int) -> str:
    """Proves knowledge of the token. The port is included, so another listener cannot relay it."""
    return hmac.new(token.encode(), f"{port}:{challenge}".encode(), "sha256").hexdigest()


def services_folders() -> list[Path]:
    """Where services announce themselves. This user's own folder comes last."""
    if chosen := os.environ.get("RIGWATCH_SERVICES"):
        return [Path(chosen)]
    # Labs share home folders between machines.
    return [SYSTEM_FOLDER, Path.home() / ".local/state/rigwatch" / socket.gethostname()]


def own_services_folder() -> Path:
    folders = services_folders()
    folder = next((each for each in folders if os.access(each, os.W_OK)), folders[-1])
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def _read(folder: Path, pattern: str = "*.json") -> dict[Path, Announcement]:
    found = {}
    with suppress(OSError):
        for path in sorted(folder.glob(pattern)):
            with suppress(OSError, ValueError, TypeError):  # the file is gone, or it is not ours
                found[path] = Announcement(**json.loads(path.read_bytes()))
    return {path: each for path, each in found.items() if each.url}


def announce(service: Announcement, stop_key: str | None = None) -> Path:
    """Returns the file, which the service withdraws when it ends."""
    folder = own_services_folder()
    for path, other in _read(folder).items():
        if other.url == service.url or not other.is_running():
            withdraw(path)
    path = folder / f"{service.stem}.json"
    if stop_key:
        with replacing(path.with_suffix(".key"), mode=0o640) as file:
            file.write(stop_key.encode())
    # Unset fields are left out, because older clients ignore a file with keys that they lack.
    fields = {key: value for key, value in service._asdict().items() if value is not None}
    with replacing(path, mode=0o644) as file:
        file.write(json.dumps(fields).encode())
    return path


def withdraw(announcement_file: Path) -> None:
    announcement_file.unlink(missing_ok=True)
    announcement_file.with_suffix(".key").unlink(missing_ok=True)


def announced_services(data: str | Path | None = None) -> list[Announcement]:
    """Every service that has left its file, running or not."""
    found = [_read(folder) for folder in services_folders()]
    if data:
        # An upgrade does not restart a service, and version 0.1.0 announces itself in .service.
        found += [_read(Path(data), SERVICE_FILE), _read(Path(data, ".service"))]
    return list({(s.pid, s.url): s for files in found for s in files.values()}.values())


def launched_services() -> dict[Announcement, bool]:
    """Each launch on record, with no address, and whether it may have left a real output on.

    An announcement cannot show that: the next service to start removes those of dead ones.
    """
    found = {}
    for folder in services_folders():
        with suppress(OSError):
            for path in sorted(folder.glob(f"*{LAUNCH_SUFFIX}")):
                with suppress(OSError, ValueError, TypeError, KeyError):
                    record = json.loads(path.read_bytes())
                    places = record["rig_target"], record["data_dir"]
                    name = record["document"].get("name", Path(places[0]).stem)
                    safe = record["ended"] or record.get("made_safe") or not record["outputs"]
                    found[Announcement(name, "", 0, *places)] = not safe
    return found


def find_service(
    rig: str | Path | None = None, data: str | Path | None = None, url: str | None = None
) -> Announcement:
    """The one service that matches. A dead one counts only if no match is running."""
    known = announced_services(data)
    matches = [each for each in known if each.matches(rig, data, url)]
    running = [each for each in matches if each.is_running()]
    if len(running) > 1:
        raise InputError(
            f"{len(running)} services are running; choose one with --rig, --data or --url:"
            + _listed(running)
        )
    if running or len(matches) == 1:
        return (running or matches)[0]
    wanted = rig or data or url
    others = [each for each in known if each.is_running()]
    raise NoServiceError(
        f"no service is running{f' for {wanted}' if wanted else ''}; start one with "
        f"`rigwatch serve RIG`{', or choose one of these:' if others else ''}{_listed(others)}"
    )


def _same_listener(typed: str, announced: str) -> bool:
    return typed.rstrip("/").replace("//localhost:", "//127.0.0.1:") == announced


def _listed(services: list[Announcement]) -> str:
    return "".join(
        f"\n  {each.name}  --url {each.url}  --data {each.data_dir}" for each in services
    )
