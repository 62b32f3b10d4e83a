"""The database with a month of results in it: writes, trends, and the report of a week-long run.

python -m benchmarks.history [--days 30] [--database URL]
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from sqlalchemy import text

from daq_service.recording.records import RunEnd, RunHeader, StepLog
from daq_service.recording.run import open_run
from daq_service.recording.writer import RunWriter
from daq_service.reports.run.report import report_page
from daq_service.scoring.results import Row, Scored
from daq_service.settings.storage import Storage
from daq_service.store.database import Store
from daq_service.store.history import History
from daq_service.store.rollups import MINUTE_NS
from rigwatch_drivers.block import Block, Channel, Conditions, SourceInfo
from rigwatch_models.monitor import Result

RATE_HZ, HOP = 51_200, 8192
HOP_NS = HOP * 10**9 // RATE_HZ
DAY_NS = 86_400 * 10**9
START_NS = 20_000 * DAY_NS
STEP_NS = DAY_NS // 6
VERDICT = Result(label="chip", confidence=0.9, severity=40.0)
LEVELS = Result(indicators=dict.fromkeys(("rms_g", "peak_g", "crest_factor", "kurtosis"), 1.5))


def fill(store: Store, run_id: str, start_ns: int, days: int) -> None:
    """One model's every window on one channel. SQL makes them, because Python would take long."""
    store.write([Row(run_id, "z", "gear@1", 0, "bundle", start_ns, 900, 30, 1, 1, None, VERDICT)])
    (series_id,) = store.series_of(run_id)
    per_day = DAY_NS // HOP_NS
    for first in range(0, days * per_day, per_day):
        windows = f"""
            WITH RECURSIVE n (i) AS (
                SELECT CAST({first} AS BIGINT)
                UNION ALL SELECT i + 1 FROM n WHERE i < {first + per_day - 1}
            )
            INSERT INTO windows (series_id, first_sample, time_ns, status, label, confidence,
                severity, speed_rpm, load_percent, step)
            SELECT {series_id}, i * {HOP}, {start_ns} + i * {HOP_NS}, 'ok', 'chip', 0.9,
                i / 1e5 + i * 7919 % 100 / 10.0, 900, 30, 1 + i * {HOP_NS} / {STEP_NS}
            FROM n WHERE i > 0"""
        stale = f"""
            INSERT INTO stale_minutes
            SELECT series_id, time_ns / {MINUTE_NS}, MIN(first_sample), MAX(first_sample)
            FROM windows WHERE series_id = {series_id} AND first_sample >= {first * HOP}
            GROUP BY 1, 2"""
        with store.link.writing() as connection:
            for sql in (windows, "DELETE FROM stale_minutes", stale):
                connection.execute(text(sql))
        store.refresh([series_id])


def record_week(folder: Path, days: int) -> Path:
    """An endurance run as `keep` leaves it: a short segment every ten minutes."""
    header = RunHeader("week", "schedule", "bench", START_NS)
    writer = RunWriter(folder, header, Storage(segment_mb=0.2))
    writer.write(SourceInfo("chassis", RATE_HZ, (Channel("z", "accelerometer", "g"),)))
    samples = np.random.default_rng(0).standard_normal((1, RATE_HZ), np.float32)
    for number, at_ns in enumerate(range(0, days * DAY_NS, 10 * MINUTE_NS)):
        step, first = 1 + at_ns // STEP_NS, at_ns // 10**9 * RATE_HZ
        if at_ns % STEP_NS == 0:
            end_ns = START_NS + at_ns + STEP_NS
            writer.write(StepLog(START_NS + at_ns, step, 1, 900, 30, end_ns=end_ns, completed=True))
        conditions = Conditions(900, 30, step=step, repeat=1, recorded=True)
        writer.write(Block("chassis", number, first, first, START_NS + at_ns, conditions, samples))
    writer.close(RunEnd(START_NS + days * DAY_NS, "completed"))
    return folder / "week"


def write_chassis(store: Store, seconds: int) -> float:
    """The share of a core that this process spends on 56 channels' rows, roll-ups included."""
    batches = []
    for index in range(seconds * RATE_HZ // HOP):
        monitors = [("gear@1", "bundle", VERDICT), ("anomaly@1", "bundle", Result(anomaly_score=1))]
        monitors += [("indicators@1", "indicators", LEVELS)][: index % 6 == 0]
        first, at_ns = index * HOP, START_NS + index * HOP_NS
        rows = [
            Row("chassis", f"c{channel}", model, first, kind, at_ns, 900, 30, 1, 1, "P1", result)
            for model, kind, result in monitors
            for channel in range(56)
        ]
        batches.append((rows, [Scored("chassis", m, first, first + HOP) for m, *_ in monitors]))
    begun = time.process_time()
    for batch in batches:
        store.write(*batch)
    store.finish_run("chassis")
    return (time.process_time() - begun) / seconds


def timed_ms(work, repeats: int = 5) -> float:
    taken = []
    for _ in range(repeats):
        begun = time.perf_counter()
        work()
        taken.append(1000 * (time.perf_counter() - begun))
    return statistics.median(taken)


def measure(store: Store, folder: Path, days: int) -> None:
    history, week = History(store), min(days, 7)
    fill(store, "week", START_NS, week)
    for day in range(week, days):
        fill(store, f"day{day}", START_NS + day * DAY_NS, 1)
    end_ns = START_NS + days * DAY_NS

    def without_rollups(start_ns: int) -> None:
        with store.link.reading() as connection:
            query = f"""
                SELECT time_ns / {(end_ns - start_ns) // 600}, AVG(severity), MIN(severity),
                    MAX(severity)
                FROM windows WHERE time_ns >= {start_ns} GROUP BY 1"""
            connection.execute(text(query)).all()

    print(f"{days * DAY_NS // HOP_NS:,} windows of one channel and model.\n")
    print("| Work | Time | Plain SQL over the windows | Ratio |\n|---|---|---|---|")
    spans = {f"{days} days": days * DAY_NS, f"{min(days, 12)} days": min(days, 12) * DAY_NS}
    for name, span_ns in (spans | {"2 hours": 120 * MINUTE_NS, "5 minutes": 5 * MINUTE_NS}).items():
        start_ns = end_ns - span_ns
        ours = timed_ms(lambda at=start_ns: history.trend("z", "severity", "gear", at, end_ns))
        plain = timed_ms(lambda at=start_ns: without_rollups(at), 1)
        print(f"| Trend of {name} | {ours:.1f} ms | {plain:.0f} ms | {plain / ours:.0f}x |")
    print(f"| List of quantities | {timed_ms(history.quantities):.1f} ms | | |")
    path = record_week(folder, week)
    before = psutil.Process().memory_info().rss
    report_s = timed_ms(lambda: report_page(open_run(path), store), 1) / 1000
    grown_mb = (psutil.Process().memory_info().rss - before) / 1e6
    print(f"| Report of a run of {week} days | {report_s:.1f} s, {grown_mb:+.0f} MB | | |")
    share = write_chassis(store, 120)
    print(f"| Writing 56 channels, two models and indicators | {share:.1%} of a core | | |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=30)
    parser.add_argument("--database", help="An empty PostgreSQL database; SQLite by default.")
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        Store(options.database or f"sqlite:///{folder}/rigwatch.db") as store,
    ):
        if History(store).series() or History(store).runs():
            parser.error("that database holds results; name an empty one")
        measure(store, Path(folder), options.days)


if __name__ == "__main__":
    main()
