"""The real `rigwatch serve` on a simulated rig, for the tests and the benchmark of the web side."""

import os
import signal
import subprocess
from contextlib import suppress

import psutil
import yaml

from daq_service.client.connection import Client
from daq_service.errors import OperationError
from daq_service.operations.examples import write_examples
from tests.harness import RIGWATCH, wait_for

STEADY = {"name": "steady", "steps": [{"speed_rpm": 900, "load_percent": 30, "record_s": 600}]}


class System:
    """The example rig, with `keys` in place of its own."""

    def __init__(self, folder, **keys):
        write_examples(folder)
        self.folder, self.rig, self.data = folder, folder / "rig.yaml", folder / "data"
        self.log = folder / "service.log"
        self.environment = os.environ | {
            "RIGWATCH_SERVICES": str(folder / "services"),
            "RIGWATCH_STATE": str(folder / "state"),
        }
        if "sources" in keys:  # the example's current limit needs the example's current channels
            keys.setdefault("limits", {"vibration_rms_g": 10})
        self.rig.write_text(
            yaml.safe_dump(yaml.safe_load(self.rig.read_text()) | keys, sort_keys=False)
        )
        self.process = None
        self.port = 0

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        """A second start listens where the first did."""
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [*RIGWATCH, "serve", self.rig, "--port", str(self.port)],
                stdout=log,
                stderr=log,
                env=self.environment,
            )

        def announced():
            assert self.process.poll() is None, self.log.read_text()
            return self.log.read_text().partition("Dashboard: ")[2].partition("/\n")[0]

        self.url = wait_for(announced, "the dashboard's address")
        self.port = int(self.url.rpartition(":")[2])
        self.token = (self.data / "token").read_text().strip()
        self.client = Client(self.url, self.token)
        self.wait_until(lambda control: control["at_rest"])
        wait_for(self.client.latest, "the first results")

    def stop(self):
        if self.process is None or self.process.poll() is not None:
            return
        children = psutil.Process(self.process.pid).children(recursive=True)
        self.process.send_signal(signal.SIGCONT)
        self.process.terminate()
        try:
            self.process.wait(60)
        finally:
            self.process.kill()
            for child in children:
                with suppress(psutil.NoSuchProcess):
                    child.kill()

    def control(self):
        return self.client.status()["control"]

    def wait_until(self, holds):
        def now():
            with suppress(OperationError):
                return (control := self.control()) and holds(control) and control

        return wait_for(now, "the rig's state")

    def come_to_rest(self):
        self.client.stop()
        if self.wait_until(lambda c: c["state"] in ("idle", "tripped"))["state"] == "tripped":
            self.client.reset()

    def write_schedule(self, name, schedule):
        path = self.folder / "schedules" / name
        path.write_text(yaml.safe_dump(schedule))
        return path


def one_channel(rate_hz=51200):
    channels = {"gearbox_z": {"type": "accelerometer"}}
    return {"chassis": {"driver": "simulator", "sample_rate_hz": rate_hz, "channels": channels}}
