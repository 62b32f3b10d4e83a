"""The rig file's `machine` section, and the frequencies that follow from it."""

import math
import re
from collections.abc import Collection, Mapping
from typing import Annotated, Any, NamedTuple, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    model_validator,
)

from rigwatch_models.errors import ModelError

MOTOR = "motor"  # the shaft that every speed refers to
MAX_PARTS = 32
MAX_SHAFT_RATIO = 1000.0

Name = Annotated[str, StringConstraints(pattern=r"^[\w][\w .-]*$", max_length=64)]

# Rolling elements, their diameter (mm), pitch diameter (mm), contact angle (degrees).
# The diagnostics page of the manual gives each entry's source.
CATALOGUE = {
    "6203": (8, 6.746, 28.499, 0.0),
    "6205": (9, 7.940, 39.040, 0.0),
    "ER16K": (9, 7.94, 38.52, 0.0),
    "UER204": (8, 7.92, 34.55, 0.0),
    "ZA-2115": (16, 8.407, 71.501, 15.17),
}


def _listed(model: str) -> tuple[int, float, float, float] | None:
    """Seals, shields and clearance, as in 6205-2RS/C3, leave the geometry as it is."""
    plain = re.sub(r"(2?RS[1HL]?|2?RZ|2?Z|C[2-5]){1,4}$", "", re.sub(r"[-/ ]", "", model.upper()))
    return {name.replace("-", ""): entry for name, entry in CATALOGUE.items()}.get(plain)


class _Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )


class FaultOrders(NamedTuple):
    """Events per turn of the shaft, with the inner ring turning and the outer ring still."""

    bpfo: float
    bpfi: float
    bsf: float | None  # turns of one ball; a damaged ball strikes twice in each
    ftf: float | None


class Bearing(_Section):
    """A rolling bearing, by catalogue `model`, by geometry or by fault orders."""

    shaft: Name = MOTOR
    channels: tuple[str, ...] = ()  # the accelerometers that watch it; none means all
    model: str | None = Field(None, max_length=64)
    balls: int | None = Field(None, ge=3, le=200)
    ball_mm: float | None = Field(None, gt=0)
    pitch_mm: float | None = Field(None, gt=0)
    contact_deg: float = Field(0.0, ge=0, le=90)
    bpfo: float | None = Field(None, gt=1, le=100)
    bpfi: float | None = Field(None, gt=1, le=200)
    bsf: float | None = Field(None, gt=0.5, le=100)
    ftf: float | None = Field(None, gt=0.1, le=0.5)

    @model_validator(mode="after")
    def _one_description(self) -> Self:
        geometry = (self.balls, self.ball_mm, self.pitch_mm)
        orders = (self.bpfo, self.bpfi, self.bsf, self.ftf)
        begun = bool(self.model) + any((*geometry, self.contact_deg)) + any(orders)
        if begun != 1 or not (self.model or all(geometry) or all(orders[:2])):
            raise ValueError(
                "describe the bearing in one way: by model; by balls, ball_mm and pitch_mm; "
                "or by the orders bpfo and bpfi"
            )
        if self.model and not _listed(self.model):
            raise ValueError(
                f"the catalogue has no bearing {self.model!r}; use one of {', '.join(CATALOGUE)}, "
                "or give balls, ball_mm and pitch_mm"
            )
        # Two rows may be counted together, so only what cannot fit in two is refused.
        if self.balls and self.ball_mm and self.pitch_mm:
            crowded = self.balls * self.ball_mm > 2 * math.pi * self.pitch_mm
            if crowded or not 0.01 < self.ball_mm / self.pitch_mm < 0.6:
                raise ValueError(
                    f"{self.balls} balls of {self.ball_mm:g} mm do not suit a pitch diameter of "
                    f"{self.pitch_mm:g} mm; give both diameters in millimetres"
                )
        if self.bpfo and self.bpfi and self.bpfo > self.bpfi:
            raise ValueError("bpfo is above bpfi, which no bearing has; swap them")
        return self

    @property
    def orders(self) -> FaultOrders:
        if self.bpfo and self.bpfi:
            return FaultOrders(self.bpfo, self.bpfi, self.bsf, self.ftf)
        given = (self.balls or 0, self.ball_mm or 0.0, self.pitch_mm or 0.0, self.contact_deg)
        balls, ball_mm, pitch_mm, contact_deg = _listed(self.model or "") or given
        ratio = ball_mm / pitch_mm * math.cos(math.radians(contact_deg))
        ftf = (1 - ratio) / 2
        bsf = pitch_mm / (2 * ball_mm) * (1 - ratio**2)
        return FaultOrders(balls * ftf, balls * (1 - ftf), bsf, ftf)


