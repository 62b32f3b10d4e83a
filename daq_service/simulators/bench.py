"""A whole simulated bench in this process, for testing the real drivers and what uses them."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from daq_service.simulators.served import ServedRig
from rigwatch_drivers.fc302.settings import Fc302Settings
from rigwatch_drivers.ni.settings import NidaqmxSettings, NiLoadSettings
from rigwatch_simulators.faults import FaultValue
from rigwatch_simulators.ni.server import ServerTls
from rigwatch_simulators.plant import Plant
from rigwatch_simulators.settings import SimulationSettings

Section = Mapping[str, Any]

CHANNELS = {
    "gearbox_z": {"type": "accelerometer", "input": "cDAQ1Mod1/ai0", "sensitivity_mv_per_g": 100},
    "current_u": {"type": "current", "input": "cDAQ1Mod2/ai0", "amps_per_volt": 6},
    "tachometer": {"type": "tachometer", "input": "cDAQ1Mod2/ai3"},
}
_GRPC = "127.0.0.1:31763"
_SOURCE = {"driver": "nidaqmx", "sample_rate_hz": 12_800, "settle_s": 0.3, "channels": CHANNELS}
_LOAD = {
    "driver": "nidaqmx",
    "output": "Dev1/ao0",
    "volts_at_0_percent": 0,
    "volts_at_100_percent": 10,
    "safe_volts": 0,
}
_DRIVE = {"driver": "fc302", "max_speed_rpm": 1500, "reply_timeout_s": 1.0}
_LINKS: dict[str, Section] = {
    "tcp": {"tcp": "127.0.0.1:502"},
    "gateway": {"tcp": "127.0.0.1:502", "framing": "rtu"},
    "serial": {"serial": {"port": "pty", "baud": 115_200, "parity": "none"}},
}


class Bench:
    """An NI server and an FC 302 on free loopback ports, around one machine.

    Each section given is laid over a default one. `sections` holds the result, with the
    addresses filled in, to be written into a rig file.
    """

    def __init__(
        self,
        sources: Mapping[str, Section] | None = None,
        drive: Section | None = None,
        load: Section | None = None,
        simulation: Section | None = None,
        link: Literal["tcp", "gateway", "serial"] = "tcp",
        tls: ServerTls | None = None,
    ) -> None:
        named = {"chassis": {}} if sources is None else sources
        self.sections: dict[str, Any] = {
            "sources": {name: {**_SOURCE, **keys, "grpc": _GRPC} for name, keys in named.items()},
            "drive": {**_DRIVE, **_LINKS[link], **(drive or {})},
            "load": {**_LOAD, **(load or {}), "grpc": _GRPC},
        }
        self.plant = Plant(SimulationSettings.model_validate(simulation or {}))
        self._served = served = ServedRig(self.plant, free_ports=True)
        try:
            served.serve_drive(self.drive_settings)
            served.serve_ni([self.source_settings(name) for name in named], self.load_settings, tls)
        except Exception:
            served.close()
            raise
        assert served.drive
        self.drive, self.ni = served.drive, served.ni[_GRPC]
        place = served.places[self.drive_settings.place]
        keys = self.sections["drive"]
        keys |= {"serial": keys["serial"] | {"port": place}} if "serial" in keys else {"tcp": place}
        for keys in (*self.sections["sources"].values(), self.sections["load"]):
            keys["grpc"] = served.places[_GRPC]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._served.close()

    def source_settings(self, name: str = "chassis") -> NidaqmxSettings:
        return NidaqmxSettings.model_validate(self.sections["sources"][name])

    @property
    def drive_settings(self) -> Fc302Settings:
        return Fc302Settings.model_validate(self.sections["drive"])

    @property
    def load_settings(self) -> NiLoadSettings:
        return NiLoadSettings.model_validate(self.sections["load"])

    @property
    def speed_rpm(self) -> float:
        """The shaft's true speed."""
        return self.plant.speed_rpm

    @property
    def brake_volts(self) -> float:
        return self.ni.brake_volts

    @property
    def control_words(self) -> list[tuple[float, int]]:
        """Each one that reached the drive, with its `time.monotonic()`."""
        with self.plant.lock:
            return list(self.drive.inverter.control_words)

    def inject(self, fault: str, value: FaultValue | None = None) -> None:
        """Switch on one of `faults.FAULTS`, until it is cleared."""
        self.plant.inject(fault, value)

    def clear(self, fault: str) -> None:
        self.plant.clear(fault)

    def set_parameter(self, name: str, counts: int, permanently: bool = True) -> None:
        """Set a parameter of the drive, such as "8-03", in its own counts."""
        with self.plant.lock:
            self.drive.inverter.memory.set(name, counts, permanently)
