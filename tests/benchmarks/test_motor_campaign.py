"""A few trials of the campaign with the motor turning, and proof that its audit can fail."""

import signal
import sys
import time
from contextlib import closing

import pytest

from tests.harness import wait_for
from tests.system.safety.daemon import RUN_WORD, STOP_WORD, quick_bench

if sys.platform != "linux":
    pytest.skip("the campaign needs Linux", allow_module_level=True)

from benchmarks.motor_faults import trial
from benchmarks.motor_faults.plan import Plan, plan_of
from benchmarks.motor_faults.witness import Witness


@pytest.fixture(scope="module")
def station():
    with closing(trial.Station()) as station:
        yield station


@pytest.mark.parametrize(
    ("actions", "stop"),
    [
        (("Ctrl-S", "ack", "token deleted", "stale command"), "HTTP without the token"),
        (("database locked", "pause and resume", "YAML slip"), "Ctrl-C"),
    ],
)
def test_a_stop_gets_through(station, actions, stop):
    outcome = station.attempt(Plan(1, False, True, actions, stop))
    assert outcome.failure is None, outcome.failure


def test_a_trial_fails_if_the_stop_does_nothing_or_a_speed_was_not_asked_for(station, monkeypatch):
    monkeypatch.setitem(trial.ACTIONS, "unseen", lambda scene: speed_up_unseen(scene.daemon))
    outcome = station.attempt(Plan(1, True, False, ("unseen",), "HTTP with the token"))
    assert "the shaft sped up" in outcome.failure
    monkeypatch.setitem(trial.STOPS, "nothing", lambda _: None)
    monkeypatch.setattr(trial, "STOP_S", 0.5)
    assert "standstill" in station.attempt(Plan(1, True, False, (), "nothing")).failure


def speed_up_unseen(daemon):
    daemon.client.set(1000)
    wait_for(lambda: daemon.bench.speed_rpm > 900)


def test_a_trial_fails_if_the_service_hangs_after_the_stop(station, monkeypatch):
    def stop_and_hang(scene):
        scene.daemon.client.stop()
        scene.daemon.process.send_signal(signal.SIGSTOP)

    monkeypatch.setitem(trial.STOPS, "SIGTERM", stop_and_hang)
    monkeypatch.setattr(trial, "END_S", 0.5)
    assert "TimeoutExpired" in station.attempt(Plan(1, True, False, (), "SIGTERM")).failure


def test_the_witness_notices_a_restart_after_a_stop_word():
    with quick_bench() as bench, closing(Witness(bench)) as witness:
        witness.asked(720, time.monotonic())
        now_s, words = time.monotonic(), bench.drive.inverter.control_words
        words.extend([(now_s + 1, RUN_WORD), (now_s + 2, STOP_WORD)])
        witness.audit()
        words.append((now_s + 3, RUN_WORD))
        with pytest.raises(AssertionError, match="run word that nobody asked for"):
            witness.audit()


def test_the_seeds_of_the_campaign_repeat_and_cover_every_action_and_stop():
    plans = [plan_of(seed) for seed in range(300)]
    assert plans == [plan_of(seed) for seed in range(300)]
    assert {name for plan in plans for name in plan.actions} == set(trial.ACTIONS)
    assert {plan.stop for plan in plans} == set(trial.STOPS)
