"""What each quantity is on a healthy machine, at each speed and load."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from daq_service.errors import InputError
from daq_service.scoring.results import Row
from daq_service.settings.alarms import AlarmSettings
from daq_service.store.database import Store
from daq_service.store.history import History, Value
from rigwatch_models.monitor import MonitorKind
from rigwatch_models.monitor_kinds import TRAITS

# A baseline is valid this far from its operating point. Slip moves the speed by up to 5 %.
SPEED_REACH = 0.06
LOAD_REACH_PERCENT = 7.5
FEWEST_WINDOWS = 3
HEALTHY_RANGE = (0.05, 0.95)  # quantiles

QuantityKey = tuple[str, str, str]  # channel, monitor, quantity


@dataclass(frozen=True, slots=True)
class BaselinePoint:
    speed_rpm: float | None
    load_percent: float | None
    low: float
    high: float


@dataclass(frozen=True, slots=True)
class Baselines:
    named: bool = False  # the rig file names a healthy run
    points: dict[QuantityKey, list[BaselinePoint]] = field(default_factory=dict)

    def level(self, row: Row, quantity: str, below: bool = False) -> float | None:
        """The edge of the healthy range at the row's speed and load. None unless positive."""
        nearest, least = None, 1.0
        for point in self.points.get((row.channel, _monitor(row.kind, row.model), quantity), ()):
            distance = max(
                _apart(point.speed_rpm, row.speed_rpm, SPEED_REACH * abs(point.speed_rpm or 1)),
                _apart(point.load_percent, row.load_percent, LOAD_REACH_PERCENT),
            )
            if distance <= least:
                nearest, least = point, distance
        if nearest is None:
            return None
        edge = nearest.low if below else nearest.high
        return edge if edge > 0 else None


def names_quantity(wanted: str, name: str) -> bool:
    """A rule may leave the unit off: `rms` is `rms_g` on one channel and `rms_a` on another."""
    return name == wanted or name.startswith(f"{wanted}_")


def learn_baselines(store: Store, settings: AlarmSettings) -> Baselines:
    history = History(store)
    wanted = {rule.quantity for rule in settings.rules.values() if rule.enabled and rule.relative}
    samples: dict[QuantityKey, list[Value]] = {}
    for run_id in settings.baseline:
        ids = {(s["channel"], s["model"]): s["id"] for s in history.series(run_id=run_id)}
        if not ids:
            raise InputError(
                f"alarms.baseline: {store.link.name} has no results of a run {run_id}; "
                "give the whole id, as `rigwatch runs list` shows it"
            )
        for found in history.quantities(run_id=run_id):
            channel, model, quantity = found["channel"], found["model"], found["quantity"]
            if any(names_quantity(name, quantity) for name in wanted):
                key = channel, _monitor(found["kind"], model), quantity
                samples.setdefault(key, []).extend(history.sample(ids[channel, model], quantity))
    points = {key: operating_points(values) for key, values in samples.items()}
    if settings.baseline and wanted and not any(points.values()):
        raise InputError(
            f"alarms.baseline: {', '.join(settings.baseline)} has no {', '.join(sorted(wanted))} "
            "at a steady speed; name a run in which the healthy machine turned"
        )
    return Baselines(bool(settings.baseline), points)


def operating_points(samples: Iterable[Value]) -> list[BaselinePoint]:
    """The healthy range at each speed and load that the windows were taken at."""
    cells: dict[tuple[int | None, int | None], list[Value]] = {}
    for sample in samples:
        speed_rpm, load_percent = sample.speed_rpm, sample.load_percent
        cell = (
            None if speed_rpm is None else round(math.log(abs(speed_rpm) + 1) / SPEED_REACH),
            None if load_percent is None else round(load_percent / 5),
        )
        cells.setdefault(cell, []).append(sample)
    points = []
    for (speed_cell, load_cell), members in cells.items():
        if len(members) >= FEWEST_WINDOWS:
            *_, speeds, loads, values = np.array(members, float).T
            speed_rpm = None if speed_cell is None else float(speeds.mean())
            load_percent = None if load_cell is None else float(loads.mean())
            low, high = np.quantile(values, HEALTHY_RANGE).tolist()
            points.append(BaselinePoint(speed_rpm, load_percent, low, high))
    return points


def _monitor(kind: MonitorKind, model: str) -> str:
    """A retrained bundle needs a new baseline. A built-in quantity keeps it under a new hash."""
    return model if TRAITS[kind].trained else kind


def _apart(learned: float | None, now: float | None, reach: float) -> float:
    if learned is None or now is None:
        return 0.0 if learned is now else math.inf
    return abs(learned - now) / reach
