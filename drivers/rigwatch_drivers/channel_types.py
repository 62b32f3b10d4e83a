"""The traits of each type of channel. Other code asks for a trait, and not for a type's name."""

from dataclasses import dataclass
from typing import Literal

ChannelKind = Literal["accelerometer", "current", "voltage", "tachometer"]


@dataclass(frozen=True, slots=True)
class ChannelTraits:
    unit: str | None = None  # None where the rig file's `unit` gives it
    keys: tuple[str, ...] = ()  # of the rig file, beside those that every channel takes
    calibration_key: str | None = None  # required of a real sensor
    is_vibration: bool = False  # its mean is ignored; it is checked for flat lines and bias steps
    is_motor_current: bool = False
    is_pulse_train: bool = False  # it gives the shaft's speed, and may stay at its rails
    holds_level: bool = False  # its mean is reported, and a constant value is no sign of clipping
    trips_on: str | None = None  # the interlock's name; `limits.persistence` has NAME_s
    rms_limit: str | None = None  # the key under `limits`; required with a real drive
    peak_limit: str | None = None


CHANNEL_TYPES: dict[ChannelKind, ChannelTraits] = {
    "accelerometer": ChannelTraits(
        unit="g",
        keys=("sensitivity_mv_per_g", "iepe"),
        calibration_key="sensitivity_mv_per_g",
        is_vibration=True,
        trips_on="vibration",
        rms_limit="vibration_rms_g",
        peak_limit="vibration_peak_g",
    ),
    "current": ChannelTraits(
        unit="A",
        keys=("amps_per_volt", "zero_at_rest"),
        calibration_key="amps_per_volt",
        is_motor_current=True,
        trips_on="current",
        rms_limit="current_rms_a",
    ),
    "voltage": ChannelTraits(keys=("unit", "units_per_volt"), holds_level=True),
    "tachometer": ChannelTraits(keys=("pulses_per_rev",), is_pulse_train=True),
}
