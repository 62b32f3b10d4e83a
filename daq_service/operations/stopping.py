"""`rigwatch stop`: finds the rig that moves, and stops it through its service or directly.

The direct stop is imported only when it is needed, so that a stop through the service stays quick.
"""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from daq_service.client.connection import STOP_TIMEOUT_S, Client
from daq_service.client.discovery import (
    Announcement,
    NoServiceError,
    announced_services,
    launched_services,
)
from daq_service.client.stop_marks import mark_stop
from daq_service.errors import InputError, OperationError
from daq_service.service.interface import Tell, ignore

MOVING = ("starting", "running", "manual")


def stop(
    rig: str | None = None, data: Path | None = None, url: str | None = None, warn: Tell = ignore
) -> str:
    """Ask the service to stop the motor. If it does not answer, stop the drive directly."""
    if not url and rig is None and data is None:
        url = os.environ.get("RIGWATCH_URL") or None
    marked = stop_launches(rig, data, url, warn)
    if not url:
        services = [each for each in announced_services(data) if each.matches(rig, data)]
        launches = launched_services()
        unannounced = [
            launch
            for launch, unsafe in launches.items()
            if unsafe and launch.matches(rig, data) and not _is_among(launch, services)
        ]
        # A rig file that is named gets its direct stop below.
        if len(services + unannounced) > 1 or (unannounced and not (rig and Path(rig).is_file())):
            safe = [launch for launch, unsafe in launches.items() if not unsafe]
            return _Several(services + unannounced, safe, warn).stop()
    client = None
    try:
        client = Client(url, rig=rig, data=data)
        return client.stop()
    except OperationError as error:
        if client and client.service:
            return _stop_directly(client.service, error, warn)
        nothing = (
            f"{error}\nNothing was stopped. To stop the drive directly, run "
            "`rigwatch safe-state RIG` on the bench PC."
        )
        if marked and not url:
            nothing += "\nA `run` that is still launching will not start its motor."
        if rig is None:
            raise OperationError(nothing) from None
        if Path(rig).is_file():
            warn(f"{error}\nStopping the drive directly.")
    from daq_service.operations.safe_state import bring_to_safe_state

    try:
        return bring_to_safe_state(Path(rig), data, warn=warn)
    except InputError:
        if Path(rig).is_file():
            raise
        raise OperationError(nothing) from None


def stop_launches(rig: str | Path | None, data: Path | None, url: str | None, warn: Tell) -> bool:
    """Keep a `run` that is still launching from starting. Returns whether that worked."""
    try:
        mark_stop(rig, data, url)
    except OSError as error:
        warn(f"{error}; a `run` that is still launching may yet start its motor")
        return False
    return True


def _is_among(service: Announcement, others: list[Announcement]) -> bool:
    return any(other.matches(service.rig, service.data_dir) for other in others)


def all_at_once(jobs: Sequence[Callable[[], str]]) -> str:
    """Runs every job, even if one fails or is slow. Returns, or raises, what each of them says."""
    if len(jobs) == 1:
        return jobs[0]()
    with ThreadPoolExecutor(len(jobs)) as threads:
        futures = [threads.submit(job) for job in jobs]
    text = "\n".join(filter(None, (str(each.exception() or each.result()) for each in futures)))
    if any(each.exception() for each in futures):
        raise OperationError(text)
    return text


def _stop_directly(
    service: Announcement, cause: object, warn: Tell, *, unless_held: bool = False
) -> str:
    warn(f"{cause}\nStopping the drive directly.")
    from daq_service.operations.safe_state import bring_to_safe_state

    places = Path(service.rig), Path(service.data_dir)
    return bring_to_safe_state(*places, unless_held=unless_held, as_launched=True, warn=warn)


class _Several:
    """Every rig that moves is paused at once. A test is ended only if it alone can be meant.

    A service that has died counts as moving, unless it is among those known to be `safe`.
    """

    def __init__(self, services: list[Announcement], safe: list[Announcement], warn: Tell) -> None:
        self._services = services
        self._safe = safe
        self._warn = warn
        self._running: list[Announcement] = []
        self._paused: list[Announcement] = []
        self._silent: list[Announcement] = []

    def stop(self) -> str:
        text = self._for_each(self._services, self._pause)
        meant = self._paused or (self._running if len(self._running) == 1 else [])
        if len(meant) == 1 and not self._silent:
            text = self._for_each(meant, self._end)
        elif self._paused:
            several = "Several rigs were moving, so all are paused. " * (len(self._paused) > 1)
            text += f"\n{several}Use `resume` or `stop` with --rig, --data or --url."
        elif self._running and not self._silent:
            text += "\nNo rig was moving. To end a paused test, add --rig, --data or --url."
        return text.strip()

    def _for_each(self, services: list[Announcement], job: Callable[[Announcement], str]) -> str:
        def named(service: Announcement) -> str:
            name = f"{service.name} ({service.url or service.rig})"
            try:
                return (text := job(service)) and f"{name}: {text}"
            except (InputError, OperationError) as error:
                raise OperationError(f"{name}: {error}") from None

        return all_at_once([partial(named, service) for service in services])

    def _pause(self, service: Announcement) -> str:
        if not service.is_running():
            return self._clear_up(service)
        self._running.append(service)
        try:
            client = Client(service.url, data=service.data_dir, timeout_s=STOP_TIMEOUT_S)
            state = _state_of(client)
            # Also at rest, so that no script goes on to its next point.
            reply = client.stop(keep_place=True)
            if state and state not in MOVING:
                return f"Left as it is ({state})."
        except OperationError as error:
            self._silent.append(service)
            return _stop_directly(service, error, self._warn)
        self._paused.append(service)
        return reply

    def _end(self, service: Announcement) -> str:
        return stop(data=Path(service.data_dir), url=service.url, warn=self._warn)

    def _clear_up(self, service: Announcement) -> str:
        if _is_among(service, self._safe):
            return "Its service has died, and left no output on."
        from daq_service.processes.locks import RigHeldError

        try:
            cause = f"The service of {service.name} has died."
            text = _stop_directly(service, cause, self._warn, unless_held=True)
        except RigHeldError as held:
            if any(
                each.pid == held.pid or _is_among(service, [each])
                for each in self._services
                if each.is_running()
            ):
                return "Another service has taken over this rig."
            raise OperationError(
                f"not stopped, because a process with no service to ask holds it; "
                f"run `rigwatch safe-state {service.rig}`"
            ) from None
        self._silent.append(service)
        return text


def _state_of(client: Client) -> str | None:
    """None if the service answers but cannot say, or will not say without the token."""
    try:
        control = client.status()["control"]
    except NoServiceError:
        raise
    except OperationError:
        return None
    return str(control["state"]) if control else None
