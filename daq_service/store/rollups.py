"""Minute and hour summaries of every quantity, from which long trends are drawn.

A write only marks its minutes as stale. They are later summed afresh from the windows, so a
repeated write cannot count twice, and the cost is paid a few times a minute, not on every write.
"""

from collections.abc import Collection, Iterable
from typing import Any

from sqlalchemy import Connection, TextClause, delete, select, text

from daq_service.store.link import put
from daq_service.store.tables import series, stale_minutes

MINUTE_S = 60
HOUR_S = 3600
MINUTE_NS = MINUTE_S * 10**9

# Quantities beside the indicators, as SQL over `windows w`. Every window has a value of WITHHELD,
# so its roll-ups also count the windows, and say which samples a minute holds.
WITHHELD = "withheld"
_COLUMNS = ("severity", "anomaly_score", "confidence", "speed_rpm", "load_percent")
WINDOW_QUANTITIES = {
    WITHHELD: "CASE WHEN w.status = 'ok' THEN 0 ELSE 1 END",
    **{name: f"w.{name}" for name in _COLUMNS},
}

_SUMS = ("first_sample", "last_sample", "windows", "total", "minimum", "maximum")
_INTO = f"INSERT INTO rollups (series_id, quantity, width_s, bucket, step, {', '.join(_SUMS)})"
_REPLACING = "ON CONFLICT (series_id, quantity, width_s, bucket, step) DO UPDATE SET " + ", ".join(
    f"{name} = excluded.{name}" for name in _SUMS
)


def _minute(name: str, value: str, join: str = "", also_by: str = "") -> TextClause:
    return text(f"""{_INTO}
        SELECT w.series_id, {name}, {MINUTE_S}, CAST(:bucket AS BIGINT), COALESCE(w.step, 0),
            MIN(w.first_sample), MAX(w.first_sample),
            COUNT(*), SUM({value}), MIN({value}), MAX({value})
        FROM windows w {join}
        WHERE w.series_id = :series_id AND w.first_sample BETWEEN :first_sample AND :last_sample
            AND w.time_ns / {MINUTE_NS} = :bucket AND {value} IS NOT NULL
        GROUP BY w.series_id, COALESCE(w.step, 0) {also_by} {_REPLACING}""")


_WITH_INDICATORS = """JOIN window_indicators i ON i.series_id = w.series_id
    AND i.first_sample = w.first_sample AND i.first_sample BETWEEN :first_sample AND :last_sample"""
_MINUTES = [
    *(_minute(f"'{name}'", value) for name, value in WINDOW_QUANTITIES.items()),
    _minute("i.name", "i.value", _WITH_INDICATORS, ", i.name"),
]

_SUMMED_BEFORE = text(f"""
    SELECT first_sample, last_sample FROM rollups
    WHERE series_id = :series_id AND quantity = '{WITHHELD}' AND width_s = {MINUTE_S}
        AND bucket = :bucket""")

# Steps from one quantity of a series to the next in the index, without reading what lies between.
QUANTITIES_OF_SERIES = """
    WITH RECURSIVE named (series_id, quantity) AS (
        SELECT id, (SELECT MIN(quantity) FROM rollups WHERE series_id = id)
        FROM series WHERE {chosen}
        UNION ALL
        SELECT n.series_id, (
            SELECT MIN(r.quantity) FROM rollups r
            WHERE r.series_id = n.series_id AND r.quantity > n.quantity
        )
        FROM named n WHERE n.quantity IS NOT NULL
    )"""

_HOUR = text(f"""{_INTO} {QUANTITIES_OF_SERIES.format(chosen="id = :series_id")}
    SELECT series_id, quantity, {HOUR_S}, CAST(:hour AS BIGINT), step,
        MIN(first_sample), MAX(last_sample), SUM(windows), SUM(total), MIN(minimum), MAX(maximum)
    FROM rollups
    WHERE series_id = :series_id AND quantity IN (SELECT quantity FROM named)
        AND width_s = {MINUTE_S} AND bucket >= :first AND bucket < :end
    GROUP BY series_id, quantity, step {_REPLACING}""")


def mark_stale(connection: Connection, written: Iterable[dict[str, Any]]) -> None:
    """`written` are rows of `windows`."""
    samples: dict[tuple[int, int], list[int]] = {}
    for window in written:
        minute = window["series_id"], window["time_ns"] // MINUTE_NS
        samples.setdefault(minute, []).append(window["first_sample"])
    minutes = [
        {"series_id": id_, "bucket": bucket, "first_sample": min(at), "last_sample": max(at)}
        for (id_, bucket), at in sorted(samples.items())
    ]
    put(connection, stale_minutes, minutes, lowered=["first_sample"], raised=["last_sample"])


def roll_up(connection: Connection, series_ids: Collection[int]) -> None:
    """Bring the roll-ups of these series up to date."""
    # Two processes that summed one hour at once would each miss the other's minutes.
    locking = select(series.c.id).where(series.c.id.in_(series_ids)).order_by(series.c.id)
    connection.execute(locking.with_for_update()).all()
    taken = delete(stale_minutes).where(stale_minutes.c.series_id.in_(series_ids))
    minutes = [dict(row) for row in connection.execute(taken.returning(stale_minutes)).mappings()]
    if not minutes:
        return
    for minute in minutes:
        for first, last in connection.execute(_SUMMED_BEFORE, minute):
            minute["first_sample"] = min(minute["first_sample"], first)
            minute["last_sample"] = max(minute["last_sample"], last)
    for statement in _MINUTES:
        connection.execute(statement, minutes)
    per_hour = HOUR_S // MINUTE_S
    hours = {(minute["series_id"], minute["bucket"] // per_hour) for minute in minutes}
    spans = [
        {"series_id": id_, "hour": hour, "first": hour * per_hour, "end": (hour + 1) * per_hour}
        for id_, hour in hours
    ]
    connection.execute(_HOUR, spans)
