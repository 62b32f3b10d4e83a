"""`rigwatch stop`: finds the rig that moves, and stops it through its service or directly.

The direct stop is imported only when it is needed, so that a stop through the service stays quick.
"""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from daq_service.client.connection import STOP_TIMEOUT_S, Client
from daq_service.client.discovery import Announcement, NoServiceError, announced_services
from daq_service.errors import InputError, OperationError
from daq_service.service.interface import Tell, ignore

MOVING = ("starting", "running", "manual")


def stop(
    rig: str | None = None, data: Path | None = None, url: str | None = None, warn: Tell = ignore
) -> str:
    """Ask the service to stop the motor. If it does not answer, stop the drive directly."""
    if not (url or (rig is None and data is None and os.environ.get("RIGWATCH_URL"))):
        services = [each for each in announced_services(data) if each.matches(rig, data)]
        if len(services) > 1:
            return _Several(services, warn).stop()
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
    """Every rig that moves is paused at once. A test is ended only if it alone can be meant."""

    def __init__(self, services: list[Announcement], warn: Tell) -> None:
        self._services = services
        self._warn = warn
        self._running: list[Announcement] = []
        self._paused: list[Announcement] = []
        self._silent: list[Announcement] = []

    def stop(self) -> str:
        text = self._for_each(self._services, self._pause)
        dead = [each for each in self._services if each not in self._running]
        meant = self._paused or (self._running if len(self._running) == 1 else [])
        if len(meant) == 1 and not self._silent:
            text = self._for_each(meant, self._end)
        elif self._paused:
            several = "Several rigs were moving, so all are paused. " * (len(self._paused) > 1)
            text += f"\n{several}Use `resume` or `stop` with --rig, --data or --url."
        elif self._running and not self._silent:
            text += "\nNo rig was moving. To end a paused test, add --rig, --data or --url."
        if dead and not (self._paused or self._silent):
            # A service that was killed may have left its brake on.
            text = f"{text}\n{self._for_each(dead, self._clear_up)}"
        return text.strip()

    def _for_each(self, services: list[Announcement], job: Callable[[Announcement], str]) -> str:
        def named(service: Announcement) -> str:
            name = f"{service.name} ({service.url})"
            try:
                return (text := job(service)) and f"{name}: {text}"
            except (InputError, OperationError) as error:
                raise OperationError(f"{name}: {error}") from None

        return all_at_once([partial(named, service) for service in services])

    def _pause(self, service: Announcement) -> str:
        if not service.is_running():
            return ""
        self._running.append(service)
        try:
            client = Client(service.url, data=service.data_dir, timeout_s=STOP_TIMEOUT_S)
            state = _state_of(client)
            if state and state not in MOVING:
                return f"Left as it is ({state})."
            reply = client.stop(keep_place=True)
        except OperationError as error:
            self._silent.append(service)
            return _stop_directly(service, error, self._warn)
        self._paused.append(service)
        return reply

    def _end(self, service: Announcement) -> str:
        return stop(data=Path(service.data_dir), url=service.url, warn=self._warn)

    def _clear_up(self, service: Announcement) -> str:
        from daq_service.processes.locks import RigHeldError

        try:
            cause = f"The service of {service.name} has died."
            return _stop_directly(service, cause, self._warn, unless_held=True)
        except RigHeldError:
            return "Another service has taken over this rig."


def _state_of(client: Client) -> str | None:
    """None if the service answers but cannot say, or will not say without the token."""
    try:
        control = client.status()["control"]
    except NoServiceError:
        raise
    except OperationError:
        return None
    return str(control["state"]) if control else None
