"""Starts the system, runs a schedule on it, and ends it in the right order."""

import logging
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from types import FrameType

from daq_service.client.stop_marks import LaterStops
from daq_service.control.messages import ControlStatus, Order, Reply, Start
from daq_service.errors import InputError, OperationError
from daq_service.pipeline.pipeline import Pipeline
from daq_service.processes.locks import hold_rig
from daq_service.processes.systemd import notify_systemd
from daq_service.scoring.planning import Planner
from daq_service.service.interface import UNATTENDED, ProgressBar, UserInterface
from daq_service.service.service import AcquisitionMode, Service
from daq_service.settings.rig import Rig
from daq_service.store.database import Store

log = logging.getLogger(__name__)

POLL_S = 0.02
REFRESH_S = 0.25
READY_TIMEOUT_S = 60.0
STUCK_S = 60.0  # with no row written for this long, the rest is left for the next start
REPORT_EVERY_S = 10.0
DATABASE_TIMEOUT_S = 20.0  # enough for a server to restart
INTERRUPTED_DRAIN_S = 5.0
YES = ("y", "yes")
QUIT = ("q", "quit", "exit", "abort", "cancel")
PROMPT_CHOICES = "Press Enter to start the motor again, or type stop (ends the test) or q (quits). "


class Signals:
    """The first signal asks for an orderly end. No signal interrupts the motor's stop."""

    def __init__(self, *, catch: bool) -> None:
        self.cause: str | None = None
        self.count = 0
        for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK") if catch else ():
            number = getattr(signal, name, None)
            # Under nohup a hang-up is meant to be ignored.
            if number and (name != "SIGHUP" or signal.getsignal(number) != signal.SIG_IGN):
                signal.signal(number, self._caught)

    def _caught(self, number: int, _: FrameType | None) -> None:
        self.count += 1
        name = "Ctrl-C" if number == signal.SIGINT else signal.Signals(number).name
        self.cause = self.cause or name


class RunningSystem:
    def __init__(self, service: Service, signals: Signals, interface: UserInterface) -> None:
        self.service = service
        self.signals = signals
        self._interface = interface

    def stop_by_keyboard(self) -> None:
        """Any thread may call it. A schedule that has not started yet then never starts."""
        self._interface.tell(self.service.command(Order("stop")).text)

    def until(self, done: Callable[[], object], *, show: bool = False) -> bool:
        """Wait for `done`. Returns False if a signal or a failure came first."""
        view = self._interface.show if show else None
        with view(self.service) if view else nullcontext() as refresh:
            refreshed = 0.0
            while not done():
                self.service.liveness.prove("signal handling")
                if self.signals.cause or self.service.failure:
                    return False
                if refresh and time.monotonic() - refreshed > REFRESH_S:
                    refreshed = time.monotonic()
                    refresh()
                time.sleep(POLL_S)
        return True

    def _ask(self, question: str, outdated: Callable[[], object] = lambda: False) -> str | None:
        """The user's answer, or None if the wait ended without one."""
        if self._interface.ask is None:
            return None
        answer = self._interface.ask(question)
        self.until(lambda: answer.done() or outdated())
        return None if answer.cancel() else answer.result()

    def control(self) -> ControlStatus | None:
        report = self.service.last_report
        return report.control if report else None

    def run_schedule(
        self, start: Start | Order, stops: LaterStops, *, confirmed: bool, reset: bool
    ) -> None:
        """Returns when the schedule is over, however it ended. One of `stops` prevents it."""
        service = self.service
        deadline = time.monotonic() + READY_TIMEOUT_S
        if not self.until(lambda: self._startable() or time.monotonic() > deadline):
            return
        if not service.ready:
            faults = [f"{s.name}: {s.fault}" for s in service.status().sources if s.fault]
            raise OperationError(
                "; ".join(faults) or "the rig did not get ready; see the log above"
            )
        self._fail_if_stopped(stops)
        control = self.control()
        seen = control.situation if control else None
        if control and control.resumes and isinstance(start, Start):
            self._interface.tell(
                f"A new start discards the place in {control.resumes}. "
                "To go on with it instead, use `rigwatch run --resume`."
            )
        if control and service.rig.drive and not (confirmed or control.simulated):
            answer = self._ask(f"Start the motor of {service.rig.name}? Stand clear. [y/N] ")
            if (answer or "").strip().lower() not in YES:
                raise OperationError("the start was not confirmed; answer y, or pass --yes")
            self._fail_if_stopped(stops)
        tripped = control and control.state == "tripped"
        if control and tripped and not reset:
            raise OperationError(
                f"the rig is tripped: {control.cause}. Check it, then run again with --reset"
            )
        if reset and control and (tripped or (control.drive and control.drive.tripped)):
            seen = self._command_or_fail(Order("reset", seen=seen)).situation
        if not self.signals.cause:
            self._fail_if_stopped(stops)
            self._command_or_fail(replace(start, seen=seen))
            self._fail_if_stopped(stops)  # one may have come between the look and the start
        while self.until(lambda: self._over() or self._prompting(), show=True) and not self._over():
            self._answer_prompt()

    def _fail_if_stopped(self, stops: LaterStops) -> None:
        if self.service.got_stop(stops):
            raise OperationError(
                "a stop was given after this command was launched, so the test does not start; "
                "repeat the command if you still want it"
            )

    def _startable(self) -> bool:
        """Waits for the drive too, because only its answer shows whether it is simulated."""
        control = self.control()
        return bool(
            self.service.ready and control and (control.drive or not self.service.rig.drive)
        )

    def _command_or_fail(self, command: Start | Order) -> Reply:
        reply = self.service.command(command)
        if not reply.accepted:
            raise OperationError(reply.text)
        return reply

    def _state(self) -> str | None:
        control = self.control()
        return control.state if control else None

    def _over(self) -> bool:
        return self._state() in ("idle", "tripped") or not self.service.acquiring

    def _prompting(self) -> bool:
        return self._state() == "prompt" and self._interface.answers_prompts

    def _answer_prompt(self) -> None:
        """Asks once. If the prompt is still there afterwards, the caller asks again."""
        shown = self.control()
        if shown is None or shown.state != "prompt":
            return

        def outdated() -> bool:
            control = self.control()
            return self._over() or (control is not None and control.situation != shown.situation)

        line = self._ask(f"{shown.cause}\n{PROMPT_CHOICES}", outdated)
        if line is None:
            self.until(outdated)
            return
        word = line.strip().lower()
        if line == "" or word in YES:
            log.info("%s", self.service.command(Order("resume", seen=shown.situation)).text)
        elif word == "stop":
            self.stop_by_keyboard()
        elif word in QUIT:
            self.service.stop_acquiring("the operator quit at a prompt")
            self.until(self._over)
        else:
            self._interface.tell("The motor stays at rest.")


