"""A script's motion ends with the script, and its commands are about what it saw."""

import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

from daq_service.client.connection import Client
from daq_service.control.lease import LEASE_S, Lease
from daq_service.control.messages import LeaseOrder, Order, SetPoint, Start
from daq_service.errors import OperationError
from tests.control.sequenced_rig import SequencedRig, schedule
from tests.web.system import STEADY

SCRIPT = """
from daq_service import Client

with Client() as rig:
    rig.set(300)
    input()
"""


@contextmanager
def turning_script(system):
    with subprocess.Popen([sys.executable, "-c", SCRIPT], stdin=subprocess.PIPE) as script:
        try:
            system.wait_until(lambda control: control["commanded_rpm"] == 300)
            yield script
        finally:
            script.kill()


def cause_of_rest(system):
    return system.wait_until(lambda c: c["state"] == "idle" and c["at_rest"])["cause"]


def test_a_script_that_crashes_or_freezes_loses_the_motor(system):
    with turning_script(system) as script:
        script.stdin.close()  # `input` raises
        assert "left its `with` block" in cause_of_rest(system)
    with turning_script(system) as script:
        # The state is read at each poll, until the lease has had to be renewed.
        until_ns = system.client.status()["time_ns"] + (LEASE_S + 0.5) * 1e9
        system.wait_until(lambda _: system.client.status()["time_ns"] > until_ns)
        assert system.control()["commanded_rpm"] == 300
        script.send_signal(signal.SIGSTOP)
        assert "was silent" in cause_of_rest(system)


def test_a_script_neither_undoes_a_stop_nor_stops_what_another_began(system):
    with Client() as script:
        script.set(100)
        script.pause()
        system.wait_until(lambda control: control["state"] == "paused")
        script.stop()
        script.set(100)  # its own pause and stop did not revoke the lease
        system.come_to_rest()
        for _ in range(2):
            with pytest.raises(OperationError, match=r"no longer move.*stopped by the operator"):
                script.set(200, confirmed=True)
            script.status()
        system.client.set(150)
    assert system.wait_until(lambda c: c["state"] != "starting")["commanded_rpm"] == 150


def test_a_stop_before_a_scripts_first_command_counts_for_that_block_alone(system):
    script = Client()
    with script:
        system.client.stop(keep_place=True)
        with pytest.raises(OperationError, match="no longer move"):
            script.start(STEADY)
    with script:
        assert script.set(100) == "The rig is starting."


@pytest.mark.parametrize(
    ("event", "cause"),
    [
        (Order("pause"), "paused by the operator"),
        (Order("stop", "a stop without the token", keep_place=True), "without the token"),
        (Order("stop", "the rule tooth"), "the rule tooth"),
        (Order("stop", lease="another"), "stopped"),
        (SetPoint(0), "stopped"),
        ("trip", "tripped: vibration"),
        ("silence", "was silent"),
        ("restart", "was restarted"),
    ],
)
def test_what_revokes_a_lease(event, cause):
    rig = SequencedRig()
    lease = Lease(rig.sequencer)
    lease.command(SetPoint(300, lease="script"), rig.now)
    rig.until("manual")
    if event == "trip":
        rig.sequencer.trip("vibration", rig.now)
        assert lease.command(Order("reset"), rig.now).accepted
    elif event == "silence":
        rig.tick(LEASE_S + 1)
        lease.tick(rig.now)
    elif event == "restart":
        lease = Lease(SequencedRig().sequencer)
    else:
        assert lease.command(event, rig.now).accepted
    rig.tick(2)
    lease.order(LeaseOrder("renew", "script", known=True), rig.now)
    for command in (SetPoint(300, lease="script"), Order("resume", lease="script")):
        reply = lease.command(command, rig.now)
        assert not reply.accepted and cause in reply.text
    assert lease.command(Order("stop", lease="script"), rig.now).accepted


def test_a_prompt_revokes_no_lease():
    rig = SequencedRig()
    lease = Lease(rig.sequencer)
    lease.command(Start(schedule({"prompt": "P1"}, *STEADY["steps"]), lease="script"), rig.now)
    rig.until("prompt")
    assert lease.command(Order("resume", lease="script"), rig.now).accepted


def test_a_plain_client_answers_only_the_prompt_that_it_saw(system):
    script = Client()
    script.start({"steps": [{"prompt": "P1"}, {"prompt": "P2"}, *STEADY["steps"]]})
    system.wait_until(lambda _: script.status()["control"]["cause"] == "P1")
    system.client.resume()
    with pytest.raises(OperationError, match="prompt: P2"):
        script.resume(confirmed=True)
    assert script.status()["control"]["cause"] == "P2"
    assert script.resume(confirmed=True) == "The rig is starting."


@pytest.mark.parametrize(
    ("others", "state"),
    [
        ([], "stopping"),
        ([SetPoint(load_percent=10)], "stopping"),
        ([SetPoint(9000)], "stopping"),  # refused
        ([SetPoint(400)], "manual"),
        ([SetPoint(400, lease="another")], "manual"),
        ([Order("pause"), Order("resume")], "manual"),
    ],
)
def test_whoever_last_gave_a_speed_or_resumed_holds_the_motion(others, state):
    rig = SequencedRig()
    lease = Lease(rig.sequencer)
    for command in (SetPoint(300, lease="script"), *others):
        lease.command(command, rig.now)
        rig.until(lambda: rig.state in ("manual", "paused"))
    lease.order(LeaseOrder("release", "script"), rig.now)
    assert rig.state == state
