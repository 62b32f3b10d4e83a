"""Checks a trial's runs and database against what the source was seen to deliver."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from sqlalchemy import text

from benchmarks.faults.daemon import MONITORED, RATE_HZ, Daemon, TrialError
from daq_service.recording.run import Run, list_runs
from daq_service.scoring.attachments import attached_tasks
from daq_service.store.database import Store
from rigwatch_simulators.sensors import COUNTER_PERIOD

KILL_MAY_COST_S = 1.0
_ROWS = """
    SELECT channel, model, first_sample, status FROM windows JOIN series ON series.id = series_id
    WHERE run_id = :run_id"""


@dataclass
class Tally:
    read_s: float = 0.0
    lost_s: float = 0.0  # read, and in a listed gap
    rows: int = 0


def audit(daemon: Daemon, may_lose: str) -> Tally:
    """Raises TrialError at the first broken promise."""
    tally = Tally()
    runs = {path.name: Run(path) for path in list_runs(daemon.data_dir / "runs")}
    reads = {daemon.run_of.get(pid): blocks for pid, blocks in daemon.reads.items()}
    if missing := reads.keys() - runs.keys():
        raise TrialError(f"samples were read for runs that are not on disk: {missing}")
    with Store(daemon.database_url) as store:
        for name, run in runs.items():
            delivered = reads.get(name, [])
            lost_s = _audit_samples(run, delivered) / RATE_HZ
            allowed_s = {"nothing": 0, "the tail": KILL_MAY_COST_S}.get(may_lose, np.inf)
            if lost_s > allowed_s:
                raise TrialError(f"{name}: {lost_s:.1f} s lost, where {allowed_s} s may be")
            tally.read_s += sum(length for _, length in delivered) / RATE_HZ
            tally.lost_s += lost_s
            tally.rows += _audit_rows(run, store, damaged=may_lose == "damaged")
    return tally


def _audit_samples(run: Run, delivered: list[tuple[int, int]]) -> int:
    """Returns how many of the delivered samples are in gaps."""
    blocks, gaps = list(run.blocks()), run.verify().gaps
    pieces = [(block.first_sample, block.end_sample) for block in blocks]
    pieces += [(gap.first_sample, gap.end_sample or np.inf) for gap in gaps]
    reached: float = 0
    for first, end in sorted(pieces):
        if first != reached:
            raise TrialError(f"{run.name}: blocks and gaps do not meet at {reached} and {first}")
        reached = end

    waiting, lost, position = list(delivered), 0, 0
    for block in blocks:
        counts = np.rint(block.samples[-1].astype(np.float64) * COUNTER_PERIOD)
        if np.any(np.diff(counts) % COUNTER_PERIOD != 1):
            raise TrialError(f"{run.name}: the counter breaks inside block {block.number}")
        if (own := (int(counts[0]), len(counts))) not in waiting:
            raise TrialError(f"{run.name}: block {block.number} is repeated, or was never read")
        index = waiting.index(own)
        skipped, waiting = sum(length for _, length in waiting[:index]), waiting[index + 1 :]
        if skipped > block.first_sample - position:
            raise TrialError(f"{run.name}: {skipped} samples vanished before {block.first_sample}")
        lost, position = lost + skipped, block.end_sample
    tail = sum(length for _, length in waiting)
    # Without a source on record, the run says that it was cut off before its first sample.
    if tail > reached - position and (run.sources or run.end):
        raise TrialError(f"{run.name}: its last {tail} samples vanished")
    return lost + tail


def _audit_rows(run: Run, store: Store, damaged: bool) -> int:
    stretches: list[list[int]] = []  # anchor, first sample, end sample
    for block in run.blocks():
        if stretches and stretches[-1][::2] == [block.stretch_start, block.first_sample]:
            stretches[-1][2] = block.end_sample
        else:
            stretches.append([block.stretch_start, block.first_sample, block.end_sample])
    tasks = [task for task, _ in attached_tasks(run.path)]
    watching = {task.monitor_spec.kind for task in tasks if MONITORED in task.names}
    if stretches and not watching >= {"bundle", "indicators"}:
        raise TrialError(f"{run.name}: only {watching or 'no monitors'} were attached")
    expected, lengths = Counter(), {}
    for task in tasks:
        monitor = task.monitor_spec.build()
        lengths |= {(name, task.monitor_spec.model): monitor.length for name in task.names}
        for anchor, first, end in stretches:
            starts = [s for s in range(anchor, end - monitor.length + 1, monitor.hop) if s >= first]
            expected.update(
                (name, task.monitor_spec.model, s) for name in task.names for s in starts
            )
    with store.link.reading() as connection:
        rows = connection.execute(text(_ROWS), {"run_id": run.name}).all()
    found = Counter(tuple(row[:3]) for row in rows)
    if errors := [row for row in rows if row.status == "error"]:
        raise TrialError(f"{run.name}: {len(errors)} rows are errors, such as {errors[0]}")
    if unscored := expected - found:
        raise TrialError(
            f"{run.name}: {len(unscored)} windows have no row, such as {min(unscored)}"
        )
    for channel, model, start in found - expected:
        # A window that was scored before its samples were destroyed keeps its row.
        end = start + lengths[channel, model]
        if not damaged or any(first <= start and end <= stop for _, first, stop in stretches):
            raise TrialError(f"{run.name}: a row too many: {channel}, {model}, {start}")
    return len(rows)
