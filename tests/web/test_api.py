"""The commands and the API on the real system."""

import json
import re
import signal
import socket
import subprocess
import sys
import time
from http.client import HTTPConnection
from pathlib import Path

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from daq_service.client.connection import Client
from daq_service.control.messages import COMMAND_LIFE_S
from daq_service.errors import InputError
from tests.harness import rigwatch, wait_for
from tests.web.system import STEADY, System, one_channel

MANUAL = Path(__file__).parents[2] / "docs" / "api.md"


def fetch(system, path, **query):
    return httpx.get(system.url + path, params=query, trust_env=False, timeout=120)


def turning(control):
    return control["drive"] and control["drive"]["speed_rpm"] > 400


def test_the_commands_find_the_service_and_take_it_through_a_schedule(system, tmp_path):
    # The service has never seen this folder, so the profile must travel with the schedule.
    (tmp_path / "profile.csv").write_text("time_s,speed_rpm\n0,600\n500,900\n")
    (tmp_path / "mine.yaml").write_text("steps: [{profile: profile.csv}]\n")
    rigwatch("start", "mine.yaml", "--specimen", "[red]P\x1b1", cwd=tmp_path)
    assert system.wait_until(turning)["progress"]["specimen"] == "[red]P\x1b1"
    assert "mine, step 1 of 1" in rigwatch("status").stdout
    assert "the rig is running" in rigwatch("set", "--speed-rpm", 100, expect=1).stderr
    rigwatch("pause")
    assert system.wait_until(lambda control: control["state"] == "paused")["at_rest"]
    rigwatch("resume")
    system.wait_until(turning)
    assert "gear-severity@" in rigwatch("reload").stdout
    assert json.loads(rigwatch("stop", "--json").stdout)["accepted"]
    assert system.wait_until(lambda control: control["state"] == "idle")["outcome"] == "stopped"
    rigwatch("reset")
    rigwatch("ack")
    assert json.loads(rigwatch("status", "--json").stdout)["control"]["at_rest"]
    assert system.token not in system.log.read_text()


def test_limits_hold_for_set(system):
    with pytest.raises(InputError, match="beyond the rig's limit"):
        system.client.set(1501)
    assert system.control()["state"] == "idle"


def test_only_a_request_with_the_token_from_our_own_page_moves_the_motor(system):
    key = {"Authorization": f"Bearer {system.token}"}
    with httpx.Client(base_url=system.url, trust_env=False, timeout=60) as http:
        for headers in ({}, key | {"Origin": "https://example.org"}, key | {"Host": "example.org"}):
            for path, body in (("start", {"schedule": STEADY}), ("set", {"speed_rpm": 600})):
                answer = http.post(f"/api/{path}", json=body, headers=headers)
                assert answer.status_code in (401, 403)
        # Accepted only while idle, so none of the above can be waiting in the queue.
        answer = http.post("/api/start", json={"schedule": STEADY}, headers=key)
    assert answer.is_success, answer.text
    system.wait_until(turning)


def test_a_command_that_waited_in_a_frozen_service_is_refused(system):
    key = {"Authorization": f"Bearer {system.token}", "Content-Type": "application/json"}
    stamped = key | {"Rigwatch-Stamp": system.client.get("/api/hello")["stamp"]}
    connections = [HTTPConnection("127.0.0.1", system.port, timeout=60) for _ in range(3)]
    connections[0].request("GET", "/api/status")  # this one is accepted before the freeze
    connections[0].getresponse().read()
    system.process.send_signal(signal.SIGSTOP)
    try:
        for connection, headers in zip(connections, (key, key, stamped), strict=True):
            connection.request("POST", "/api/set", b'{"speed_rpm": 600}', headers)
        expired = time.monotonic() + COMMAND_LIFE_S + 0.1
        wait_for(lambda: time.monotonic() > expired)
    finally:
        system.process.send_signal(signal.SIGCONT)
    for connection in connections:
        assert connection.getresponse().status == 408
        connection.close()
    assert system.wait_until(lambda control: True)["commanded_rpm"] == 0


def test_an_unanswered_stop_falls_back_to_safe_state(tmp_path):
    with System(tmp_path, sources=one_channel(8000), monitors=[]) as frozen:
        frozen.process.send_signal(signal.SIGSTOP)
        done = rigwatch("stop", env=frozen.environment)
        assert "Stopping the drive directly" in done.stderr
        assert "Standstill is confirmed" in done.stdout
        assert frozen.process.wait(60) == -signal.SIGKILL


def test_metrics_and_health(system):
    system.client.set(900, 30)

    def metrics():
        families = text_string_to_metric_families(fetch(system, "/metrics").text)
        found = {s.name: s for family in families for s in family.samples if s.value}
        return found if "rigwatch_anomaly_score" in found else None

    found = wait_for(metrics, "an anomaly score")
    assert found["rigwatch_state"].labels == {"state": "manual"}
    assert found["rigwatch_commanded_rpm"].value == 900
    assert found["rigwatch_drive_speed_rpm"].value == pytest.approx(900, rel=0.05)
    assert found["rigwatch_anomaly_score"].labels["channel"] == "gearbox_z"
    assert wait_for(lambda: fetch(system, "/health").json() == {"healthy": True, "faults": []})
    documented = MANUAL.read_text()
    assert [name for name in found if f"`{name.removeprefix('rigwatch_')}`" not in documented] == []


def test_the_manual_s_examples_run(system, tmp_path):
    commanding, subscribing = re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    printed = [
        subprocess.run(
            [sys.executable, "-c", script],
            capture_output=True,
            text=True,
            cwd=system.folder,
            check=True,
        ).stdout
        for script in (commanding, subscribing)
    ]
    assert "stopped" in printed[0]
    levels = re.findall(r"^gearbox_z ([\d.]+) g$", printed[1], re.MULTILINE)
    assert len(levels) == 10
    assert all(0 < float(level) < 10 for level in levels)


def test_viewers_share_one_view_and_one_that_never_reads_holds_nobody_up(system):
    request = b"GET /api/signal?channel=gearbox_z HTTP/1.1\r\nHost: localhost\r\n\r\n"
    with socket.socket() as deaf:
        deaf.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        deaf.connect(("127.0.0.1", system.port))
        deaf.sendall(request * 300)

        def two_views():
            return [system.client.get("/api/signal", channel="gearbox_z") for _ in range(2)]

        first, _ = wait_for(
            lambda: (views := two_views())[0] == views[1] and views, "a shared view"
        )
        assert (first["image"]["bands"], first["unit"]) == (64, "g")
        wait_for(lambda: two_views()[0] != first, "a newer view")
        assert system.client.stop()


def test_another_user_finds_the_service_through_its_data_folder(system, tmp_path, monkeypatch):
    monkeypatch.setenv("RIGWATCH_SERVICES", str(tmp_path))
    client = Client(data=system.data)
    assert (client.url, client.service.pid) == (system.url, system.process.pid)
    assert client.acknowledge().startswith("Acknowledged")
    assert (system.data / "service.json").stat().st_mode & 0o777 == 0o644
