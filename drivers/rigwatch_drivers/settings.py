"""The parts of a rig file that all drivers share: sections, addresses, paths and channels."""

import ipaddress
import re
from pathlib import Path, PureWindowsPath
from typing import Annotated, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationInfo,
    model_validator,
)

from rigwatch_drivers.block import Channel
from rigwatch_drivers.channel_types import CHANNEL_TYPES, ChannelKind, ChannelTraits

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


def beside(folder: Path, path: Path) -> Path:
    """A relative path may have backslashes on any system, since files move between computers."""
    if not (written := PureWindowsPath(path)).anchor:
        path = Path(written.as_posix())
    return folder / path.expanduser()


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    return beside((info.context or {}).get("folder", Path()), path)


Address = Annotated[str, AfterValidator(_checked_address)]
RelativePath = Annotated[Path, AfterValidator(_beside_the_file)]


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
        """Such a key with its default value is refused only before a run."""
        for key, field in ChannelSettings.model_fields.items():
            if getattr(self, key) != field.default and (cause := self.key_of_other_type(key)):
                raise ValueError(cause)
        return self

    def key_of_other_type(self, key: str) -> str | None:
        """Why a channel of this type does not take that key, if it does not."""
        for owner, traits in CHANNEL_TYPES.items():
            if key in traits.keys and key not in self.traits.keys:
                return (
                    f"{key} belongs to a channel of type {owner}, not {self.type}; "
                    "remove it or change the type"
                )
        return None

    @property
    def expected_range_v(self) -> float:
        """Before the device has been asked. An IEPE input is taken for the NI 9234's."""
        return self.range_v or (5 if self.is_iepe else 10)

    def describe(self, name: str, range_v: float) -> Channel:
        pulses = self.pulses_per_rev if self.traits.is_pulse_train else None
        return Channel(name, self.type, self.traits.unit or self.unit, range_v * self.scale, pulses)

    @property
    def traits(self) -> ChannelTraits:
        return CHANNEL_TYPES[self.type]

    @property
    def is_iepe(self) -> bool:
        return "iepe" in self.traits.keys and self.iepe

    @property
    def is_zeroed_at_rest(self) -> bool:
        return "zero_at_rest" in self.traits.keys and self.zero_at_rest

    @property
    def scale(self) -> float:
        """The channel's units per volt. The fallbacks are the simulator's sensors."""
        match self.traits.calibration_key:
            case "sensitivity_mv_per_g":
                return 1000 / (self.sensitivity_mv_per_g or 100)
            case "amps_per_volt":
                return self.amps_per_volt or 6.0
        return self.units_per_volt
