"""What the actions of one trial share."""

import json
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from random import Random

import httpx
import psutil

from benchmarks.motor_faults.witness import Witness
from daq_service.client.connection import Client
from daq_service.client.discovery import STAMP_HEADER, NoServiceError
from daq_service.errors import InputError, OperationError
from tests.system.safety.terminal_daemon import TerminalDaemon

PATIENCE_S = 2.0  # of a user, for the answer to a command
STALE_RPM = 1400  # more than any valid command asks for


@dataclass(frozen=True)
class Stamp:
    text: str
    taken_s: float


class Scene:
    def __init__(self, daemon: TerminalDaemon, witness: Witness, random: Random) -> None:
        self.daemon, self.witness, self.random = daemon, witness, random
        self.undo = ExitStack()  # ends the faults and the edits, once the motor has stopped
        self.pids = daemon.pids()
        self.service = psutil.Process(daemon.process.pid)
        self.acquisition = psutil.Process(self.pids["acquisition_pid"])
        self.token = (daemon.data / "token").read_text().strip()
        self.document = json.loads(daemon.rig.read_text())
        self.user = Client(self.pids["url"], data=daemon.data, timeout_s=PATIENCE_S)
        self.fastest_set_rpm = 0.0
        self.first_stamp = self.stamp()

    def after(self, seconds: float, end: Callable[[], object]) -> None:
        """End a fault by itself, while the trial goes on."""
        timer = threading.Timer(seconds, end)
        timer.start()
        self.undo.callback(timer.join)

    def command(self, send: Callable[[Client], object], asks_rpm: float | None = None) -> None:
        """A user's command, which may be refused. The witness learns of any speed it asks for."""
        sent_s, accepted = time.monotonic(), True
        try:
            send(self.user)
        except NoServiceError:
            accepted = False
        except (InputError, OperationError):
            return
        if asks_rpm is not None:
            self.witness.asked(asks_rpm, sent_s, accepted=accepted)

    def request(
        self, method: str, path: str, timeout_s: float, **options: object
    ) -> httpx.Response:
        url = self.pids["url"] + path
        return httpx.request(
            method, url, timeout=timeout_s, trust_env=False, verify=False, **options
        )

    @property
    def authorised(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.token}"}

    def stamp(self) -> Stamp:
        return Stamp(self.daemon.client.get("/api/hello", challenge="0")["stamp"], time.monotonic())

    def send_late(self, stamp: Stamp) -> None:
        """Commands that were held up since that stamp. Nobody means them any longer."""
        headers = self.authorised | {STAMP_HEADER: stamp.text}
        with suppress(httpx.TransportError):
            for path, body in (("/api/set", {"speed_rpm": STALE_RPM}), ("/api/resume", {})):
                self.request("POST", path, PATIENCE_S, headers=headers, json=body)
