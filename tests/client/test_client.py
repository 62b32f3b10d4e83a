"""Finding the service, confirming a start, and keeping the token from anything else."""

import json
import os
import subprocess
import sys
import threading
from contextlib import contextmanager
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from daq_service.client import discovery
from daq_service.client.connection import Client, UnconfirmedError
from daq_service.client.discovery import Announcement, NoServiceError, announce
from daq_service.control.messages import SetPoint
from daq_service.errors import InputError, OperationError
from tests.harness import free_port, rigwatch
from tests.web.system import STEADY


def test_a_real_motor_starts_only_when_confirmed(stub):
    client = Client()
    for control in (replace(stub.control, simulated=False), None):
        stub.control = control
        for attempt in (lambda: client.start(STEADY), lambda: client.set(600), client.resume):
            with pytest.raises(UnconfirmedError):
                attempt()
    assert stub.commands == []
    client.start(STEADY, confirmed=True)
    client.set(0)
    client.stop()
    assert [command.action for command in stub.commands] == ["start", "set", "stop"]


def test_the_command_asks_before_it_starts_a_real_motor(stub):
    stub.control = replace(stub.control, simulated=False)
    for answer in ("", "n\n"):
        assert "--yes" in rigwatch("set", "--speed-rpm", 600, input=answer, expect=1).stderr
    assert stub.commands == []
    assert "real motor of bench" in rigwatch("set", "--speed-rpm", 600, input="y\n").stderr
    rigwatch("set", "--speed-rpm", 700, "--yes", input="")
    stub.control = replace(stub.control, state="manual", commanded_rpm=700)
    rigwatch("set", "--speed-rpm", 800, input="")
    assert stub.commands == [SetPoint(600), SetPoint(700), SetPoint(800)]


def test_a_stamp_that_is_old_foreign_or_overtaken_moves_nothing(stub):
    def post(path, stamp):
        headers = stub.key | {"Rigwatch-Stamp": stamp}
        return stub.http.post(path, json={"speed_rpm": 600}, headers=headers).status_code

    stamp = stub.http.get("/api/hello").json()["stamp"]
    instance, nanoseconds = stamp.split("-")
    shifted = [f"{instance}-{int(nanoseconds) + int(by_s * 1e9)}" for by_s in (-2.1, 3600)]
    for bad in (*shifted, f"other-{nanoseconds}", "", f"{instance}-{'9' * 5000}"):
        assert post("/api/set", bad) == 408
    assert post("/api/stop", shifted[0]) == 200
    assert post("/api/set", stamp) in (409, 408)  # 408 only if this machine stalled
    assert [command.action for command in stub.commands] == ["stop"]


def test_one_of_several_services_must_be_chosen(serve):
    with pytest.raises(NoServiceError, match="no service is running"):
        Client()
    first, second = serve("first"), serve("second")
    listing = rigwatch("pause", expect=2).stderr
    assert first.server.url in listing
    assert second.server.url in listing
    assert first.commands == second.commands == []

    local = second.server.url.replace("127.0.0.1", "localhost") + "/"
    rig = second.rig
    for choice in ({"rig": "second"}, {"rig": rig.path}, {"data": rig.data_dir}, {"url": local}):
        Client(**choice).pause()
    assert (len(first.commands), len(second.commands)) == (0, 4)
    with pytest.raises(NoServiceError, match="for third"):
        Client(rig="third")
    second.server.stop()
    assert Client().status()["rig"] == "first"


def test_a_system_service_is_found_and_a_dead_one_is_passed_over(serve, tmp_path, monkeypatch):
    monkeypatch.delenv("RIGWATCH_SERVICES")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setattr(discovery, "SYSTEM_FOLDER", tmp_path / "run")
    dead = Announcement(
        "dead", f"http://127.0.0.1:{free_port()}", os.getpid(), "rig", str(tmp_path)
    )
    assert announce(dead).is_relative_to(tmp_path / "home")
    assert Client().service == dead  # so that `stop` knows which drive to stop

    (tmp_path / "run").mkdir()
    (tmp_path / "run" / "torn.json").write_text("{")
    stub = serve()
    (entry,) = (tmp_path / "run").glob("*-*.json")
    assert stub.token not in entry.read_text()
    assert Client().status()["rig"] == "bench"


@contextmanager
def other_program(answer):
    """A listener that is not the service. Yields its address, and the headers it is sent."""
    heard = []

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            heard.append(f"{self.path} {self.headers}")
            body = answer(self.path)
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", heard
        finally:
            server.shutdown()
            thread.join()


def test_the_token_is_not_sent_to_whatever_took_the_port(stub):
    made_up = json.dumps({"proof": "0" * 64, "port": 1, "stamp": "1", "private": True}).encode()
    for answer in (
        lambda _: b"<html>",
        lambda _: b"[]",
        lambda _: made_up,
        lambda path: stub.http.get(path).content,  # the real service's proof, passed on
    ):
        with other_program(answer) as (url, heard):
            entry = announce(Announcement("old", url, os.getpid(), "rig", str(stub.rig.data_dir)))
            with pytest.raises(NoServiceError):
                Client(rig="old").stop()
            entry.unlink()
        assert len(heard) == 1
        assert stub.token not in heard[0]


def test_a_service_elsewhere_takes_its_token_from_the_environment(stub, tmp_path, monkeypatch):
    monkeypatch.setenv("RIGWATCH_SERVICES", str(tmp_path / "elsewhere"))
    monkeypatch.setenv("RIGWATCH_URL", stub.server.url)
    with pytest.raises(OperationError, match="RIGWATCH_TOKEN"):
        Client().pause()
    monkeypatch.setenv("RIGWATCH_TOKEN", stub.token + "\r\n")
    assert Client().pause() == "Done."


@pytest.mark.parametrize(
    "url",
    ["127.0.0.1:8750", "http://127.0.0.1:99999", "http://rig.invalid", "https://a:b@x.invalid"],
)
def test_a_bad_or_unencrypted_address_is_refused_before_connecting(url):
    with pytest.raises(InputError):
        Client(url, "token")


def test_a_faulty_schedule_is_named_by_line_and_never_sent(stub, tmp_path):
    path = Path(tmp_path, "typo.yaml")
    path.write_text("steps:\n  - {speed_rmp: 600, record_s: 1}\n")
    assert "typo.yaml:2" in rigwatch("start", path, expect=2).stderr
    assert stub.commands == []


def test_stop_and_status_import_nothing_heavy(stub):
    for command in ("stop", "status"):
        arguments = [sys.executable, "-X", "importtime", "-m", "daq_service", command]
        report = subprocess.run(arguments, capture_output=True, text=True, check=True).stderr
        imported = {line.rpartition("|")[2].strip() for line in report.splitlines()}
        assert "daq_service.client.connection" in imported
        assert not imported & {"numpy", "zmq", "rich", "httpx", "yaml", "asyncio"}


def test_a_service_that_version_0_1_0_started_is_found_by_its_data_folder(stub):
    data = stub.rig.data_dir
    (announced,) = Path(os.environ["RIGWATCH_SERVICES"]).glob("*.json")
    (data / ".service").mkdir()
    announced.rename(data / ".service" / announced.name)
    (data / "service.json").write_text(json.dumps({"pid": os.getpid(), "acquisition_pid": None}))
    Client(data=data).stop()
    assert [command.action for command in stub.commands] == ["stop"]
