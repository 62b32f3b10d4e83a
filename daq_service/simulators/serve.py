"""Runs the simulated devices of a rig file, and injects faults on a timetable or on command."""

import heapq
import queue
import re
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path

from daq_service.errors import InputError
from daq_service.settings.document import refuse_faults
from daq_service.settings.ineffective import simulation_keys
from daq_service.settings.rig import Rig
from daq_service.settings.simulated_machine import drivetrain_of, simulation_of
from daq_service.simulators.served import ServedRig
from rigwatch_drivers.errors import DeviceSetupError
from rigwatch_drivers.fc302.settings import Fc302Settings
from rigwatch_drivers.ni.settings import NidaqmxSettings, NiLoadSettings, device_of
from rigwatch_simulators.faults import FaultValue, fault_value
from rigwatch_simulators.ni.server import ServerTls
from rigwatch_simulators.plant import Plant

_POLL_S = 0.05
_STATE_EVERY_S = 1.0
_SECONDS = r"\d+(?:\.\d+)?"
_FAULT = re.compile(rf"([\w-]+)(?:=([^@]+))?(?:@({_SECONDS})(?:-({_SECONDS}))?)?")


@dataclass(frozen=True, order=True, slots=True)
class Change:
    time_s: float
    name: str = field(compare=False)
    value: FaultValue | None = field(compare=False)
    on: bool = field(compare=False)


def parse_fault(text: str, rig: Rig, now_s: float = 0.0) -> list[Change]:
    """NAME[=VALUE][@FROM[-TO]], in seconds from `now_s`. Raises ValueError."""
    if not (match := _FAULT.fullmatch(text)):
        raise ValueError("write NAME, NAME=VALUE, or either with @FROM or @FROM-TO in seconds")
    name, value, start_s = match[1].replace("-", "_"), match[2], float(match[3] or 0)
    if isinstance(fault_value(name, value), str) and value:
        known = _device_names(rig) if name == "ni_unplugged" else list(rig.channel_kinds)
        if value not in known:
            raise ValueError(f"the rig has no {value}; name one of {', '.join(known)}")
    changes = [Change(now_s + start_s, name, value, on=True)]
    if match[4]:
        if float(match[4]) <= start_s:
            raise ValueError("it would end before it starts; write @FROM-TO")
        changes.append(Change(now_s + float(match[4]), name, None, on=False))
    return changes


def _device_names(rig: Rig) -> list[str]:
    names = [channel.input for source in _ni_sources(rig) for channel in source.channels.values()]
    names += [rig.load.output] if isinstance(rig.load, NiLoadSettings) else []
    devices = [device_of(name) for name in names]
    return list(dict.fromkeys(devices + [re.sub(r"Mod\d+$", "", name) for name in devices]))


def _ni_sources(rig: Rig) -> list[NidaqmxSettings]:
    return [source for source in rig.sources.values() if isinstance(source, NidaqmxSettings)]


def read_tls(cert: Path | None, key: Path | None, client_ca: Path | None) -> ServerTls | None:
    if not (cert or key or client_ca):
        return None
    if not (cert and key):
        raise InputError("TLS needs both --tls-cert and --tls-key")
    authority = client_ca.read_bytes() if client_ca else None
    return ServerTls(cert.read_bytes(), key.read_bytes(), authority)


