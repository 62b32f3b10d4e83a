"""What a read-only look at the hardware found."""

from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class FoundDevice:
    name: str
    product: str
    place: str
    channels: tuple[str, ...] = ()


@dataclass(slots=True)
class Checkup:
    devices: list[FoundDevice] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)  # each with its remedy
