"""A stop depends on neither the rig file nor the data folder, and the latch follows the drive."""

import json
import shlex
import shutil
import signal
from contextlib import closing

import psutil
import pytest
import yaml

from daq_service.client.connection import Client
from daq_service.errors import InputError, OperationError
from daq_service.operations.safe_state import bring_to_safe_state
from daq_service.operations.stop_targets import stop_targets
from daq_service.operations.stopping import stop
from daq_service.simulators.bench import Bench
from tests.harness import RIGWATCH, wait_for
from tests.system.safety.daemon import POINT, RUN_WORD, Daemon, quick_bench
from tests.web.system import STEADY, System, one_channel


@pytest.fixture
def own(tmp_path, monkeypatch):
    """A daemon whose files the test may ruin, and which this process can find."""
    with quick_bench() as bench:
        (folder := tmp_path / "bench").mkdir()
        daemon = Daemon(folder, bench)
        monkeypatch.setenv("RIGWATCH_SERVICES", daemon.environment["RIGWATCH_SERVICES"])
        try:
            daemon.launch()
            yield daemon
        finally:
            daemon.close()


def test_after_a_kill_the_outputs_of_the_launch_are_stopped_and_stay_latched(own):
    text = own.rig.read_text()
    own.run_up()
    psutil.Process(own.pids()["acquisition_pid"]).suspend()
    own.end()
    shutil.rmtree(own.data)
    assert own.bench.brake_volts > 0

    with Bench() as other:
        own.rig.write_text(json.dumps(json.loads(text) | other.sections))
        done = own.cli("safe-state", own.rig, "--unless-held")
        assert other.control_words == []
    assert own.bench.speed_rpm <= 5 and own.bench.brake_volts == 0
    assert own.bench.sections["drive"]["tcp"] in done.stdout and "left alone" in done.stderr

    for content in (text.replace('"drive": {', '"drive" [').encode(), b"\xe9\xff"):
        own.rig.write_bytes(content)
        (target,) = stop_targets(own.rig, None, as_launched=False, warn=print)
        assert target.rig.drive == own.bench.drive_settings
        assert target.rig.load == own.bench.load_settings
    own.rig.unlink()
    assert "the brake is released" in stop()

    own.rig, own.data = own.folder / "copy.yaml", own.folder / "other"
    own.rig.write_text(json.dumps(json.loads(text) | {"data_dir": "other"}))
    own.launch()
    control = own.until("tripped")
    assert control["resumable"]
    with pytest.raises(OperationError, match="reset"):
        own.client.set(600, confirmed=True)


def test_stop_chooses_among_several_services(own, tmp_path):
    simulator = System(tmp_path / "simulator", sources=one_channel(), simulation={}, limits={})
    simulator.environment = own.environment | {"NOTIFY_SOCKET": ""}
    with simulator:
        assert "No rig was moving" in stop()
        own.run_up()
        own.cli("stop")
        assert own.until("idle")["outcome"] == "stopped"

        own.run_up()
        simulator.client.start(STEADY)
        assert "all are paused" in stop()
        own.until("paused")
        simulator.wait_until(lambda control: control["state"] == "paused")

        own.client.resume()
        own.until("running")
        (own.data / "token").unlink()
        simulator.process.send_signal(signal.SIGSTOP)
        states = []
        text = stop(warn=lambda _: states.append(Client(data=own.data).status()["control"]))
        assert states[0]["commanded_rpm"] == 0  # before the frozen one was given up
        assert "Standstill is confirmed" in text and "keeps its place" in text
        assert simulator.process.wait(60) == -signal.SIGKILL

    # A simulator's file that shares the bench's data folder does not stand for the bench.
    with pytest.raises(OperationError, match="left alone"):
        bring_to_safe_state(shutil.copy(simulator.rig, simulator.folder / "copy.yaml"), own.data)
    assert "standstill is confirmed" in bring_to_safe_state(own.rig)
    assert own.until("paused")["resumable"]
    wait_for(lambda: own.bench.brake_volts == 0)


def test_a_dead_rig_is_made_safe_while_another_moves(own, tmp_path):
    own.run_up()
    psutil.Process(own.pids()["acquisition_pid"]).suspend()
    own.end()
    # This launch removes the dead service's announcement.
    simulator = System(tmp_path / "simulator", sources=one_channel(), simulation={}, limits={})
    simulator.environment = own.environment | {"NOTIFY_SOCKET": ""}
    with simulator:
        simulator.client.start(STEADY)
        assert own.bench.brake_volts > 0
        assert "the brake is released" in stop()
        assert own.bench.brake_volts == 0
        simulator.wait_until(lambda control: control["state"] == "paused")
        assert "bench" not in stop()  # it is known to be safe now
        simulator.wait_until(lambda control: control["state"] == "idle")


def test_a_stop_prevents_a_launching_run_and_no_later_one(tmp_path, monkeypatch):
    with quick_bench() as bench, closing(Daemon(tmp_path, bench)) as own:
        monkeypatch.setenv("RIGWATCH_SERVICES", own.environment["RIGWATCH_SERVICES"])
        (path := tmp_path / "long.yaml").write_text(json.dumps({"steps": [POINT]}))
        run = [*RIGWATCH, "run", str(own.rig), str(path), "--yes"]
        own.process = own.spawn(run)
        own.process.send_signal(signal.SIGSTOP)  # before it has run a line of its own
        with pytest.raises(OperationError, match="still launching will not start"):
            stop()
        own.process.send_signal(signal.SIGCONT)
        assert own.process.wait(60) == 1 and "a stop was given" in own.log()
        assert RUN_WORD not in {word for _, word in bench.control_words}

        line = f"{shlex.join(RIGWATCH)} stop; exec {shlex.join(run)}"
        own.process = own.spawn(["sh", "-c", line])
        wait_for(lambda: bench.speed_rpm > 0 or own.process.poll() is not None)
        assert own.process.poll() is None, own.log()


def test_safe_state_without_the_token_leaves_a_private_service_recording(tmp_path, monkeypatch):
    web = {"port": 0, "behind_proxy": True}
    with quick_bench() as bench, closing(Daemon(tmp_path, bench, web=web)) as own:
        monkeypatch.setenv("RIGWATCH_SERVICES", own.environment["RIGWATCH_SERVICES"])
        own.launch()
        own.run_up()
        (own.data / "token").unlink()
        assert "The daemon has stopped the motor" in bring_to_safe_state(own.rig)
        assert bench.speed_rpm <= 5 and own.process.poll() is None


def test_a_faulty_file_that_was_never_launched_gives_what_is_certain(tmp_path):
    drive = {"driver": "fc302", "max_speed_rpm": 1500, "tcp": "127.0.0.1:5020", "address": 2}
    text = yaml.safe_dump({"name": "bench", "drive": drive, "load": {"driver": "manual"}})

    def target(content):
        (path := tmp_path / "rig.yaml").write_bytes(content.encode("latin-1"))
        return stop_targets(path, None, as_launched=False, warn=print)[0]

    for slip in ("alarms: [\n", "web:\n\tport: 1\n", "machine: é\n"):
        found = target(slip + text)
        assert found.rig.drive.address == 2 and found.rig.load and not found.brake_unknown
    assert target(text.replace("manual", "[manual")).brake_unknown
    for slip in (text.replace("  address", "address"), text.replace("tcp:", "tcp")):
        with pytest.raises(InputError, match="Nothing was stopped"):
            target(slip)
