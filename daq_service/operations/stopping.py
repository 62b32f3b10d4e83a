"""Stops the drive and releases the brake, whatever state the daemon is in."""

import json
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from daq_service.client.connection import Client
from daq_service.client.discovery import SERVICE_FILE, NoServiceError
from daq_service.errors import InputError, OperationError
from daq_service.service.interface import Tell, ignore

# The rest is imported when it is needed, so that a stop through the service stays quick.
if TYPE_CHECKING:
    from daq_service.settings.limits import Limits
    from daq_service.settings.rig import Rig

ANSWER_S = 2.0
WITHDRAWAL_TIMEOUT_S = 2.0  # for a daemon that answers to withdraw the run word
LINK_TIMEOUT_S = 5.0
SLOWEST_STOP_S = 120.0
POLL_S = 0.1


class UnsafeError(OperationError):
    def __init__(self, cause: str) -> None:
        super().__init__(f"Standstill is NOT confirmed: {cause}\nUse the emergency stop.")


def stop(
    rig: str | None = None, data: Path | None = None, url: str | None = None, warn: Tell = ignore
) -> str:
    """Ask the service to stop the motor. If it does not answer, stop the drive directly."""
    client = None
    try:
        client = Client(url, rig=rig, data=data)
        return client.stop()
    except NoServiceError as error:
        if client and client.service:
            rig, data = client.service.rig, Path(client.service.data_dir)
        if rig is None or not Path(rig).is_file():
            raise OperationError(
                f"{error}\nNothing was stopped. To stop the drive directly, run "
                "`rigwatch safe-state RIG` on the bench PC."
            ) from None
        warn(f"{error}\nStopping the drive directly.")
    return bring_to_safe_state(Path(rig), data, warn=warn)


def bring_to_safe_state(
    rig_path: Path, data_dir: Path | None = None, *, unless_held: bool = False, warn: Tell = ignore
) -> str:
    """Returns what was done. Raises OperationError unless the rig is known to be safe."""
    from daq_service.acquisition.hardware import build_hardware
    from daq_service.control.safe_state import stop_and_release
    from daq_service.processes.locks import RigHeldError, hold_rig

    rig, limits = _outputs_of(rig_path, data_dir, warn)
    with ExitStack() as stack:
        holder, was_held = None, False
        try:
            stack.enter_context(hold_rig(rig))
        except RigHeldError as held:
            if unless_held:
                raise
            if _daemon_stops(rig, held.pid, warn):
                return "The daemon has stopped the motor: standstill is confirmed."
            holder, was_held = held.pid, True
        survivors = _kill_daemon(holder, rig.data_dir, warn)
        if was_held:
            with suppress(RigHeldError):  # a stop is safe even if another process holds it
                stack.enter_context(hold_rig(rig))
        hardware = build_hardware(rig)
        stack.callback(hardware.close)
        shaft, brake = stop_and_release(hardware.drive, hardware.load, limits)
    if survivors and not shaft:
        shaft = f"process {survivors[0]} could not be killed and may start the motor; try with sudo"
    if shaft:
        raise UnsafeError(f"{shaft}\nAlso, {brake}" if brake else shaft)
    done = "Standstill is confirmed" if rig.drive else "The rig has no drive to stop"
    if brake:
        raise OperationError(f"{done}, but {brake}\nSwitch the brake off at its controller.")
    return f"{done}, and the brake is released." if hardware.load else f"{done}."


def _outputs_of(rig_path: Path, data_dir: Path | None, warn: Tell) -> tuple["Rig", "Limits"]:
    """The drive and the brake alone, so that a mistake elsewhere cannot block a stop."""
    from daq_service.settings.limits import Limits
    from daq_service.settings.rig import Rig, load_rig
    from daq_service.settings.yaml_tree import read_tree

    try:
        whole = load_rig(rig_path, data_dir)
        rig = whole.with_keys(sources={}, monitors=[], limits=None, alarms=None, machine=None)
        return rig, whole.limits
    except InputError as error:
        fault = error
    document = read_tree(rig_path).value()
    if not isinstance(document, dict) or not document.get("drive"):
        raise fault
    kept = {key: document[key] for key in ("data_dir", "drive", "load") if key in document}
    kept |= {"data_dir": str(data_dir.absolute())} if data_dir else {}
    try:
        rig = Rig.from_document({"name": "safe-state", **kept}, rig_path.absolute())
    except ValueError:
        raise fault from None
    warn(f"{fault}\nGoing on with the drive and the load alone.")
    return rig, Limits()


def _daemon_stops(rig: "Rig", holder: int | None, warn: Tell) -> bool:
    """Ask the daemon, and watch it for as long as it answers and keeps the run word withdrawn."""
    try:
        try:
            client = Client(data=rig.data_dir, timeout_s=ANSWER_S)
        except OperationError:
            client = Client(rig=rig.path, timeout_s=ANSWER_S)
        if client.service is None or holder not in (None, client.service.pid):
            return False
        client.stop()
        asked_s = linked_s = time.monotonic()
        while (waited_s := time.monotonic() - asked_s) < SLOWEST_STOP_S:
            status = client.status()
            control = status["control"]
            if not (status["healthy"] and control):
                return False
            if control["at_rest"] and control["state"] in ("idle", "tripped"):
                return True
            if control["commanded_rpm"] and waited_s > WITHDRAWAL_TIMEOUT_S:
                return False
            if control["drive"] or not rig.drive:
                linked_s = time.monotonic()
            elif time.monotonic() - linked_s > LINK_TIMEOUT_S:
                break
            time.sleep(POLL_S)
    except (InputError, OperationError) as error:
        warn(str(error))
        return False
    # The daemon does all that a direct stop could. Killing it would only end the recording.
    seen = "sees the shaft turn" if control["drive"] else "cannot reach the drive"
    raise UnsafeError(f"the daemon has withdrawn the run word, but {seen}")


def _kill_daemon(holder: int | None, data_dir: Path, warn: Tell) -> list[int]:
    """Kill what may still write to the drive or hold its port. Returns the pids that survive."""
    import psutil

    victims: list[psutil.Process] = []
    if holder:
        with suppress(psutil.Error):
            service = psutil.Process(holder)
            victims = [service, *service.children()]
    # A frozen acquisition can outlive its service. Its pid counts only if nothing has reused it.
    note = data_dir / SERVICE_FILE
    for key in ("acquisition_pid",) if sys.platform == "linux" else ("pid", "acquisition_pid"):
        with suppress(OSError, ValueError, TypeError, KeyError, psutil.Error):
            process = psutil.Process(int(json.loads(note.read_bytes())[key]))
            words = ("daq_service.acquisition",) if key != "pid" else ("daq_service", "rigwatch")
            ours = any(word in " ".join(process.cmdline()) for word in words)
            # A start time is only as exact as the boot time, which is kept in whole seconds.
            if ours and process.create_time() < note.stat().st_mtime + 2:
                victims.append(process)
    survivors = []
    for process in dict.fromkeys(victims):
        try:
            process.kill()
            warn(f"Killed rigwatch's process {process.pid}.")
        except psutil.NoSuchProcess:
            pass
        except psutil.AccessDenied:
            survivors.append(process.pid)
    deadline_s = time.monotonic() + ANSWER_S
    for process in victims:
        with suppress(psutil.Error):
            while process.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline_s:
                time.sleep(POLL_S / 10)
    return survivors
