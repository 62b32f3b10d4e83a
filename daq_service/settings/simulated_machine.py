"""The rig file's `machine` section as the machine that the simulators turn."""

from dataclasses import replace

from daq_service.settings.rig import Rig
from rigwatch_models.diagnostics.machine import Machine
from rigwatch_simulators.drivetrain import STANDARD, Drivetrain, Mesh, RollingBearing
from rigwatch_simulators.settings import SimulationSettings


def simulation_of(rig: Rig) -> SimulationSettings:
    """A shaft with no drive turns at the machine's stated speed, unless the simulation has one."""
    speed_rpm = rig.machine and rig.machine.speed_rpm
    if not speed_rpm or "speed_rpm" in rig.simulation.model_fields_set:
        return rig.simulation
    return rig.simulation.model_copy(update={"speed_rpm": speed_rpm})


def drivetrain_of(machine: Machine | None) -> Drivetrain:
    """Where it names no motor, no gear or no bearing, the simulator's standard one stays."""
    if machine is None:
        return STANDARD
    ratios = machine.shaft_ratios()
    meshes = _meshes(machine) or STANDARD.meshes
    geared = (ratio for mesh in meshes for ratio in (mesh.driver_ratio, mesh.driven_ratio))
    train = replace(
        STANDARD,
        pole_pairs=(machine.motor_poles or 0) // 2 or STANDARD.pole_pairs,
        shaft_ratios=tuple(r for r in dict.fromkeys([*ratios.values(), *geared]) if r != 1),
        meshes=meshes,
    )
    if gear := next(iter(machine.gears.values()), None):
        train = replace(train, damaged_gear_ratio=ratios[gear.shaft], damaged_gear_teeth=gear.teeth)
    if bearing := next(iter(machine.bearings.values()), None):
        rolling = RollingBearing.from_orders(ratios[bearing.shaft], *bearing.orders)
        train = replace(train, bearing=rolling)
    return train


def _meshes(machine: Machine) -> tuple[Mesh, ...]:
    """One for each driven gear, and one for each gear whose partner is not listed."""
    ratios, gears = machine.shaft_ratios(), machine.gears
    drivers = {gear.driven_by for gear in gears.values()}
    pairs = [
        (gears[gear.driven_by or name], gear)
        for name, gear in gears.items()
        if gear.driven_by or name not in drivers
    ]
    return tuple(
        Mesh(driver.teeth * ratios[driver.shaft], ratios[driver.shaft], ratios[driven.shaft])
        for driver, driven in pairs
    )
