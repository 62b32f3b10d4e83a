"""The parts of a rig file that all drivers share: sections, addresses, paths and channels."""

import ipaddress
import re
from pathlib import Path
from typing import Annotated, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationInfo,
    model_validator,
)

from rigwatch_drivers.block import Channel, ChannelKind

MAX_CHANNELS = 256


class Section(BaseModel):
    """A part of a rig file or a schedule. Unknown keys are refused."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def split_address(address: str) -> tuple[str, int]:
    """The host and the port of `host:port`, or of `[IPv6]:port`."""
    match = re.fullmatch(r"(?:([\w.-]+)|\[([0-9A-Fa-f:.]+)\]):(\d{1,5})", address, re.ASCII)
    if not match or not 0 < int(match[3]) < 65536:
        raise ValueError(f"{address!r} is not an address; write HOST:PORT, with a port of 1-65535")
    return match[1] or match[2], int(match[3])


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def server_name(address: str | None) -> str:
    """One spelling for each server. Names are not looked up: a dead DNS must not delay a stop."""
    if address is None:
        return "this computer"
    host, port = split_address(address.lower())
    return f"{'127.0.0.1' if host in ('localhost', '::1') else host}:{port}"


def _checked_address(address: str) -> str:
    split_address(address)
    return address


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return folder / path.expanduser()


Address = Annotated[str, AfterValidator(_checked_address)]
RelativePath = Annotated[Path, AfterValidator(_beside_the_file)]

# The keys that only some types of channel take.
_TYPES_OF_KEY = {
    "sensitivity_mv_per_g": ("accelerometer",),
    "iepe": ("accelerometer",),
    "amps_per_volt": ("current",),
    "zero_at_rest": ("current",),
    "pulses_per_rev": ("tachometer",),
    "unit": ("voltage",),
    "units_per_volt": ("voltage",),
}


class ChannelSettings(Section):
    """A sensor, and how its volts become its unit."""

    type: ChannelKind
    sensitivity_mv_per_g: float | None = Field(None, gt=0, le=100_000)
    iepe: bool = True  # false for a sensor with a conditioner of its own
    amps_per_volt: float | None = Field(None, gt=0, le=10_000)
    zero_at_rest: bool = True
    pulses_per_rev: int = Field(1, ge=1, le=4096)
    unit: str = Field("V", min_length=1, max_length=16)
    units_per_volt: float = Field(1.0, gt=0)
    range_v: float | None = Field(None, gt=0, le=100)  # the widest that the device has, if unset

    @model_validator(mode="after")
    def _keys_suit_the_type(self) -> Self:
        for key, types in _TYPES_OF_KEY.items():
            default = ChannelSettings.model_fields[key].default
            if self.type not in types and getattr(self, key) != default:
                raise ValueError(
                    f"{key} belongs to a channel of type {types[0]}, not {self.type}; "
                    "remove it or change the type"
                )
        return self

    def describe(self, name: str, range_v: float) -> Channel:
        return Channel(
            name,
            self.type,
            unit={"accelerometer": "g", "current": "A"}.get(self.type, self.unit),
            full_scale=range_v * self.scale,
            pulses_per_rev=self.pulses_per_rev if self.type == "tachometer" else None,
        )

    @property
    def is_iepe(self) -> bool:
        return self.type == "accelerometer" and self.iepe

    @property
    def scale(self) -> float:
        """The channel's units per volt. The fallbacks are the simulator's sensors."""
        if self.type == "accelerometer":
            return 1000 / (self.sensitivity_mv_per_g or 100)
        if self.type == "current":
            return self.amps_per_volt or 6.0
        return self.units_per_volt