class Simulation:
    def __init__(self, rig: Rig, faults: Sequence[str], report: Callable[..., None]) -> None:
        refuse_faults(rig.path, list(simulation_keys(rig)))
        self._rig = rig
        self._report = report
        self._changes: list[Change] = []
        for text in faults:
            try:
                self._changes += parse_fault(text, rig)
            except ValueError as error:
                raise InputError(f"--fault {text}: {error}") from None
        self._changes.sort()
        self._plant = Plant(simulation_of(rig), drivetrain=drivetrain_of(rig.machine))
        self._served = ServedRig(self._plant)
        self._ending = False
        self.commands: queue.SimpleQueue[str] = queue.SimpleQueue()  # lines such as "quit"

    def run(
        self, parameters: Sequence[str], factory: bool, tls: ServerTls | None, duration_s: float
    ) -> None:
        with closing(self._served):
            self._listen(tls)
            self._set_up_drive(parameters, factory)
            started_s = self._plant.now()
            self._apply_due(0.0)
            self._report(event="listening", addresses=list(self._served.places.values()))
            shown, shown_s = None, -_STATE_EVERY_S
            while not self._ending:
                now_s = self._plant.now() - started_s
                if now_s >= duration_s:
                    break
                self._apply_due(now_s)
                if now_s - shown_s >= _STATE_EVERY_S and (state := self._state()) != shown:
                    shown, shown_s = state, now_s
                    self._report(event="state", time_s=round(now_s, 2), **state)
                with suppress(queue.Empty):
                    self._execute(self.commands.get(timeout=_POLL_S).strip(), now_s)

    def _listen(self, tls: ServerTls | None) -> None:
        rig, served = self._rig, self._served
        try:
            if isinstance(rig.drive, Fc302Settings):
                served.serve_drive(rig.drive)
            load = rig.load if isinstance(rig.load, NiLoadSettings) else None
            served.serve_ni(_ni_sources(rig), load, tls)
        except DeviceSetupError as error:
            raise InputError(f"{rig.path}: {error}") from None
        if not served.places:
            raise InputError(
                f"{rig.path}: it has no nidaqmx or fc302 device to simulate; "
                "`driver: simulator` needs no server, so use `rigwatch serve` alone"
            )

    def _set_up_drive(self, parameters: Sequence[str], factory: bool) -> None:
        if not (drive := self._served.drive):
            if parameters or factory:
                raise InputError(f"{self._rig.path}: it has no fc302 drive to set parameters of")
            return
        if factory:
            drive.inverter.memory.restore_factory_settings()
        for text in parameters:
            try:
                if not (match := re.fullmatch(r"(\d+-\d\d)=(-?\d{1,10})", text)):
                    raise ValueError("write NUMBER=COUNTS, such as 8-04=0")
                drive.inverter.memory.set(match[1], int(match[2]))
            except ValueError as error:
                raise InputError(f"--parameter {text}: {error}") from None

    def _execute(self, line: str, now_s: float) -> None:
        verb, _, rest = line.partition(" ")
        try:
            if verb == "inject":
                for change in parse_fault(rest.strip(), self._rig, now_s):
                    heapq.heappush(self._changes, change)
            elif verb == "clear":
                for name in rest.replace("-", "_").split() or list(self._plant.faults):
                    self._apply(Change(now_s, name, None, on=False))
            elif verb == "state":
                self._report(event="state", time_s=round(now_s, 2), **self._state())
            elif verb == "quit":
                self._ending = True
            elif verb:
                raise ValueError("type inject FAULT, clear [FAULT], state or quit")
        except ValueError as error:
            self._report(event="error", text=f"{line}: {error}")
        self._apply_due(now_s)

    def _apply_due(self, now_s: float) -> None:
        while self._changes and self._changes[0].time_s <= now_s:
            self._apply(heapq.heappop(self._changes))

    def _apply(self, change: Change) -> None:
        if change.on:
            self._plant.inject(change.name, change.value)
        else:
            self._plant.clear(change.name)
        event = "injected" if change.on else "cleared"
        self._report(event=event, time_s=round(change.time_s, 2), fault=change.name)

    def _state(self) -> dict[str, object]:
        plant, drive = self._plant, self._served.drive
        with plant.lock:
            state = {"speed_rpm": round(plant.speed_rpm), "load_percent": round(100 * plant.load)}
            if not drive:
                return {**state}
            word, alarms = f"{drive.inverter.control_word:04X}", sorted(drive.inverter.alarms)
            return {**state, "control_word": word, "alarms": alarms}
