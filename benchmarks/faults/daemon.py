"""`rigwatch serve` on a small simulated rig, with the handles that faults need."""

import json
import os
import signal
import struct
import subprocess
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import yaml

from benchmarks.launch import command
from daq_service import Client

RATE_HZ = 51_200
MONITORED = "gearbox_z"
PATIENCE_S = 90
AROUND_S = 1.5
RESERVE_BYTES = 20_000_000
KEEP_STEP = {"speed_rpm": 600, "record_s": 150, "keep": {"every_s": 150, "for_s": 0.2}}
_MODULES = {"acquisition": "daq_service.acquisition", "worker": "daq_service.scoring.worker"}


class TrialError(Exception):
    """A promise was broken."""


class Daemon:
    def __init__(
        self, folder: Path, data_dir: Path, database_url: str | None, driven: bool = False
    ) -> None:
        self.folder = folder
        self.moments: list[tuple[int, str]] = []  # trips and alarms, by the blocks read before them
        self.lost_run: str | None = None
        self.lost_at = 0  # the blocks read before a folder or file was lost
        self._url = ""
        self.data_dir = data_dir
        self.database_url = database_url or f"sqlite:///{data_dir / 'rigwatch.db'}"
        self.log: list[str] = []
        self.run_of: dict[int, str] = {}  # each acquisition process's run
        self.reads: dict[int, list[tuple[int, int]]] = defaultdict(list)  # (counter, length)
        self._rig_file = folder / "rig.yaml"
        self._controls = folder / "controls"
        self._controls.write_bytes(bytes(48))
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
        if driven:
            rig["drive"] = {"driver": "simulator", "max_speed_rpm": 1500}
            rig["limits"] = {"vibration_rms_g": 8}
            rig["storage"] |= {"around_alarm_s": AROUND_S, "reserve_gb": RESERVE_BYTES / 1e9}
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
        self._control(0, round(offset_s * 1e9), stalled, failing_percent)

    def set_drift(self, seconds_per_s: int) -> None:
        self._control(3, seconds_per_s, time.monotonic_ns())

    def set_shock(self, shaking: bool) -> None:
        self._control(5, shaking)

    def _control(self, place: int, *values: int) -> None:
        with self._controls.open("r+b") as file:
            file.seek(8 * place)
            file.write(struct.pack(f"<{len(values)}q", *values))

    def start_keep_step(self) -> None:
        """Returns once retention has deleted samples of it."""
        note = self.data_dir / "service.json"
        self.wait(lambda: note.exists() and json.loads(note.read_text())["url"], "the web server")
        self._url = json.loads(note.read_text())["url"]
        self.wait(lambda: (self.status()["control"] or {}).get("drive"), "the drive")
        (schedule := self.folder / "keep.yaml").write_text(yaml.safe_dump({"steps": [KEEP_STEP]}))
        self.client().start(schedule)
        notes = "runs/*/annotations.jsonl"
        self.wait(
            lambda: any("Dropped" in path.read_text() for path in self.data_dir.glob(notes)),
            "retention to delete samples",
        )

    def client(self) -> Client:
        return Client(self._url, data=self.data_dir)

    def status(self) -> dict:
        return self._get("/api/status")

    def healthy(self) -> bool:
        return not self._get("/health")["faults"]

    def state(self) -> str | None:
        return (self.status()["control"] or {}).get("state")

    def holds(self, rule: str) -> bool:
        return any(
            a["raised"]["rule"] == rule and not a["cleared"] for a in self.status()["alarms"]
        )

    def _get(self, path: str) -> dict:
        with closing(HTTPConnection(urlsplit(self._url).netloc, timeout=PATIENCE_S)) as connection:
            try:
                connection.request("GET", path)
                return json.load(connection.getresponse())
            except OSError as error:
                raise TrialError(f"{path} gave no answer: {error}") from None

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
                        if "trip: " in line or "alarm raised: " in line:
                            self.moments.append((self.blocks_read(), line.strip()))
