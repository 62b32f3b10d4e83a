"""The control loop on its thread, with the real FC 302 driver on the simulated drive."""

import threading
import time
from dataclasses import replace

import pytest

from daq_service.control.interlocks import mixture_fault
from daq_service.control.journal import DIED, FILE_NAME, JournalEntry, read_entry, write_entry
from daq_service.control.loop import Controller
from daq_service.control.messages import Order, SetPoint, Start
from daq_service.control.safe_state import make_safe
from daq_service.recording.records import DriveLog, Event, StepLog
from daq_service.settings.limits import Limits
from daq_service.settings.rig import Rig
from rigwatch_drivers.block import SourceInfo
from rigwatch_simulators.rig import SimulatedRig
from tests.control.paper_rig import schedule
from tests.harness import wait_for

BRIEF = {"speed_rpm": 480, "load_percent": 20, "record_s": 0.2}
LONG = BRIEF | {"record_s": 600}


class Desk:
    """A rig with no source, and the recorder port that its loop reports to."""

    def __init__(self, folder):
        drive = {"driver": "simulator", "ramp_rpm_per_s": 6000}
        load = {"driver": "simulator", "slew_percent_per_s": 200}
        document = {"name": "desk", "drive": drive, "load": load, "limits": {"coast_down_s": 0.5}}
        self.rig = Rig.from_document(document, folder / "rig.yaml")
        self.simulated = SimulatedRig(self.rig.simulation)
        self.drive = self.simulated.drive(self.rig.drive)
        self.plant, self.memory = self.simulated.plant, self.simulated.server.inverter.memory
        self.records, self.ends = [], []
        self.recorder, self.room = None, None
        self.thread = None

    def launch(self):
        load = self.simulated.load(self.rig.load) if self.rig.load else None
        self.loop = Controller(self.rig, self.drive, load, self)
        self.thread = threading.Thread(target=self.loop.run)
        self.thread.start()

    def shut_down(self):
        if self.thread:
            self.loop.shutdown("the test ended")
            self.thread.join()

    def record(self, record):
        self.records.append(record)

    def begin_run(self, start):
        pass

    def end_run(self, outcome, cause):
        self.ends.append((outcome, cause))

    def recorder_fault(self):
        self.loop.heartbeat()
        return self.recorder

    def room_fault(self, kept_s):
        return self.room

    def ask(self, command, accepted=True):
        command = Order(command) if isinstance(command, str) else command
        reply = self.loop.submit(command, time.monotonic()).result(60)
        assert reply.accepted == accepted, reply.text
        return reply.text

    def until(self, state):
        wait_for(lambda: self.loop.status().state == state, state)
        return self.loop.status()

    def run_up(self, *steps):
        self.ask(Start(schedule(*steps, LONG)))
        wait_for(lambda: (now := self.loop.conditions()).recorded and now.step > len(steps))

    def passes(self, count):
        for _ in range(count):
            last = self.loop.last_pass_monotonic
            wait_for(lambda last=last: self.loop.last_pass_monotonic > last)


@pytest.fixture
def desk(tmp_path):
    desk = Desk(tmp_path)
    yield desk
    desk.shut_down()
    desk.simulated.close()


def test_a_schedule_runs_and_leaves_no_marker(desk):
    desk.launch()
    desk.ask(Start(schedule(BRIEF, {"speed_rpm": 0, "record_s": 0.2}, BRIEF)))
    status = desk.until("idle")
    assert desk.ends == [("completed", "")] and status.at_rest and status.simulated
    assert [r.step for r in desk.records if isinstance(r, StepLog) and r.completed] == [1, 2, 3]
    assert max(r.commanded_rpm for r in desk.records if isinstance(r, DriveLog)) == 480
    desk.shut_down()
    assert read_entry(desk.rig.data_dir) == JournalEntry()


def test_the_motor_waits_for_the_marker_to_be_on_disk(desk):
    obstacle = desk.rig.data_dir / f"{FILE_NAME}.new"
    obstacle.mkdir(parents=True)
    desk.launch()
    desk.ask(Start(schedule(LONG)))
    wait_for(lambda: "cannot be written" in desk.loop.status().cause)
    assert desk.plant.speed_rpm == 0
    obstacle.rmdir()
    desk.until("running")
    assert read_entry(desk.rig.data_dir).latch == DIED


@pytest.mark.parametrize("content", [b'{"started": true}', b"", b'{"format_version": 2}'])
def test_a_marker_or_a_damaged_latch_means_tripped(desk, content):
    write_entry(desk.rig.data_dir, JournalEntry())
    (desk.rig.data_dir / FILE_NAME).write_bytes(content)
    desk.launch()
    assert "reset" in desk.ask(SetPoint(600), accepted=False)
    assert [r.kind for r in desk.records if isinstance(r, Event)] == ["trip"]


def test_a_shutdown_stops_first_and_the_next_start_clears_the_timeout_alarm(desk):
    desk.launch()
    desk.run_up(BRIEF)
    desk.shut_down()
    assert desk.plant.speed_rpm < 5 and desk.ends == [("stopped", "the test ended")]
    assert not desk.loop.submit(SetPoint(600), time.monotonic()).result(0).accepted
    desk.memory.set("8-03", 10)
    time.sleep(1.2)  # the silence itself is the subject
    desk.launch()
    wait_for(lambda: (drive := desk.loop.status().drive) and drive.timed_out)
    assert desk.loop.status().state == "idle" and desk.loop.status().resumable
    desk.memory.set("8-03", 20)
    desk.ask("resume")
    wait_for(lambda: desk.loop.conditions().recorded)
    assert desk.loop.conditions().step == 2


