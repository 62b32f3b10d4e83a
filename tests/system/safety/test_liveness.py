"""A stop gets through whatever the terminal and the clients do; if it would not, the rig trips."""

import fcntl
import os
import pty
import resource
import signal
import socket
import subprocess
import termios
import threading
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import psutil
import pytest

from daq_service.client.connection import Client
from daq_service.recording.run import open_run
from daq_service.simulators.bench import Bench
from tests.harness import RIGWATCH, wait_for
from tests.system.rigs import assert_gone
from tests.system.safety.daemon import Daemon

CTRL_C, CTRL_Q, CTRL_S = b"\x03", b"\x11", b"\x13"
DESCRIPTORS = 1024  # what most systems give a process


class DaemonInTerminal(Daemon):
    """The pseudo-terminal is its controlling terminal, so keys act as they do for a user."""

    output = None  # a descriptor that takes the terminal's place as standard output and error

    def launch(self):
        (self.data / "service.json").unlink(missing_ok=True)
        self.environment |= {"TERM": "xterm", "PYTHONPATH": str(Path(__file__).parent / "hanging")}
        self.keys, theirs = pty.openpty()
        self._screen, self._closing = bytearray(), threading.Event()

        def as_a_shell_would():
            fcntl.ioctl(0, termios.TIOCSCTTY, 0)
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            signal.signal(signal.SIGHUP, signal.SIG_DFL)
            resource.setrlimit(resource.RLIMIT_NOFILE, (DESCRIPTORS, DESCRIPTORS))

        self.process = subprocess.Popen(
            [*RIGWATCH, "serve", self.rig],
            stdin=theirs,
            stdout=self.output or theirs,
            stderr=self.output or theirs,
            env=self.environment,
            start_new_session=True,
            preexec_fn=as_a_shell_would,
        )
        os.close(theirs)
        os.set_blocking(self.keys, False)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        wait_for(lambda: self.pids().get("url") or self.process.poll() is not None, "the service")
        assert self.process.poll() is None, self.log()
        self.client = Client(self.pids()["url"], data=self.data)
        self.until(lambda control: control["drive"])

    def _read(self):
        while not self._closing.wait(0.01):
            with suppress(OSError):
                self._screen += os.read(self.keys, 1 << 16)
        os.close(self.keys)

    def close_terminal(self):
        self._closing.set()
        self._reader.join()

    def end(self):
        super().end()
        if self.process:
            self.close_terminal()

    def log(self):
        return self._screen.decode(errors="replace")

    def ends_in_order(self, cause, action):
        family = psutil.Process(self.process.pid).children()
        action()
        assert self.process.wait(60) == 0, self.log()
        assert_gone(family)
        assert self.bench.speed_rpm <= 5 and self.bench.brake_volts == 0
        assert open_run(self.data / "runs" / self.run_id).end.cause == cause


@pytest.fixture(scope="module")
def shared_daemon(tmp_path_factory):
    with Bench(drive={"reply_timeout_s": 0.5}, load={"slew_percent_per_s": 200}) as bench:
        daemon = DaemonInTerminal(tmp_path_factory.mktemp("bench"), bench)
        yield daemon
        daemon.end()
        daemon.systemd.close()


@pytest.mark.parametrize(
    "parts",
    [("web server", "signal handling", "alarm engine", "status"), ("stop route",)],
    ids=" and ".join,
)
def test_a_hung_part_trips_the_rig_by_name_and_systemd_is_not_fed(daemon, parts):
    daemon.run_up()
    for part in parts:
        (daemon.faults / part).touch()
    if "stop route" in parts:
        with pytest.raises(httpx.ReadTimeout):
            httpx.post(f"{daemon.client.url}/api/stop", timeout=0.5, trust_env=False)
    daemon.motor_stops()
    daemon.told_systemd()
    daemon.stays_stopped(daemon.motor_stops())
    assert b"WATCHDOG=1" not in daemon.told_systemd()
    daemon.recorded("trip", "hung, so a stop might not get through")
    daemon.clear()
    cause = daemon.until("tripped")["cause"]
    named = cause.removeprefix("the service's ").partition(" hung")[0].split(" and ")
    assert set(named) == {*parts, "stop route"}  # it runs on the web server's loop
    wait_for(lambda: b"WATCHDOG=1" in daemon.told_systemd(), "the watchdog")


def test_sigterm_ends_a_service_with_a_part_that_stays_hung(daemon):
    daemon.run_up()
    (daemon.faults / "dispatcher").touch()
    daemon.process.send_signal(signal.SIGTERM)
    daemon.motor_stops()
    assert daemon.process.wait(60) == 1
    wait_for(lambda: "dispatcher hung" in daemon.log(), "the cause")
    assert daemon.bench.brake_volts == 0


def test_stop_gets_past_idle_and_slow_connections(daemon):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    url = urlsplit(daemon.client.url)
    unfinished = (
        b"",
        b"GET /api/sta",
        b"POST /api/stop HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{",
    )
    daemon.run_up()
    with ExitStack() as held:
        for number in range(1100):
            link = held.enter_context(socket.create_connection((url.hostname, url.port)))
            link.sendall(unfinished[number % 3])
        daemon.runs_on_for(0.2)
        assert psutil.Process(daemon.process.pid).num_fds() < DESCRIPTORS / 2
        daemon.client.stop()
        assert daemon.until("idle")["outcome"] == "stopped"


def test_after_ctrl_s_everything_goes_on_and_ctrl_c_ends_it(daemon):
    wait_for(lambda: "gearbox_z" in daemon.log(), "the live table")
    os.write(daemon.keys, CTRL_S)
    daemon.run_up()
    daemon.bench.inject("cut_link")  # the trip raises an alarm, and both processes log
    daemon.until("tripped")
    wait_for(lambda: daemon.client.status()["alarms"], "the alarm")
    before = len(daemon.log())
    daemon.client.acknowledge()
    daemon.restore()
    daemon.run_up()
    daemon.cli("stop")
    daemon.until("idle")
    assert len(daemon.log()) == before
    os.write(daemon.keys, CTRL_Q)
    wait_for(lambda: "acknowledged" in daemon.log()[before:], "the lines that waited")
    os.write(daemon.keys, CTRL_S)
    daemon.run_up()
    daemon.ends_in_order("Ctrl-C", lambda: os.write(daemon.keys, CTRL_C))


def test_closing_the_terminal_stops_the_motor_in_order(daemon):
    daemon.run_up()
    daemon.ends_in_order("SIGHUP", daemon.close_terminal)


def test_sigterm_ends_a_service_whose_pipe_is_full(shared_daemon, monkeypatch):
    unread, full = os.pipe()
    with os.fdopen(unread, "rb"), os.fdopen(full, "wb", buffering=0) as pipe:
        pipe.write(bytes(fcntl.fcntl(full, fcntl.F_GETPIPE_SZ)))
        monkeypatch.setattr(shared_daemon, "output", full)
        shared_daemon.end()
        shared_daemon.restore()
        shared_daemon.run_up()
        shared_daemon.ends_in_order("SIGTERM", shared_daemon.process.terminate)