def drain(pipeline: Pipeline, signals: Signals, progress: ProgressBar) -> bool:
    """Wait until all that was recorded is scored. After a signal, wait only a little."""
    seen, moved = signals.count, time.monotonic()
    deadline = moved + INTERRUPTED_DRAIN_S if signals.cause else float("inf")
    position: object = None
    total = left = pipeline.status().unfinished_runs
    reported = moved
    with progress("Scoring what is left", total if total > 1 else None) as advance:
        while (status := pipeline.status()).unfinished_runs:
            now = time.monotonic()
            latest = status.rows_written, status.unfinished_runs
            if latest != position:
                position, moved = latest, now
                advance(left - status.unfinished_runs)
                left = status.unfinished_runs
            if now - reported > REPORT_EVERY_S:
                reported = now
                log.info("runs left to score: %d; rows written: %d", left, status.rows_written)
            timeout_s = DATABASE_TIMEOUT_S if status.database_fault else STUCK_S
            if signals.count > seen or now > min(deadline, moved + timeout_s):
                log.warning("not all is scored yet; the next start or `rigwatch catch-up` does it")
                return False
            time.sleep(POLL_S)
    return True


@contextmanager
def open_pipeline(rig: Rig, planner: Planner, *, live: bool) -> Iterator[tuple[Store, Pipeline]]:
    """Holds the rig and its data folder for as long as it is open."""
    with ExitStack() as stack:
        try:
            rig.runs_dir.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                f"{rig.data_dir}: {error.strerror}; choose a folder that can be written to "
                "with --data or data_dir"
            ) from None
        stack.enter_context(hold_rig(rig))
        store = Store(rig.database_url, may_be_down=live)
        stack.callback(store.close)
        pipeline = Pipeline(rig, store, planner, live=live)
        stack.callback(pipeline.close)
        yield store, pipeline


@contextmanager
def running_system(
    rig: Rig, planner: Planner, mode: AcquisitionMode, interface: UserInterface = UNATTENDED
) -> Iterator[RunningSystem]:
    """On leaving, it stops the motor, then scores the backlog, then ends every process."""
    signals = Signals(catch=interface.catch_signals)
    live = not mode.playbacks
    with open_pipeline(rig, planner, live=live) as (store, pipeline), ExitStack() as stack:
        service = Service(rig, store, pipeline, mode)
        stack.enter_context(service.liveness.exiting_if_hung(lambda: signals.cause))
        stack.callback(service.close)
        system = RunningSystem(service, signals, interface)
        try:
            if live:
                stack.enter_context(interface.serve_web(service))
            # A signal takes effect in `until`, so the caller must do its waiting there.
            watched = service.liveness.requiring("signal handling")
            keyboard = interface.listen(system.stop_by_keyboard) if live else nullcontext()
            with watched if interface.catch_signals else nullcontext(), keyboard:
                yield system
        finally:
            notify_systemd("STOPPING=1")
            service.stop_acquiring(signals.cause or "the service ended")
            while service.acquiring:
                time.sleep(POLL_S)
            drained = drain(pipeline, signals, interface.progress)
    if service.failure:
        raise service.failure
    if not drained and not signals.cause:
        control = system.control()
        tripped = f"tripped: {control.cause}; " if control and control.state == "tripped" else ""
        status = pipeline.status()
        cause = status.database_fault or status.folder_fault or "scoring is stuck"
        raise OperationError(f"{tripped}not all results are stored: {cause}")
