"""Builds and probes the devices that a rig file names."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass

from daq_service.processes.locks import RigHeldError, hold_rig
from daq_service.settings.rig import Rig
from daq_service.settings.simulated_machine import drivetrain_of, simulation_of
from rigwatch_drivers.devices import BuildContext, Checkup, NamedDevices
from rigwatch_drivers.protocols import Drive, Load, Source
from rigwatch_simulators.rig import SimulatedRig


@dataclass(frozen=True, slots=True)
class Hardware:
    """None of it is open yet. Whoever opens a device closes it."""

    sources: dict[str, Source]
    drive: Drive | None
    load: Load | None
    close: Callable[[], None]  # ends the simulators


def build_hardware(rig: Rig, at_rest: Callable[[], bool] = lambda: False) -> Hardware:
    simulator = SimulatedRig(simulation_of(rig), drivetrain=drivetrain_of(rig.machine))
    context = BuildContext(at_rest, simulator)
    drive = rig.drive.build(context) if rig.drive else None
    load = rig.load.build(context) if rig.load else None
    sources = {name: source.build(name, context) for name, source in rig.sources.items()}
    return Hardware(sources, drive, load, simulator.close)


def probe_hardware(rig: Rig) -> Checkup:
    """What is connected, and what is wrong with it. No device is changed."""
    found = Checkup()
    devices: NamedDevices = list(rig.sources.items())
    if rig.load and rig.load.is_real:
        devices = [*devices, ("load", rig.load)]
    for name, device in devices:
        device.probe(name, found, devices)
    if rig.drive:
        rig.drive.list_ports(found)
        try:
            # Beside a daemon, our frames could garble its own, or hold off the drive's timeout.
            with hold_rig(rig) if rig.drive.is_real else nullcontext():
                rig.drive.probe("drive", found, [("drive", rig.drive)])
        except RigHeldError:
            found.notes.append("drive: not probed while rigwatch runs; see `rigwatch status`")
    return found
