"""`rigwatch serve` with the real drivers, in real processes, on a simulated bench."""

import json
import os
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import psutil

from daq_service.client.connection import Client
from daq_service.errors import InputError, OperationError
from daq_service.recording.records import Event
from daq_service.recording.run import list_runs, open_run
from daq_service.simulators.bench import Bench
from tests.harness import RIGWATCH, rigwatch, wait_for

RUN_WORD, STOP_WORD, COAST_WORD = 0x047C, 0x043C, 0x0434
POINT = {"speed_rpm": 720, "load_percent": 30, "record_s": 3600}
LIMITS = {"vibration_rms_g": 4, "current_rms_a": 10, "coast_down_s": 1.5}
SOUND_AFTER_S = 0.5  # a block, and the age of the report that tells of it


def expect_cause(cause, *wanted):
    assert any(words in cause for words in wanted), f"{wanted} not in: {cause}"


def quick_bench():
    return Bench(drive={"reply_timeout_s": 0.5}, load={"slew_percent_per_s": 200})


class Daemon:
    def __init__(self, folder, bench: Bench, **keys):
        self.bench, self.folder = bench, folder
        self.rig, self.data, self.faults = folder / "rig.yaml", folder / "data", folder / "faults"
        self.faults.mkdir()
        bench.set_parameter("3-41", 75)  # 2400 rpm a second, up and down
        bench.set_parameter("3-42", 75)
        document = {"name": "bench", **bench.sections, "limits": LIMITS, "workers": 1}
        self.rig.write_text(json.dumps(document | {"web": {"port": 0}} | keys))
        (folder / "log").touch()
        self.environment = os.environ | {
            "RIGWATCH_SERVICES": str(folder / "services"),
            "RIGWATCH_STATE": str(folder / "state"),
            "RIGWATCH_TEST_FAULTS": str(self.faults),
            "PYTHONPATH": str(Path(__file__).parent / "hooks"),
        }
        self.systemd = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.systemd.bind("")  # a free name in the abstract namespace
        self.systemd.setblocking(False)
        self.environment["NOTIFY_SOCKET"] = "@" + self.systemd.getsockname()[1:].decode()
        self.process = None
        self.family = set()
        self._cleared_s = 0.0

    def launch(self):
        (self.data / "service.json").unlink(missing_ok=True)
        self.told_systemd()
        self.process = self.spawn([*RIGWATCH, "serve", self.rig])
        wait_for(lambda: self.pids().get("url") or self.process.poll() is not None, "the service")
        assert self.process.poll() is None, self.log()
        self.client = Client(self.pids()["url"], data=self.data)
        wait_for(lambda: b"READY=1" in self.told_systemd(), "READY=1")
        self.until(lambda control: control["drive"])

    def spawn(self, command):
        with (self.folder / "log").open("a") as log:
            return subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=self.environment
            )

    def close(self):
        self.end()
        self.systemd.close()

    def end(self):
        """Kill what this object started. A Process knows when its pid has been reused."""
        self.pids()
        for process in self.family:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        if self.process:
            self.process.kill()
            self.process.wait()

    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def told_systemd(self):
        """The messages since the last call."""
        messages = []
        with suppress(BlockingIOError):
            while True:
                messages.append(self.systemd.recv(100))
        return messages

    def pids(self):
        if self.process and self.process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                self.family.update(psutil.Process(self.process.pid).children())
        with suppress(FileNotFoundError):
            return json.loads((self.data / "service.json").read_text())
        return {}

    def cli(self, *arguments, **options):
        return rigwatch(*arguments, env=self.environment, **options)

    def inject(self, fault):
        if fault in ("hung_loop", "disk_stall", "disk_error"):
            (self.faults / fault).touch()
        else:
            self.bench.inject(*fault.split("="))

    def clear(self):
        for fault in list(self.bench.plant.faults):
            self.bench.clear(fault)
            self._cleared_s = time.monotonic()
        for flag in self.faults.iterdir():
            flag.unlink()

    def control(self):
        with suppress(OperationError):
            status = self.client.status()
            return status["control"] if status["healthy"] else None
        return None

    def until(self, condition):
        """The control loop's status, once it is in that state or meets that condition."""

        def met():
            time.sleep(0.05)  # each look costs the service a request
            control = self.control()
            if control is None:
                return None
            return (
                condition(control) if callable(condition) else control["state"] == condition
            ) and control

        return wait_for(met, f"the control status {condition}")

    def restore(self):
        """Idle and sound, whatever the last test left."""
        self.clear()
        if self.process is None or self.process.poll() is not None or not self.control():
            self.end()
            self.launch()

        def rested():
            with suppress(OperationError, InputError):
                self.client.stop()
                self.client.reset()
                control = self.client.status()["control"]
                drive = control["drive"]
                return control["state"] == "idle" and drive and not drive["tripped"]
            return False

        wait_for(rested, "an idle rig")

    def start(self, *steps):
        self.await_sound_samples()
        self.client.start({"steps": steps})

    def await_sound_samples(self):
        wait_for(self._sees_sound_samples, "samples from after the last fault")

    def _sees_sound_samples(self):
        """A sensor's fault is forgotten with the first block that holds none of it."""
        asked_s, sources = time.monotonic(), self.client.status()["sources"]
        ages_s = [source["age_s"] for source in sources]
        return None not in ages_s and asked_s - max(ages_s) > self._cleared_s + SOUND_AFTER_S

    def run_up(self, *first_steps):
        """Returns with the motor at speed under load."""
        self.start(*first_steps, POINT)
        last = len(first_steps) + 1
        self.undisturbed(lambda progress: (progress["step"], progress["phase"]) == (last, "record"))
        assert self.bench.speed_rpm > 600
        self.run_id = self.client.status()["run_id"]
        self.pids()

    def undisturbed(self, reached):
        """Wait for the schedule to get that far, with the motor running all the while."""
        going = ("starting", "running")
        control = self.until(lambda now: now["state"] not in going or reached(now["progress"]))
        assert control["state"] in going, control["cause"]

    def runs_on_for(self, seconds):
        then_s = self.until("running")["progress"]["elapsed_s"] + seconds
        self.undisturbed(lambda progress: progress["elapsed_s"] >= then_s)

    def motor_stops(self):
        """Returns a time from which the shaft is at rest."""
        wait_for(lambda: self.bench.speed_rpm == 0, "standstill")
        return time.monotonic()

    def stays_stopped(self, since_s, words=10):
        """While the daemon sends the drive more words, none is a start and nothing moves."""
        looked_s = time.monotonic()

        def heard_enough():
            assert self.bench.speed_rpm == 0
            return sum(time_s > looked_s for time_s, _ in self.bench.control_words) >= words

        wait_for(heard_enough, "control words")
        assert {word for time_s, word in self.bench.control_words if time_s > since_s} <= {
            STOP_WORD,
            COAST_WORD,
        }
        wait_for(lambda: self.bench.brake_volts == 0, "the brake's release")

    def recorded(self, kind, text):
        """Wait for that event in the run that was open, or in a later one."""

        def found():
            runs = [path for path in list_runs(self.data / "runs") if path.name >= self.run_id]
            records = [record for path in runs for record in open_run(path).records()]
            return any(isinstance(r, Event) and r.kind == kind and text in r.text for r in records)

        wait_for(found, f"the event {kind}: {text}")
