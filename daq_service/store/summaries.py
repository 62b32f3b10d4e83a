"""A run in a few rows. Reading a week of windows would take minutes, so long steps are sampled."""

import json
import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from sqlalchemy import Connection, text

from daq_service.store.rollups import HOUR_S, MINUTE_S, WITHHELD
from daq_service.store.trends import quantity_sql

# Up to this many windows of one series are all read. Beyond, each step gets an equal share of it.
WINDOW_BUDGET = 30_000
FEWEST_PER_STEP = 200


def step_totals(
    connection: Connection, series_id: int, quantity: str
) -> dict[int, tuple[int, float]]:
    """For each step, and 0 for the rest: how many windows have the quantity, and its mean."""
    query = text(f"""
        SELECT step, SUM(windows), SUM(total) FROM rollups
        WHERE series_id = :id AND quantity = :quantity AND width_s = {HOUR_S} GROUP BY step""")
    found = connection.execute(query, {"id": series_id, "quantity": quantity})
    return {step: (count, total / count) for step, count, total in found}


def sample_windows(
    connection: Connection, series_id: int, counts: dict[int, int], columns: str, quantity: str
) -> Sequence[Sequence[Any]]:
    """`columns` and then the quantity, of the steps in `counts`: all their windows, or a sample.

    The sample is a short stretch of every few minutes. Its place in the minute is scrambled, so
    that it cannot match the period of a speed profile.
    """
    if not counts:
        return []
    allowed = max(WINDOW_BUDGET // len(counts), FEWEST_PER_STEP)
    thin = sum(counts.values()) > WINDOW_BUDGET
    minutes = text(f"""
        SELECT step, first_sample, last_sample, windows FROM rollups
        WHERE series_id = :id AND quantity = '{WITHHELD}' AND width_s = {MINUTE_S}
        ORDER BY bucket""")
    chance = np.random.default_rng(0)
    lacking = dict.fromkeys(counts, 1.0)  # the windows that each step's sample still needs
    stretches = []
    for step, first, last, windows in connection.execute(minutes, {"id": series_id}):
        if step not in counts:
            continue
        if thin and counts[step] > allowed:
            lacking[step] += windows * allowed / counts[step]
            if not (taken := min(math.floor(lacking[step]), windows)):
                continue
            lacking[step] -= taken
            hop = (last - first) / max(windows - 1, 1)
            first += math.floor(chance.integers(windows - taken + 1) * hop)
            last = first + math.ceil((taken - 1) * hop)
        stretches.append(f"({step}, {first}, {last})")
    inside = """w.series_id = :id AND w.first_sample BETWEEN s.first_sample AND s.last_sample
        AND COALESCE(w.step, 0) = s.step"""
    # This makes each database look up the stretches one by one, whatever its planner estimates.
    joined = (
        f"windows w WHERE {inside}"
        if connection.dialect.name == "sqlite"
        else f"LATERAL (SELECT * FROM windows w WHERE {inside} OFFSET 0) w"
    )
    query = text(f"""
        WITH stretches (step, first_sample, last_sample) AS (VALUES {", ".join(stretches)})
        SELECT {columns}, {quantity_sql(quantity)} FROM stretches s CROSS JOIN {joined}""")
    return connection.execute(query, {"id": series_id, "quantity": quantity}).all()


def summarise_steps(connection: Connection, series_id: int, outside: bool) -> list[dict[str, Any]]:
    """The measured columns of `step_estimates`. Counts and means are exact in any case."""
    withheld, speeds, loads = (
        step_totals(connection, series_id, name) for name in (WITHHELD, "speed_rpm", "load_percent")
    )
    counts = {step: count for step, (count, _) in withheld.items() if bool(step) != outside}
    sampled: dict[int, list[Sequence[Any]]] = {}
    columns = "s.step, w.repeat, w.specimen, w.label, w.severity"
    for window in sample_windows(connection, series_id, counts, columns, "anomaly_score"):
        sampled.setdefault(window[0], []).append(window)
    summaries = []
    for step, windows in sorted(sampled.items()):
        _, repeats, specimens, labels, severities, scores = zip(*windows, strict=True)
        votes = Counter(label for label in labels if label is not None)
        label = min(votes, key=lambda name: (-votes[name], name), default=None)
        summaries.append(
            {
                "step": step or None,
                "repeat": repeats[-1],
                "specimen": specimens[-1],
                "speed_rpm": speeds[step][1] if step in speeds else None,
                "load_percent": loads[step][1] if step in loads else None,
                "windows": counts[step],
                "withheld": withheld[step][1],
                "label": label,
                "label_share": votes[label] / votes.total() if votes else None,
                **_median_and_spread("severity", severities),
                **_median_and_spread("anomaly_score", scores),
                "sampled": len(windows) < counts[step],
            }
        )
    return summaries


def _median_and_spread(name: str, values: Sequence[float | None]) -> dict[str, float | None]:
    if not (known := [value for value in values if value is not None]):
        return {f"{name}_median": None, f"{name}_iqr": None}
    low, median, high = np.quantile(known, (0.25, 0.5, 0.75)).tolist()
    return {f"{name}_median": median, f"{name}_iqr": high - low}


def summarise_findings(connection: Connection, series_id: int) -> list[dict[str, Any]]:
    """For each part and fault: in how many windows, from when to when, and the best evidence."""
    faults = text("""
        SELECT part, fault, COUNT(*) AS windows, MAX(strength) AS strength,
            MIN(first_sample) AS first_sample, MAX(first_sample) AS last_sample
        FROM window_findings WHERE series_id = :id GROUP BY part, fault""")
    details = text("""
        SELECT (SELECT time_ns FROM windows WHERE series_id = :id AND first_sample = :first_sample),
            (SELECT time_ns FROM windows WHERE series_id = :id AND first_sample = :last_sample),
            first_sample, evidence
        FROM window_findings
        WHERE series_id = :id AND part = :part AND fault = :fault AND strength = :strength
        LIMIT 1""")
    series = {"id": series_id}
    summaries = [dict(row) for row in connection.execute(faults, series).mappings()]
    judged = sum(count for count, _ in step_totals(connection, series_id, WITHHELD).values())
    for summary in summaries:
        first_ns, last_ns, at, evidence = connection.execute(details, summary | series).one()
        summary.update(start_ns=first_ns, end_ns=last_ns, share=summary["windows"] / judged)
        summary.update(strongest_sample=at, evidence=json.loads(evidence))
    return summaries
