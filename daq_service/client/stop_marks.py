"""How a stop reaches a `run` that is still launching, and has no service to ask yet.

Each stop leaves a small file beside the services' announcements. A launch starts no motor if such a
file is newer than the launch itself. The time of day plays no part, because it can jump.
"""

import hashlib
import json
import os
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from daq_service.client.discovery import Announcement, own_services_folder, services_folders
from daq_service.processes.atomic_files import replacing

SUFFIX = ".stop"


class StopMark(NamedTuple):
    rigs: tuple[str | None, ...]  # what was typed can be a rig's name or its file
    data: str | None
    url: str | None
    name: str  # random, so that no two stops leave the same mark
    boot: str | None  # known only on Linux, like the next
    uptime_s: float

    def is_for(self, service: Announcement) -> bool:
        return any(service.matches(rig, self.data, self.url) for rig in self.rigs)


def mark_stop(rig: str | Path | None, data: Path | None, url: str | None = None) -> None:
    """Call this before asking any service. A later stop with the same options replaces the mark."""
    rigs = (str(rig), str(Path(rig).absolute())) if rig else (None,)
    options = rigs, str(data.absolute()) if data else None, url
    mark = StopMark(*options, os.urandom(8).hex(), *_boot_and_uptime())
    key = hashlib.sha256(json.dumps(options).encode()).hexdigest()[:16]
    path = own_services_folder() / f"{key}{SUFFIX}"
    with replacing(path, mode=0o644, draft=path.with_suffix(f".{mark.name}")) as file:
        file.write(json.dumps(mark).encode())


class LaterStops:
    """Sees the stops that are given from now on, or since this process was launched."""

    def __init__(self, *, since_launch: bool = False) -> None:
        boot, _ = _boot_and_uptime()
        launched_s = _launch_uptime_s() if since_launch else None
        self._earlier = {
            mark.name
            for mark in _marks()
            if launched_s is None or mark.boot != boot or mark.uptime_s < launched_s
        }

    def stopped(self, service: Announcement) -> bool:
        return any(mark.name not in self._earlier and mark.is_for(service) for mark in _marks())


def _marks() -> list[StopMark]:
    marks = []
    for folder in services_folders():
        with suppress(OSError):
            for path in folder.glob(f"*{SUFFIX}"):
                with suppress(OSError, ValueError, TypeError):
                    marks.append(StopMark(*json.loads(path.read_bytes())))
    return marks


def _boot_and_uptime() -> tuple[str | None, float]:
    if sys.platform == "linux":
        with suppress(OSError):
            boot = Path("/proc/sys/kernel/random/boot_id").read_text()
            return boot, time.clock_gettime(time.CLOCK_BOOTTIME)
    return None, 0.0


def _launch_uptime_s() -> float | None:
    """None if the system cannot tell when this program was launched."""
    if sys.platform == "linux":
        with suppress(OSError):
            fields = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()
            children_page_faults, started_ticks = int(fields[8]), int(fields[19])
            # In `bash -c "rigwatch stop; rigwatch run ..."`, the last command takes over the
            # shell's process, and with it a start time from before the stop.
            if not children_page_faults:
                return started_ticks / os.sysconf("SC_CLK_TCK")
    return None
