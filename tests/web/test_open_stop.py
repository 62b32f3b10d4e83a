"""Whoever may watch may stop, and a stop without the token keeps the test's place."""

import os
import shutil

import pytest

from daq_service.client.connection import Client
from daq_service.client.discovery import NoServiceError, announce
from daq_service.control.messages import Order, SetPoint
from tests.control.sequenced_rig import SequencedRig

POINT = {"speed_rpm": 600, "record_s": 4}


def test_a_stop_without_the_token_only_pauses(stub):
    for headers in ({}, {"Authorization": "Bearer stale"}, stub.key):
        assert stub.http.post("/api/stop", headers=headers).is_success
    Client().stop(keep_place=True)
    assert [command.keep_place for command in stub.commands] == [True, True, False, True]
    for foreign in ({"Origin": "https://example.org"}, {"Host": "example.org"}):
        assert stub.http.post("/api/stop", headers=foreign).status_code == 403


@pytest.mark.parametrize("private", [False, True])
def test_the_client_stops_whatever_happened_to_the_token(serve, private):
    stub = serve(behind_proxy=private)
    data = stub.rig.data_dir
    for damage in (
        lambda: (data / "token").write_bytes(b"\xff\xfe"),
        (data / "token").unlink,
        lambda: shutil.rmtree(data),
    ):
        damage()
        Client(data=data).stop()
    assert [(each.action, each.keep_place) for each in stub.commands] == [("stop", True)] * 3


def test_where_reading_needs_the_token_so_does_a_stop(serve):
    stub = serve(behind_proxy=True)
    assert stub.http.post("/api/stop").status_code == 401
    key = {"Authorization": f"Bearer {stub.announcement.stop_key()}"}
    assert stub.http.post("/api/resume", headers=key).status_code == 401
    assert stub.http.get("/api/status", headers=key).status_code == 401
    assert stub.commands == []


def test_a_stop_does_not_go_to_another_service_on_the_same_port(stub, tmp_path):
    announce(stub.announcement._replace(name="old", pid=os.getppid(), data_dir=str(tmp_path)))
    with pytest.raises(NoServiceError):
        Client(rig="old").stop()
    assert stub.commands == []


@pytest.mark.parametrize("state", ["starting", "running", "manual", "prompt"])
def test_every_state_comes_to_rest_and_can_be_resumed(state):
    rig = SequencedRig()
    if state == "manual":
        rig.sequencer.command(SetPoint(600), rig.now)
    else:
        rig.start(*([{"prompt": "Fit P1."}] if state == "prompt" else []), POINT)
    if rig.state != state:
        rig.until(state)
    for _ in range(2):
        reply = rig.sequencer.command(Order("stop", keep_place=True), rig.now)
        assert reply.accepted and "keeps its place" in reply.text
    rig.tick(60)
    assert (rig.state, rig.speed_rpm) == ("prompt" if state == "prompt" else "paused", 0)
    assert rig.command("resume").accepted
    rig.until(lambda: rig.speed_rpm == 600)
