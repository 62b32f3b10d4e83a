"""One quantity over time, at a cost that follows the points drawn and not the rows stored."""

import math
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import BindParameter, Connection, bindparam, text

from daq_service.store.rollups import HOUR_S, MINUTE_NS, MINUTE_S, WINDOW_QUANTITIES, WITHHELD

MAX_POINTS = 10_000
LONGEST_RAW_NS = 2 * HOUR_S * 10**9  # a longer span is drawn from the roll-ups

_IDS: BindParameter[Any] = bindparam("ids", expanding=True)


@dataclass(frozen=True, slots=True)
class Trend:
    """Each point sums up `width_ns` from its time on. A span with no value has no point."""

    width_ns: int = 0
    time_ns: list[int] = field(default_factory=list)
    mean: list[float] = field(default_factory=list)
    minimum: list[float] = field(default_factory=list)
    maximum: list[float] = field(default_factory=list)
    count: list[int] = field(default_factory=list)

    def add(self, time_ns: int, total: float, minimum: float, maximum: float, count: int) -> None:
        self.time_ns.append(time_ns)
        self.mean.append(total / count)
        self.minimum.append(float(minimum))
        self.maximum.append(float(maximum))
        self.count.append(count)


def quantity_sql(quantity: str) -> str:
    """A quantity's value over `windows w`. Bind `quantity` to its name."""
    # Not a join: PostgreSQL has no statistics of the newest run, and may then join very badly.
    indicator = """(
        SELECT i.value FROM window_indicators i
        WHERE i.series_id = w.series_id AND i.first_sample = w.first_sample AND i.name = :quantity
    )"""
    return WINDOW_QUANTITIES.get(quantity, indicator)


def minutes_between(
    connection: Connection, ids: list[int], start_ns: int, end_ns: int
) -> list[tuple[int, int, int]]:
    """(series, first sample, last sample) around a time span. It replaces an index on time."""
    minutes = "series_id IN :ids AND bucket BETWEEN :first AND :last"
    query = text(f"""
        SELECT series_id, MIN(first_sample), MAX(last_sample) FROM (
            SELECT series_id, first_sample, last_sample FROM stale_minutes WHERE {minutes}
            UNION ALL
            SELECT series_id, first_sample, last_sample FROM rollups
            WHERE quantity = '{WITHHELD}' AND width_s = {MINUTE_S} AND {minutes}
        ) minutes GROUP BY series_id""").bindparams(_IDS)
    span = {"ids": ids, "first": start_ns // MINUTE_NS, "last": end_ns // MINUTE_NS}
    return [(row[0], row[1], row[2]) for row in connection.execute(query, span)]


def raw_trend(
    connection: Connection, ids: list[int], quantity: str, start_ns: int, end_ns: int, points: int
) -> Trend:
    width_ns = max(math.ceil((end_ns - start_ns) / points), 1)
    value = quantity_sql(quantity)
    query = text(f"""
        SELECT w.time_ns / CAST(:width AS BIGINT) AS slot, MIN(w.time_ns),
            SUM({value}), MIN({value}), MAX({value}), COUNT(*)
        FROM windows w
        WHERE w.series_id = :id AND w.first_sample BETWEEN :first AND :last
            AND w.time_ns >= :start AND w.time_ns < :end AND {value} IS NOT NULL
        GROUP BY slot""")
    given = {"width": width_ns, "quantity": quantity, "start": start_ns, "end": end_ns}
    slots: dict[int, list[list[Any]]] = {}
    for id_, first, last in minutes_between(connection, ids, start_ns, end_ns):
        span = {"id": id_, "first": first, "last": last}
        for slot, *sums in connection.execute(query, given | span):
            slots.setdefault(slot, []).append(sums)
    trend = Trend(width_ns)
    for _, parts in sorted(slots.items()):
        times, totals, lows, highs, counts = zip(*parts, strict=True)
        trend.add(min(times), sum(totals), min(lows), max(highs), sum(counts))
    return trend


def rolled_trend(
    connection: Connection, ids: list[int], quantity: str, start_ns: int, end_ns: int, points: int
) -> Trend:
    """Whole minutes or hours, so the first and last point may reach beyond the span."""
    wanted_s = (end_ns - start_ns) / points / 1e9
    width_s = HOUR_S if wanted_s > HOUR_S / 2 else MINUTE_S
    merged = math.ceil(wanted_s / width_s)
    query = text(f"""
        SELECT bucket / {merged} AS slot, SUM(total), MIN(minimum), MAX(maximum), SUM(windows)
        FROM rollups
        WHERE series_id IN :ids AND quantity = :quantity AND width_s = {width_s}
            AND bucket BETWEEN :first AND :last
        GROUP BY slot ORDER BY slot""").bindparams(_IDS)
    bucket_ns = width_s * 10**9
    span = {"first": start_ns // bucket_ns, "last": (end_ns - 1) // bucket_ns}
    trend = Trend(merged * bucket_ns)
    for slot, *sums in connection.execute(query, {"ids": ids, "quantity": quantity, **span}):
        trend.add(slot * trend.width_ns, *sums)
    return trend
