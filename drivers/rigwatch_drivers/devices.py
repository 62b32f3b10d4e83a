"""How a driver describes itself: it subclasses the settings of a source, a drive or a load.

The defaults suit real hardware. `build` and `probe` import the device's library themselves, so
that a rig which does not use the driver does not need the library.
"""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from rigwatch_drivers.block import SourceInfo
from rigwatch_drivers.errors import DeviceSetupError
from rigwatch_drivers.protocols import Drive, Load, Source
from rigwatch_drivers.settings import MAX_CHANNELS, ChannelSettings, Section


@dataclass(frozen=True, slots=True)
class BuildContext:
    """What the devices of one rig share."""

    at_rest: Callable[[], bool]  # whether the drive confirms standstill now
    simulator: Any  # the SimulatedRig that holds all simulated devices


@dataclass(frozen=True, slots=True)
class FoundDevice:
    name: str
    product: str
    place: str
    channels: tuple[str, ...] = ()


@dataclass(slots=True)
class Checkup:
    """What a read-only look at the hardware found."""

    devices: list[FoundDevice] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)  # each with its remedy


NamedDevices = Sequence[tuple[str, "DeviceSettings"]]


class DeviceSettings(Section):
    driver: str  # each driver narrows this to a Literal of its name
    is_real: ClassVar[bool] = True  # rigwatch reads or commands hardware through it
    is_simulated: ClassVar[bool] = False  # a recording or a hand-set load is neither

    def resources(self) -> list[str]:
        """What to lock, in words. Two rigs that name the same resource cannot run together."""
        return [f"the {self.driver} device"] if self.is_real else []

    def unused_key(self, key: str) -> str | None:
        """Why a key that the rig file gives would do nothing, with the remedy. None if it acts."""
        return None

    def probe(self, name: str, checkup: Checkup, devices: NamedDevices) -> None:
        """Add what `doctor` can learn without changing the device.

        `devices` are probed in turn, and include this one. Those on one server can thus share
        a connection, and wait only once if it is silent.
        """
        if self.is_real:
            checkup.faults.append(f"{name}: {self.driver} has no probe; check the device by hand")
        else:
            channels = tuple(getattr(self, "channels", ()))
            checkup.devices.append(FoundDevice(name, self.driver, "in rigwatch", channels))


class SourceSettings(DeviceSettings):
    sample_rate_hz: float = Field(gt=0)
    channels: Mapping[str, ChannelSettings] = Field(min_length=1, max_length=MAX_CHANNELS)

    @abstractmethod
    def build(self, name: str, context: BuildContext) -> Source:
        """The source, not yet open."""

    @property
    def restart_may_help(self) -> bool:
        """Whether its library can stay broken until the acquisition process is restarted."""
        return self.is_real

    def unused_channel_key(self, key: str) -> str | None:
        """As `unused_key`, for a key of one of its channels."""
        return None

    def expected_info(self, name: str) -> SourceInfo | None:
        """What `open` is likely to return, so that models can be checked without the device."""
        channels = tuple(c.describe(key, c.expected_range_v) for key, c in self.channels.items())
        return SourceInfo(name, self.sample_rate_hz, channels, self.is_simulated)


class DriveSettings(DeviceSettings):
    max_speed_rpm: float = Field(gt=0, le=30_000)

    @abstractmethod
    def build(self, context: BuildContext) -> Drive:
        """The drive, not yet open."""

    def list_ports(self, checkup: Checkup) -> None:
        """Add the ports that it could be on. Unlike `probe`, this also runs beside a daemon."""


class LoadSettings(DeviceSettings):
    @abstractmethod
    def build(self, context: BuildContext) -> Load | None:
        """The brake's output, not yet open. None if a person sets the load."""


class ManualLoadSettings(LoadSettings):
    """Flywheels or a hand-set brake: each change stops the shaft and prompts the operator."""

    driver: Literal["manual"]
    is_real = False
    # What to ask for at a given load, in place of "Set the load to N %."
    prompts: dict[float, str] = Field(default_factory=dict)

    def build(self, context: BuildContext) -> None:
        return None


class BrakeSettings(LoadSettings):
    """How a load in percent becomes the voltage at the brake's controller."""

    volts_at_0_percent: float = Field(0.0, ge=-10, le=10)
    volts_at_100_percent: float = Field(10.0, ge=-10, le=10)
    safe_volts: float = Field(0.0, ge=-10, le=10)
    slew_percent_per_s: float = Field(50.0, gt=0, le=10_000)

    @model_validator(mode="after")
    def _has_a_span(self) -> Self:
        if self.volts_at_0_percent == self.volts_at_100_percent:
            raise ValueError(
                "volts_at_0_percent equals volts_at_100_percent, so the load could not change; "
                "take both from the brake controller's manual"
            )
        return self

    def volts(self, load_percent: float) -> float:
        if not 0 <= load_percent <= 100:
            raise DeviceSetupError(f"the brake cannot give {load_percent:g} %; ask for 0 to 100")
        span = self.volts_at_100_percent - self.volts_at_0_percent
        return self.volts_at_0_percent + span * load_percent / 100

    def percent(self, volts: float) -> float:
        span = self.volts_at_100_percent - self.volts_at_0_percent
        return min(max(100 * (volts - self.volts_at_0_percent) / span, 0.0), 100.0)


DRIVERS = [ManualLoadSettings]
