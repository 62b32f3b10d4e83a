"""With the motor running, each fault stops it, is recorded, and brings no restart as it clears."""

import sqlite3
import time
from contextlib import closing

import psutil
import pytest

from daq_service.errors import OperationError
from daq_service.recording.run import open_run
from tests.harness import wait_for
from tests.system.safety.daemon import COAST_WORD, POINT, expect_cause

LINK = "the link to the drive failed"
FEEDS = "any_frame_feeds_timeout"


@pytest.mark.parametrize(
    ("faults", "causes"),
    [
        ("cut_link", [LINK]),
        ("garbled_link", [LINK]),
        (f"{FEEDS} cut_link", [LINK]),
        (f"{FEEDS} lost_replies", [LINK]),
        ("power_off", [LINK]),
        ("hung_loop", ["the control loop"]),
        (f"{FEEDS} hung_loop", ["the control loop"]),
        ("hand", ["Hand"]),
        ("terminal_27", ["terminal 27"]),
        ("terminal_37", ["alarm 68"]),
        ("alarm=13", ["alarm 13"]),
        ("ni_stall", ["source chassis"]),
        ("ni_lag", ["source chassis stalled"]),
        ("ni_overrun", ["source chassis failed"]),
        ("ni_unplugged=Dev1", ["the brake failed"]),
        ("vibration=20", ["vibration on gearbox_z"]),
        ("overcurrent=4", ["current on current_u"]),
        ("overspeed", ["overspeed"]),
        ("jam", ["not following"]),
        ("dead_sensor=gearbox_z", ["sensor fault on gearbox_z"]),
        ("unplugged_sensor=gearbox_z", ["sensor fault on gearbox_z"]),
        ("dead_sensor=current_u", ["sensor fault on current_u"]),
        ("clipping_sensor=gearbox_z", [" on gearbox_z"]),
        ("disk_error", ["Input/output error"]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_stops_the_motor_for_good(daemon, faults, causes):
    daemon.run_up()
    for fault in faults.split():
        daemon.inject(fault)
    if "hung_loop" not in faults:
        daemon.until("tripped")
    if faults == "hand":
        daemon.clear()  # in Hand the motor is the operator's; Auto must not bring our start back
    stopped_s = daemon.motor_stops()
    daemon.clear()
    cause = daemon.until("tripped")["cause"]
    expect_cause(cause, *causes)
    daemon.stays_stopped(stopped_s)
    daemon.recorded("trip", cause)
    with pytest.raises(OperationError, match="tripped"):
        daemon.client.resume()
    daemon.client.reset()
    daemon.stays_stopped(time.monotonic())
    end = wait_for(lambda: open_run(daemon.data / "runs" / daemon.run_id).end, "the run's end")
    assert (end.outcome, end.cause) == ("tripped", cause)


def test_a_link_that_comes_back_before_the_drive_has_stopped_does_not_carry_on(daemon):
    daemon.run_up()
    daemon.inject("power_off")
    daemon.clear()
    expect_cause(daemon.until("tripped")["cause"], LINK)
    daemon.stays_stopped(daemon.motor_stops())


def test_a_shaft_that_ignores_the_stop_gets_coast_and_an_alarm(daemon):
    daemon.run_up()
    daemon.inject("ignore_stop")
    daemon.client.stop()
    expect_cause(daemon.until("tripped")["cause"], "still turns")
    daemon.motor_stops()
    assert daemon.bench.control_words[-1][1] == COAST_WORD
    wait_for(lambda: "coast" in str(daemon.client.status()["alarms"]), "the alarm")


def test_a_killed_worker_a_locked_database_and_a_slow_disk_leave_the_motor_alone(daemon):
    daemon.run_up()
    began_s = time.monotonic()
    (worker,) = wait_for(lambda: daemon.pids()["worker_pids"], "a worker")
    psutil.Process(worker).kill()
    with closing(sqlite3.connect(daemon.data / "rigwatch.db", timeout=30)) as database:
        database.execute("BEGIN EXCLUSIVE")
        daemon.inject("disk_stall")
        wait_for((daemon.faults / "disk_stall.struck").exists, "a sync")
        daemon.runs_on_for(2)
        daemon.clear()
        daemon.inject("noisy_link")
        daemon.runs_on_for(4)
    assert len({word for time_s, word in daemon.bench.control_words if time_s > began_s}) == 1


def test_a_healthy_rig_passes_the_whole_matrix(daemon):
    matrix = {"speed_rpm": [480, 720, 900], "load_percent": [0, 30, 60], "shuffle_seed": 3}
    daemon.start(
        {"matrix": matrix, "record_s": 0.4},
        {
            "square": {"speed_rpm": [0, 1500], "load_percent": [0, 100], "period_s": 2},
            "record_s": 4,
        },
        POINT | {"steady": {"for_s": 0.5}, "record_s": 0.2},
    )
    run_id = wait_for(lambda: (now := daemon.client.status())["run_kind"] == "schedule" and now)
    control = daemon.until(lambda control: control["outcome"])
    assert control["outcome"] == "completed", control["cause"]
    assert daemon.bench.speed_rpm <= 5
    path = daemon.data / "runs" / run_id["run_id"]
    wait_for(lambda: open_run(path).end, "the run's end")
    assert [step.completed for step in open_run(path).steps()] == [True] * 11