class Gear(_Section):
    shaft: Name = MOTOR
    teeth: int = Field(ge=5, le=1000)
    driven_by: Name | None = None  # the gear that turns this one, and with it its shaft


class Shaft(_Section):
    """A shaft turned by a belt, a chain or a coupling. Gears set their own shafts' speeds."""

    driven_by: Name = MOTOR  # another shaft
    ratio: float = Field(1.0, gt=0)  # its speed over that shaft's


class ExpectedLine(NamedTuple):
    name: str
    frequency_hz: float
    part: str
    kind: str  # shaft, mesh, outer, inner, ball or cage


class Machine(_Section):
    motor_poles: int | None = Field(None, ge=2, le=48, multiple_of=2)
    speed_rpm: float | None = Field(None, gt=0, le=1e6)  # where nothing measures or states it
    lowest_rpm: float | None = Field(None, ge=10, le=1e6)  # sets the diagnostics' window
    # The tops of zones A, B and C. The default is ISO 10816-1 class I: up to 15 kW.
    zone_limits_mm_s: tuple[float, float, float] = (0.71, 1.8, 4.5)
    shafts: dict[Name, Shaft] = Field({}, max_length=MAX_PARTS)
    gears: dict[Name, Gear] = Field({}, max_length=MAX_PARTS)
    bearings: dict[Name, Bearing] = Field({}, max_length=MAX_PARTS)

    @model_validator(mode="before")
    @classmethod
    def _bare_models(cls, given: Any) -> Any:
        """`front: 6205` is short for `front: {model: 6205}`."""
        if isinstance(given, Mapping) and isinstance(given.get("bearings"), Mapping):
            bearings = {
                name: {"model": bearing} if isinstance(bearing, str | int) else bearing
                for name, bearing in given["bearings"].items()
            }
            return {**given, "bearings": bearings}
        return given

    @model_validator(mode="after")
    def _connected(self) -> Self:
        low, middle, high = self.zone_limits_mm_s
        if not 0 < low < middle < high:
            raise ValueError("zone_limits_mm_s must be positive and rise, as in [0.71, 1.8, 4.5]")
        for name, gear in self.gears.items():
            if gear.driven_by is not None and gear.driven_by not in self.gears:
                raise ValueError(
                    f"gear {name} is driven by {gear.driven_by}, which is not a gear; "
                    f"name one of {', '.join(self.gears)}"
                )
        ratios = self.shaft_ratios()
        used = [part.shaft for part in self.gears.values()]
        used += [part.shaft for part in self.bearings.values()]
        for shaft in (*self.shafts, *used):
            if shaft not in ratios:
                raise ValueError(
                    f"nothing links shaft {shaft} to the motor; give a gear on it `driven_by`, "
                    f"list it under `shafts`, or use one of {', '.join(ratios)}"
                )
            if not 1 / MAX_SHAFT_RATIO <= ratios[shaft] <= MAX_SHAFT_RATIO:
                raise ValueError(
                    f"shaft {shaft} turns {ratios[shaft]:g} times as fast as the motor, past the "
                    f"limit of {MAX_SHAFT_RATIO:g} to 1; check the teeth and ratios"
                )
        return self

    def __hash__(self) -> int:
        return hash(self.model_dump_json())

    def check_channels(self, accelerometers: Collection[str]) -> None:
        """Raises ValueError if a bearing names a channel that is not among these."""
        for name, bearing in self.bearings.items():
            for channel in bearing.channels:
                if channel not in accelerometers:
                    raise ValueError(
                        f"bearing {name} is watched by {channel}, which is not an accelerometer; "
                        f"name one of {', '.join(accelerometers) or 'the channels, once added'}"
                    )

    def seen_from(self, channel: str) -> "Machine":
        """Without the bearings that are left to other channels."""
        bearings = {
            name: bearing
            for name, bearing in self.bearings.items()
            if not bearing.channels or channel in bearing.channels
        }
        return self.model_copy(update={"bearings": bearings})

    def shaft_ratios(self) -> dict[str, float]:
        """Each shaft's speed over the motor's."""
        links = [(name, shaft.driven_by, shaft.ratio) for name, shaft in self.shafts.items()]
        for gear in self.gears.values():
            if gear.driven_by is not None:
                driver = self.gears[gear.driven_by]
                links.append((gear.shaft, driver.shaft, driver.teeth / gear.teeth))
        ratios = {MOTOR: 1.0}
        for _ in links:
            for shaft, source, ratio in links:
                if source in ratios:
                    speed = ratios[source] * ratio
                    if not math.isclose(ratios.setdefault(shaft, speed), speed):
                        raise ValueError(
                            f"shaft {shaft} is given two speeds; "
                            "a driven gear needs a `shaft` of its own"
                        )
        return ratios

    def mesh_orders(self) -> dict[str, float]:
        """Each gear's tooth passes per turn of the motor."""
        ratios = self.shaft_ratios()
        return {name: gear.teeth * ratios[gear.shaft] for name, gear in self.gears.items()}

    def lines(self, motor_rpm: float) -> list[ExpectedLine]:
        """The fundamental of everything that turns, meshes or rolls."""
        speeds = {name: ratio * motor_rpm / 60 for name, ratio in self.shaft_ratios().items()}
        lines = [ExpectedLine(f"{name} 1x", hz, name, "shaft") for name, hz in speeds.items()]
        drivers = {gear.driven_by for gear in self.gears.values()}
        for name, gear in self.gears.items():
            if gear.driven_by is not None or name not in drivers:
                part = f"{gear.driven_by}/{name}" if gear.driven_by else name
                hz = gear.teeth * speeds[gear.shaft]
                lines.append(ExpectedLine(f"{part} mesh", hz, part, "mesh"))
        for name, bearing in self.bearings.items():
            bpfo, bpfi, bsf, ftf = bearing.orders
            lines += [
                ExpectedLine(f"{name} {label}", order * speeds[bearing.shaft], name, kind)
                for label, order, kind in (
                    ("BPFO", bpfo, "outer"),
                    ("BPFI", bpfi, "inner"),
                    ("2 x BSF", bsf and 2 * bsf, "ball"),
                    ("FTF", ftf, "cage"),
                )
                if order
            ]
        return lines


def machine_with_bearing(text: str) -> Machine:
    """One bearing on the motor shaft, from `6205` or `balls=9,ball_mm=7.94,pitch_mm=39.04`."""
    keys = [key for key in Bearing.model_fields if key not in ("shaft", "channels")]
    given: dict[str, str] = {}
    for part in text.split(",") if "=" in text else [f"model={text}"]:
        key, equals, value = (piece.strip() for piece in part.partition("="))
        if not equals or key not in keys or key in given:
            raise ModelError(
                f"--bearing: cannot use {part!r}; write KEY=VALUE with decimal points, "
                f"each key once, from {', '.join(keys)}"
            )
        given[key] = value
    try:
        bearing = Bearing.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        where = "".join(f"{key}: " for key in first["loc"])
        raise ModelError(
            f"--bearing: {where}{first['msg'].removeprefix('Value error, ')}"
        ) from None
    name = re.sub(r"\W+", " ", bearing.model or "bearing").strip().replace(" ", "-")
    return Machine(bearings={name: bearing})
