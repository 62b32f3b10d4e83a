"""The last write of the safe voltage, with the real driver on a link that fails."""

import threading

import pytest

from daq_service.control.brake import Brake
from daq_service.simulators.bench import Bench
from rigwatch_drivers.ni.load import NiLoad
from tests.harness import wait_for


@pytest.fixture
def bench():
    with Bench() as bench:
        yield bench


def cut_off_under_load(bench):
    brake = Brake(NiLoad(bench.load_settings))
    brake.start()
    wait_for(lambda: brake.want(30) or bench.brake_volts > 0, "the load")
    bench.inject("ni_unplugged")
    brake.want(None)
    wait_for(lambda: "failed" in (brake.fault(0) or ""), "the failure")
    return brake


def test_the_brake_is_released_if_its_link_returns_while_rigwatch_ends(bench):
    brake = cut_off_under_load(bench)
    threading.Timer(0.3, bench.clear, ["ni_unplugged"]).start()
    assert brake.close(30) is None
    assert bench.brake_volts == 0


def test_a_brake_that_stays_on_is_reported(bench):
    assert "the brake was not released" in cut_off_under_load(bench).close(0.1)
    assert bench.brake_volts > 0
