"""The monitors that run without a model: which channels each reads, and how it is built."""

import hashlib
from collections.abc import Sequence
from typing import Literal

from rigwatch_models.diagnostics.currents import Currents
from rigwatch_models.diagnostics.diagnosis import Diagnosis
from rigwatch_models.diagnostics.indicators import Indicators
from rigwatch_models.diagnostics.machine import Machine
from rigwatch_models.monitor import Monitor, Sensor

Kind = Literal["indicators", "currents", "diagnostics"]
Inputs = tuple[int, ...]

REVISION = 1  # raise it when a monitor's results change, so that their rows get a new key


def plan_builtins(
    sensors: Sequence[Sensor], machine: Machine | None
) -> list[tuple[Kind, Inputs, Inputs]]:
    """(kind, the sensors it reads, those its rows are named after) for one source.

    Current sensors are taken three at a time, in order, as the phases of a motor.
    """

    def of_kind(kind: str) -> Inputs:
        return tuple(index for index, sensor in enumerate(sensors) if sensor.kind == kind)

    currents = of_kind("current")
    motors = [currents[first : first + 3] for first in range(0, len(currents) - 2, 3)]
    plan: list[tuple[Kind, Inputs, Inputs]] = [
        ("indicators", (index,), (index,)) for index in range(len(sensors))
    ]
    plan += [("currents", phases, phases) for phases in motors]
    tachometer = of_kind("tachometer")[:1]
    if machine and (machine.gears or machine.bearings):
        plan += [("diagnostics", (i, *tachometer), (i,)) for i in of_kind("accelerometer")]
    if machine and machine.motor_poles:
        plan += [("diagnostics", (*phases, *tachometer), phases) for phases in motors]
    return plan


def builtin_monitor(
    kind: Kind,
    sample_rate_hz: float,
    sensors: Sequence[Sensor],
    machine: Machine | None,
    lowest_rpm: float | None = None,
) -> Monitor:
    """`sensors` are the inputs that the plan gave. `lowest_rpm` sets the diagnostics' window."""
    machine = machine or Machine()
    if kind == "indicators":
        return Indicators(sample_rate_hz, sensors[0], machine)
    if kind == "currents":
        return Currents(sample_rate_hz, sensors[0])
    return Diagnosis(sample_rate_hz, sensors, machine, lowest_rpm)


def builtin_id(kind: Kind, machine: Machine | None) -> str:
    """name@hash, over what of the machine that kind's results depend on."""
    used = {"indicators": {"speed_rpm", "zone_limits_mm_s"}, "currents": set()}.get(kind)
    content = f"{REVISION} {kind} {(machine or Machine()).model_dump_json(include=used)}"
    return f"{kind}@{hashlib.sha256(content.encode()).hexdigest()[:12]}"
