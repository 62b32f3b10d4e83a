"""An accelerometer that is unplugged, behind NI's own Python package."""

import time

import pytest

from daq_service.errors import OperationError
from tests.harness import wait_for
from tests.system.rigs import query

OPEN = "sensor fault on gearbox_z: the input is open"


def test_it_trips_a_slow_shaft_and_prevents_the_next_start(daemon):
    daemon.start({"speed_rpm": 100, "record_s": 3600})
    daemon.undisturbed(lambda progress: progress["phase"] == "record")
    daemon.inject("unplugged_sensor=gearbox_z")
    assert OPEN in daemon.until("tripped")["cause"]
    stopped_s = daemon.motor_stops()
    daemon.client.reset()
    with pytest.raises(OperationError, match=OPEN):
        daemon.client.set(900)
    daemon.stays_stopped(stopped_s)

    daemon.end()
    began_ns = time.time_ns()
    daemon.launch()  # now the input is open from its power-up on
    first = "SELECT DISTINCT status FROM windows WHERE first_sample = 0 AND time_ns > ?"
    statuses = wait_for(lambda: query(daemon.data, first, began_ns), "the first results")
    assert statuses == [("settling",)]
    with pytest.raises(OperationError, match=OPEN):
        daemon.client.set(900)
    daemon.stays_stopped(stopped_s)
