"""`rigwatch serve` on a small simulated rig, with the handles that faults need."""

import os
import signal
import struct
import subprocess
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil
import yaml

from benchmarks.launch import command

RATE_HZ = 51_200
MONITORED = "gearbox_z"
PATIENCE_S = 90
_MODULES = {"acquisition": "daq_service.acquisition", "worker": "daq_service.scoring.worker"}


class TrialError(Exception):
    """A promise was broken."""


class Daemon:
    def __init__(self, folder: Path, data_dir: Path, database_url: str | None) -> None:
        self.data_dir = data_dir
        self.database_url = database_url or f"sqlite:///{data_dir / 'rigwatch.db'}"
        self.log: list[str] = []
        self.run_of: dict[int, str] = {}  # each acquisition process's run
        self.reads: dict[int, list[tuple[int, int]]] = defaultdict(list)  # (counter, length)
        self._rig_file = folder / "rig.yaml"
        self._controls = folder / "controls"
        self._controls.write_bytes(bytes(24))
        self._service: psutil.Popen | None = None
        self._family: set[psutil.Process] = set()
        self._listeners: list[threading.Thread] = []
        self._environment = os.environ | {
            "PYTHONPATH": str(Path(__file__).with_name("shim")),
            "FAULT_CONTROLS": str(self._controls),
            "RIGWATCH_SERVICES": str(folder / "services"),
            "RIGWATCH_STATE": str(folder / "state"),
            "TMPDIR": str(folder),  # a killed service leaves its sockets' folders behind
        }
        channels = {MONITORED: {"type": "accelerometer"}, "n": {"type": "voltage", "counter": True}}
        source = {"driver": "simulator", "sample_rate_hz": RATE_HZ, "settle_s": 0}
        rig = {
            "name": folder.name,
            "data_dir": str(data_dir),
            "sources": {"chassis": source | {"channels": channels}},
            "monitors": [{"model": "starter:gear-severity", "channels": [MONITORED]}],
            "storage": {"segment_mb": 0.3, "reserve_gb": 0},  # so that faults also meet a roll-over
            "web": {"port": 0},
        }
        rig |= {"database": database_url} if database_url else {}
        self._rig_file.write_text(yaml.safe_dump(rig, sort_keys=False))

    @property
    def running(self) -> bool:
        return self._service is not None and self._service.poll() is None

    def start(self) -> None:
        self._service = psutil.Popen(
            command("serve", self._rig_file),
            env=self._environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )
        self._family.add(psutil.Process(self._service.pid))
        self._listeners.append(threading.Thread(target=self._listen, args=[self._service.stderr]))
        self._listeners[-1].start()

    def processes(self, role: str) -> list[psutil.Process]:
        """Those that are alive of "service", "acquisition" or "worker"."""
        assert self._service
        found = []
        with suppress(psutil.NoSuchProcess):
            for process in [psutil.Process(self._service.pid), *self._service.children()]:
                self._family.add(process)
                with suppress(psutil.NoSuchProcess):
                    if _MODULES.get(role, "serve") in process.cmdline():
                        found.append(process)
        return found

    def set_faults(
        self, offset_s: float = 0, stalled: bool = False, failing_percent: int = 0
    ) -> None:
        """Tell the shim how the clock and the disk are to fail."""
        with self._controls.open("r+b") as file:
            file.write(struct.pack("<3q", round(offset_s * 1e9), stalled, failing_percent))

    def blocks_read(self) -> int:
        return sum(map(len, list(self.reads.values())))

    def wait(self, condition: Callable[[], object], what: str, alive: bool = True) -> None:
        deadline = time.monotonic() + PATIENCE_S
        while not condition():
            if alive and not self.running:
                raise TrialError(f"the service ended before {what}")
            if time.monotonic() > deadline:
                raise TrialError(f"waited {PATIENCE_S} s for {what}")
            time.sleep(0.05)

    def wait_for_samples(self, seconds: float) -> None:
        """Wait until the source has delivered that much more."""
        target = self.blocks_read() + max(round(seconds * 10), 1)
        self.wait(lambda: self.blocks_read() >= target, "more samples")

    def wait_until_gone(self) -> None:
        """Every process holds the same standard error, so it closes with the last of them."""
        listeners = self._listeners
        self.wait(lambda: not any(t.is_alive() for t in listeners), "all to end", alive=False)
        assert self._service
        self._service.wait()

    def stop(self) -> None:
        assert self._service
        self.processes("service")
        self._service.send_signal(signal.SIGTERM)
        self.wait_until_gone()

    def catch_up(self) -> None:
        done = subprocess.run(
            command("catch-up", self._rig_file),
            env=self._environment,
            capture_output=True,
            text=True,
            timeout=PATIENCE_S,
        )
        if done.returncode:
            raise TrialError(f"catch-up failed: {done.stderr}")

    def kill_all(self) -> None:
        if self.running:
            self.processes("service")
        for process in self._family:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        if self._service:
            self.wait_until_gone()

    def _listen(self, stream) -> None:
        with stream:
            for line in stream:
                match line[line.find("WITNESS") :].split():
                    case ["WITNESS", pid, "run", run_id]:
                        self.run_of[int(pid)] = run_id
                    case ["WITNESS", pid, "read", counter, length]:
                        self.reads[int(pid)].append((int(counter), int(length)))
                    case _:
                        self.log.append(line)
