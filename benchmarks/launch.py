"""How the benchmarks start the rigwatch command and a service, and measure their CPU time."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

import psutil

from daq_service import Client
from daq_service.errors import OperationError

PATIENCE_S = 120


def chosen(names: Collection[str]) -> list[str]:
    """The names on the command line, or all of them."""
    if unknown := set(sys.argv[1:]) - set(names):
        sys.exit(f"cannot measure {min(unknown)}; give none for all, or any of {', '.join(names)}")
    return sys.argv[1:] or list(names)


def cpu_s(processes: Iterable[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def command(*arguments: object) -> list[str]:
    return [sys.executable, "-m", "daq_service", *map(str, arguments)]


def rigwatch(*arguments: object) -> str:
    """What the command prints. If it fails, so does the benchmark."""
    done = subprocess.run(command(*arguments), capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"failed: {' '.join(done.args)}\n{done.stderr}")
    return done.stdout


def json_lines(*arguments: object) -> list[Any]:
    """What the command prints with --json, a value to a line."""
    return [json.loads(line) for line in rigwatch(*arguments, "--json").splitlines()]


def until(condition: Callable[[], Any]) -> Any:
    """The first true value of `condition`, which may fail while the service is not ready."""
    deadline_s = time.monotonic() + PATIENCE_S
    while time.monotonic() < deadline_s:
        with suppress(OperationError, OSError):
            if value := condition():
                return value
        time.sleep(0.02)
    raise TimeoutError(f"the service did not get there in {PATIENCE_S} s")


@contextmanager
def scratch() -> Iterator[Path]:
    """A folder to work in. Commands meanwhile find neither the user's services nor their cache."""
    with tempfile.TemporaryDirectory() as name, patch.dict(os.environ):
        os.environ.update(
            RIGWATCH_SERVICES=f"{name}/services",
            RIGWATCH_STATE=f"{name}/state",
            RIGWATCH_CACHE=f"{name}/cache",
        )
        for variable in ("RIGWATCH_URL", "PYTHONDONTWRITEBYTECODE"):  # pip installs bytecode
            os.environ.pop(variable, None)
        yield Path(name)


@contextmanager
def serving(rig: Path, *options: object) -> Iterator[Client]:
    """`rigwatch serve` on a free port, from when it has its workers."""
    log = rig.with_suffix(".log")
    serve = command("serve", rig, "--port", 0, *options)
    with log.open("w") as file, subprocess.Popen(serve, stdout=file, stderr=file) as service:
        try:

            def ready() -> Client | None:
                if service.poll() is not None:
                    sys.exit(f"the service did not start:\n{log.read_text()}")
                return client if (client := Client(rig=rig)).status()["workers"] else None

            yield until(ready)
        finally:
            service.terminate()
