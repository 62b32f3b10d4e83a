"""The simulated devices of one rig file, all on one machine."""

import math

from rigwatch_drivers.fc302.settings import Fc302Settings, ModbusDriveSettings
from rigwatch_drivers.protocols import Drive, Load, Source
from rigwatch_simulators.clock import Clock
from rigwatch_simulators.drivetrain import STANDARD, Drivetrain
from rigwatch_simulators.fc302.server import Fc302Server
from rigwatch_simulators.plant import Plant
from rigwatch_simulators.settings import (
    SimulatedDriveSettings,
    SimulatedLoadSettings,
    SimulationSettings,
    SimulatorSettings,
)
from rigwatch_simulators.source import SimulatedLoad, SimulatedSource

_RATED_HZ = 60
_RATED_SLIP = 0.047


def _synchronous_rpm(plant: Plant) -> float:
    return 60 * _RATED_HZ / plant.drivetrain.pole_pairs


def commissioned_drive(plant: Plant, settings: ModbusDriveSettings) -> Fc302Server:
    """A drive that is set up for the rig file's motor and top speed, and not yet listening."""
    server = Fc302Server(plant, settings.address)
    memory = server.inverter.memory
    top_rpm = math.ceil(settings.max_speed_rpm)
    memory.set("3-03", 1000 * top_rpm)
    memory.set("4-13", max(top_rpm, memory[413]))
    # The rated speed must stay above the synchronous speed of a motor with two more poles.
    slip = min(_RATED_SLIP, 0.5 / (plant.drivetrain.pole_pairs + 1))
    memory.set("1-25", round(_synchronous_rpm(plant) * (1 - slip)))
    return server


class SimulatedRig:
    """Ask for the drive before opening a source: with no drive, the shaft is already turning."""

    def __init__(
        self,
        simulation: SimulationSettings,
        clock: Clock | None = None,
        drivetrain: Drivetrain = STANDARD,
    ) -> None:
        self.plant = Plant(simulation, clock, drivetrain)
        self.server: Fc302Server | None = None

    def source(self, name: str, settings: SimulatorSettings) -> Source:
        return SimulatedSource(self.plant, name, settings)

    def load(self, settings: SimulatedLoadSettings) -> Load:
        return SimulatedLoad(self.plant, settings)

    def drive(self, settings: SimulatedDriveSettings) -> Drive:
        """The real driver, on a Modbus server of its own."""
        from rigwatch_drivers.fc302.drive import Fc302Drive

        self.server = commissioned_drive(self.plant, settings)
        memory = self.server.inverter.memory
        memory.set("8-03", 20)  # a long timeout, since it pauses whenever this process does
        for ramp in ("3-41", "3-42"):
            memory.set(ramp, round(100 * _synchronous_rpm(self.plant) / settings.ramp_rpm_per_s))
        return Fc302Drive(
            Fc302Settings(
                driver="fc302",
                tcp=f"127.0.0.1:{self.server.listen()}",
                address=settings.address,
                max_speed_rpm=settings.max_speed_rpm,
                reply_timeout_s=settings.reply_timeout_s,
            )
        )

    def close(self) -> None:
        server, self.server = self.server, None
        if server:
            server.close()
