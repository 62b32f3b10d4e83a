"""The parts of the simulated machine. Ratios and orders are per turn of the motor."""

from dataclasses import dataclass
from typing import Self

from rigwatch_simulators.settings import DamageKind

_CAGE_SLIP = 0.002


@dataclass(frozen=True, slots=True)
class Mesh:
    order: float  # tooth passes
    driver_ratio: float  # the speeds of its two shafts
    driven_ratio: float


@dataclass(frozen=True, slots=True)
class RollingBearing:
    shaft_ratio: float
    balls: float
    cage: float  # turns of the cage, and of a ball, in a turn of its own shaft without slip
    spin: float

    @classmethod
    def from_geometry(cls, shaft_ratio: float, balls: float, ball_over_pitch: float) -> Self:
        spin = (1 - ball_over_pitch**2) / (2 * ball_over_pitch)
        return cls(shaft_ratio, balls, (1 - ball_over_pitch) / 2, spin)

    @classmethod
    def from_orders(
        cls, shaft_ratio: float, bpfo: float, bpfi: float, bsf: float | None, ftf: float | None
    ) -> Self:
        """The races' orders are balls x (1 -/+ ball over pitch) / 2, which gives the geometry."""
        balls = round(bpfo + bpfi, 9)
        implied = cls.from_geometry(shaft_ratio, balls, max((bpfi - bpfo) / balls, 0.01))
        return cls(shaft_ratio, balls, ftf or implied.cage, bsf or implied.spin)

    def orders(self, kind: DamageKind) -> tuple[float, float]:
        """The defect's impacts, and its passes through the load zone."""
        cage, spin = self.cage * (1 - _CAGE_SLIP), self.spin * (1 - _CAGE_SLIP)
        impacts, passes = {
            "outer": (self.balls * cage, 0.0),
            "inner": (self.balls * (1 - cage), 1.0),
            "ball": (2 * spin, cage),
            "cage": (cage, 0.0),
        }[kind]
        return impacts * self.shaft_ratio, passes * self.shaft_ratio


@dataclass(frozen=True, slots=True)
class Drivetrain:
    pole_pairs: int
    shaft_ratios: tuple[float, ...]  # of the shafts beside the motor's
    meshes: tuple[Mesh, ...]
    damaged_gear_ratio: float  # the gear that a `tooth` fault is on
    damaged_gear_teeth: int
    bearing: RollingBearing  # the one that the other faults are on

    def is_damaged(self, mesh: Mesh) -> bool:
        """Whether the gear that can be damaged is one of its two."""
        order = self.damaged_gear_ratio * self.damaged_gear_teeth
        on_shaft = self.damaged_gear_ratio in (mesh.driver_ratio, mesh.driven_ratio)
        return on_shaft and abs(mesh.order - order) < 1e-9


# A four-pole motor, a 30-tooth pinion and a 45-tooth wheel. A 6205 is on the motor shaft: 9 balls
# of 7.94 mm on a 39.04 mm pitch circle.
STANDARD = Drivetrain(
    pole_pairs=2,
    shaft_ratios=(30 / 45,),
    meshes=(Mesh(30.0, 1.0, 30 / 45),),
    damaged_gear_ratio=1.0,
    damaged_gear_teeth=30,
    bearing=RollingBearing.from_geometry(1.0, 9, 7.94 / 39.04),
)