def test_any_other_alarm_needs_a_reset(desk):
    desk.launch()
    desk.plant.inject("alarm", 13)
    desk.plant.clear("alarm")
    assert "`reset`" in desk.ask(SetPoint(600), accepted=False)
    desk.ask("reset")
    desk.ask(SetPoint(600))
    desk.until("manual")


def test_the_settings_are_read_again_before_each_start(desk):
    desk.launch()
    desk.run_up()
    desk.ask("pause")
    desk.until("paused")
    desk.memory.set("8-04", 0)
    assert "8-04" in desk.ask("resume", accepted=False)
    assert desk.loop.status().state == "paused"


def test_also_before_a_start_that_follows_a_rest_in_the_schedule(desk):
    desk.launch()
    desk.ask(Start(schedule({"speed_rpm": 0, "record_s": 2.5}, LONG)))
    desk.memory.set("8-04", 0)
    assert "8-04" in desk.until("tripped").cause
    assert all(r.commanded_rpm == 0 for r in desk.records if isinstance(r, DriveLog))


@pytest.mark.parametrize("fault", ["hand", "terminal_27", "power_off"])
def test_work_at_a_prompt_trips_nothing_and_leaves_no_start_pending(desk, fault):
    desk.launch()
    desk.ask(Start(schedule({"prompt": "Change the gear."}, LONG)))
    desk.until("prompt")
    desk.plant.inject(fault)
    desk.ask("resume", accepted=False)
    desk.plant.clear(fault)
    wait_for(lambda: (drive := desk.loop.status().drive) and drive.enabled and drive.bus_control)
    desk.passes(3)
    assert (desk.loop.status().state, desk.plant.speed_rpm) == ("prompt", 0)
    desk.ask("resume")
    desk.until("running")


def test_a_stale_command_is_refused_but_a_stale_stop_is_obeyed(desk):
    desk.launch()
    long_ago = time.monotonic() - 2.1
    assert "expired" in desk.loop.submit(SetPoint(600), long_ago).result(60).text
    desk.run_up()
    assert desk.loop.submit(Order("stop"), long_ago).result(60).accepted
    desk.until("idle")


def test_a_real_drive_is_refused_beside_a_simulated_source_or_brake(desk, monkeypatch):
    inspect = desk.drive.inspect
    monkeypatch.setattr(desk.drive, "inspect", lambda word: replace(inspect(word), simulated=False))
    desk.rig = desk.rig.with_keys(
        sources={"chassis": {"driver": "simulator", "channels": {"z": {"type": "voltage"}}}}
    )
    desk.launch()
    wait_for(lambda: not desk.loop.status().simulated and desk.loop.status().drive)
    desk.loop.source_opened(SourceInfo("chassis", 1000, (), simulated=True))
    assert "chassis is a simulator" in desk.ask(SetPoint(600), accepted=False)
    assert "the brake is a simulator" in mixture_fault(False, True, [])


def test_no_room_refuses_and_a_failed_recorder_trips(desk):
    desk.launch()
    desk.room = "it will not fit"
    assert "will not fit" in desk.ask(Start(schedule(LONG)), accepted=False)
    desk.room = None
    desk.run_up()
    desk.recorder = "the disk is full"
    wait_for(lambda: desk.ends)
    assert desk.ends == [("tripped", "the disk is full")]
    assert desk.plant.speed_rpm < 5
    wait_for(lambda: desk.plant.load == 0)


def test_a_shaft_that_ignores_the_stop_gets_coast_until_its_cause_is_mended(desk):
    desk.launch()
    desk.run_up()
    desk.plant.inject("ignore_stop")
    desk.ask("stop")
    status = desk.until("tripped")
    assert "still turns" in status.cause and status.alarms
    wait_for(lambda: desk.plant.speed_rpm == 0)
    wait_for(lambda: read_entry(desk.rig.data_dir).coasting)
    desk.memory.set("8-53", 3)
    assert "8-53" in desk.ask("reset", accepted=False)
    desk.memory.set("8-53", 1)
    desk.ask("reset")
    assert desk.loop.status().alarms == ()


@pytest.mark.parametrize(
    ("fault", "confirmed"), [("blind_coast", True), ("ignore_stop", True), ("power_off", False)]
)
def test_make_safe_confirms_only_what_it_has_seen(desk, fault, confirmed):
    load = desk.simulated.load(desk.rig.load)
    load.open()
    load.set(50)
    desk.drive.open()
    desk.drive.inspect("stop")
    wait_for(lambda: desk.drive.command("run", 480) or desk.plant.speed_rpm > 400)
    desk.plant.inject(fault)
    assert make_safe(desk.drive, load, Limits(coast_down_s=1)) == confirmed
    assert desk.plant.speed_rpm < 5 or not confirmed
    wait_for(lambda: desk.plant.load == 0)


def test_a_rig_with_no_drive_records_labelled_steps(desk, tmp_path):
    desk.rig = Rig.from_document({"name": "bare"}, tmp_path / "rig.yaml")
    desk.drive = None
    desk.launch()
    assert "no drive" in desk.ask(SetPoint(600), accepted=False)
    desk.ask(Start(schedule({"record_s": 0.2}), label="worn"))
    wait_for(lambda: desk.ends)
    assert [r.label for r in desk.records if isinstance(r, StepLog) and r.completed] == ["worn"]
    assert not desk.loop.conditions().stopped
