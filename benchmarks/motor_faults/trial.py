"""One trial: run the motor up, do what the plan says, stop it and audit."""

import re
import signal
import tempfile
import time
import traceback
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import cache
from multiprocessing.util import Finalize
from pathlib import Path
from random import Random

from benchmarks.motor_faults.actions import COMMANDS, EDITS, FAULTS
from benchmarks.motor_faults.plan import SILENCING, Plan, plan_of
from benchmarks.motor_faults.scene import Scene
from benchmarks.motor_faults.stops import HANG_UP, SIGNALS, STOPS
from benchmarks.motor_faults.witness import Witness
from tests.harness import wait_for
from tests.stall_probe import MOST_EXCUSES, StallProbe
from tests.system.rigs import assert_gone
from tests.system.safety.daemon import POINT, quick_bench
from tests.system.safety.terminal_daemon import TerminalDaemon

ACTIONS = FAULTS | COMMANDS | EDITS
# The motor's current passes this limit, so each run-up raises an alarm within about two seconds.
RULE = {"quantity": "rms", "warning": 1, "on_delay_s": 0, "off_delay_s": 0}
ALARMS = {"rules": {"running": RULE}}
STOP_S = 15.0  # enough to replace a frozen acquisition, or to coast a shaft that ignores the stop
END_S = 30.0
LOG_LINES = 15


@dataclass(frozen=True)
class Outcome:
    plan: Plan
    failure: str | None = None
    turning: bool = False  # the shaft still turned when the stop was sent
    excused: tuple[str, ...] = ()


class Station:
    """A bench and its service, kept from one trial to the next unless a trial fails."""

    def __init__(self) -> None:
        self._probe = StallProbe()
        self._stack = ExitStack()
        self._daemon: TerminalDaemon | None = None

    def close(self) -> None:
        self._stack.close()
        self._probe.close()

    def run(self, plan: Plan) -> Outcome:
        excused: list[str] = []
        while True:
            began_s = time.monotonic()
            outcome = self.attempt(plan)
            stall_s = self._probe.stall_since(began_s) if outcome.failure else 0
            if not stall_s or len(excused) == MOST_EXCUSES:
                return replace(outcome, excused=tuple(excused))
            excused.append(f"stall of {stall_s:.1f} s; {outcome.failure.splitlines()[0]}")

    def attempt(self, plan: Plan) -> Outcome:
        try:
            return Outcome(plan, turning=run_trial(self._daemon or self._set_up(), plan))
        except Exception as error:
            place = "".join(traceback.format_tb(error.__traceback__, limit=4)[2:])
            screen = self._daemon.log() if self._daemon else ""
            lines = re.findall(r"(?:\d\d:\d\d:\d\d |error: |\w+Error).*\n", screen)[-LOG_LINES:]
            self._stack.close()
            self._daemon = None
            return Outcome(plan, f"{type(error).__name__}: {error}\n{place}{''.join(lines)}")

    def _set_up(self) -> TerminalDaemon:
        folder = Path(self._stack.enter_context(tempfile.TemporaryDirectory(prefix="motor-")))
        daemon = TerminalDaemon(folder, self._stack.enter_context(quick_bench()), alarms=ALARMS)
        self._daemon = self._stack.enter_context(closing(daemon))
        daemon.restore()
        return daemon


@cache
def own_station() -> Station:
    """Each job is a process, so that one bench's work does not delay another's answers."""
    station = Station()
    Finalize(station, station.close, exitpriority=0)
    return station


def run_seed(seed: int) -> Outcome:
    return own_station().run(plan_of(seed))


def run_trial(daemon: TerminalDaemon, plan: Plan) -> bool:
    """Takes an idle service and leaves one. Returns whether the shaft turned at the stop."""
    bench, logged = daemon.bench, len(daemon.log())
    with closing(Witness(bench)) as witness:
        scene = Scene(daemon, witness, Random(plan.seed))
        with scene.undo:
            scene.undo.callback(daemon.clear)
            _run_up(scene, plan)
            stamp = scene.stamp()
            for name in plan.actions:
                ACTIONS[name](scene)
                time.sleep(scene.random.uniform(0, 0.3))
            turning, sent_s = bench.speed_rpm > 0, time.monotonic()
            STOPS[plan.stop](scene)
            wait_for(lambda: bench.speed_rpm == 0, "standstill", STOP_S)
            witness.asked(0, sent_s)
            wait_for(lambda: bench.brake_volts == 0, "the brake's release", STOP_S)
        if _goes_on(scene, plan):
            scene.send_late(stamp)
            _check_answers(scene)
            if "data folder renamed" in plan.actions:
                daemon.process.terminate()
                _check_end(scene)
        assert "Traceback" not in daemon.log()[logged:], "a process showed a traceback"
        daemon.restore()
        daemon.client.reload()
        daemon.stays_stopped(time.monotonic(), words=3)
        witness.audit()
    return turning


def _run_up(scene: Scene, plan: Plan) -> None:
    daemon, sent_s = scene.daemon, time.monotonic()
    if plan.manual:
        daemon.await_sound_samples()
        daemon.client.set(POINT["speed_rpm"], POINT["load_percent"])
    else:
        daemon.start(POINT)
    scene.witness.asked(POINT["speed_rpm"], sent_s)
    wait_for(lambda: daemon.bench.speed_rpm > 600 and daemon.bench.brake_volts > 0, "the run-up")

    def alarmed() -> bool:
        time.sleep(0.1)  # each look costs the service a request
        alarms = daemon.client.status()["alarms"]
        return any(a["raised"]["rule"] == "running" and not a["cleared"] for a in alarms)

    if plan.after_alarm:
        wait_for(alarmed, "the alarm")


def _goes_on(scene: Scene, plan: Plan) -> bool:
    """Whether the service should still run. One that was told to end must do so in order."""
    if plan.stop in (*SIGNALS, HANG_UP):
        _check_end(scene)
        return False
    if (code := scene.daemon.process.poll()) is None:
        return True
    killed = code == -signal.SIGKILL and SILENCING & set(plan.actions)
    assert killed, f"the service ended with {code}"
    assert_gone([scene.acquisition])
    return False


def _check_answers(scene: Scene) -> None:
    """These need the web server, the service's own loop, the alarms and the control loop."""
    wait_for(scene.daemon.control, "the service to answer", END_S)
    for path in ("/api/acknowledge", "/api/stop"):
        answer = scene.request("POST", path, END_S, headers=scene.authorised, json={})
        assert answer.status_code in (200, 409), f"{path} got {answer.status_code}: {answer.text}"


def _check_end(scene: Scene) -> None:
    """Exit code 1 is an orderly end too, which tells of a fault."""
    code = scene.daemon.process.wait(END_S)
    assert code in (0, 1), f"the service ended with {code}"
    assert_gone(scene.daemon.family)
