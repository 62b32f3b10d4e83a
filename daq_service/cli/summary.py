"""What a command prints when the windows are scored."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

from daq_service.cli.output import print_table, say
from daq_service.recording.run import open_run
from daq_service.scoring.attachments import attached_tasks
from daq_service.scoring.jobs import monitor_for
from daq_service.settings.rig import Rig

MAX_STEP_LINES = 200
MAX_NOTES = 12
STEP_COLUMNS = ("step", "channel", "rpm", "load %", "label", "severity", "anomaly", "withheld")


@dataclass(slots=True)
class _Counts:
    statuses: Counter[str] = field(default_factory=Counter)
    labels: Counter[str] = field(default_factory=Counter)
    severities: list[float] = field(default_factory=list)
    anomaly_scores: list[float] = field(default_factory=list)


class Tally:
    """One line for each recording and channel."""

    def __init__(self) -> None:
        self._counts: dict[tuple[str, str], _Counts] = defaultdict(_Counts)

    def count(self, name: str, estimate: Mapping[str, Any]) -> None:
        """`estimate` has the columns of the `estimates` view."""
        counts = self._counts[name, estimate["channel"]]
        counts.statuses[estimate["status"]] += 1
        if estimate["label"] is not None:
            counts.labels[estimate["label"]] += 1
        if estimate["severity"] is not None:
            counts.severities.append(estimate["severity"])
        if estimate["anomaly_score"] is not None:
            counts.anomaly_scores.append(estimate["anomaly_score"])

    def print(self) -> None:
        if not self._counts:
            return
        print_table(
            ("file", "channel", "windows", "label", "severity", "anomaly", "withheld"),
            (
                (
                    *place,
                    c.statuses.total(),
                    _shares(c.labels.most_common(2), c.statuses.total()),
                    median(c.severities) if c.severities else None,
                    median(c.anomaly_scores) if c.anomaly_scores else None,
                    _shares(
                        [s for s in c.statuses.most_common() if s[0] != "ok"], c.statuses.total()
                    ),
                )
                for place, c in self._counts.items()
            ),
        )


def _shares(counts: list[tuple[str, int]], total: int) -> str | None:
    return ", ".join(f"{name} {100 * count / total:.0f} %" for name, count in counts) or None


def print_run(rig: Rig, run_id: str) -> None:
    """A run's results by step, and where they are."""
    from daq_service.store.database import Store
    from daq_service.store.history import History

    run = open_run(rig.runs_dir / run_id)
    with Store(rig.database_url) as store:
        history = History(store)
        lines = _step_lines(history.step_estimates(run_id))
        if not lines:
            tally = Tally()
            for row in history.estimates(run_id):
                tally.count(Path(run.header.replay_of or run_id).name, row)
            tally.print()
        findings = history.findings(run_id)
        scored = {each["model"] for each in history.series(run_id=run_id)}
        alarms = [a for a in history.alarms(run_id=run_id) if a.change == "raised"]
    if lines:
        print_table(STEP_COLUMNS, lines[:MAX_STEP_LINES])
    for found in findings[:MAX_NOTES]:
        say(f"Finding on {found['channel']}: {found['part']}, {found['fault']}")
    specs = {task.monitor_spec.model: task.monitor_spec for task, _ in attached_tasks(run.path)}
    for model in sorted(specs.keys() - scored):
        window_s = monitor_for(specs[model]).length / specs[model].sample_rate_hz
        say(f"No results from {model}: it needs {window_s:.3g} s without a gap.")
    if alarms:
        say(f"Alarms raised: {len({alarm.alarm_id for alarm in alarms})}.")
    end = run.end
    where = "the database" if rig.database else rig.data_dir / "rigwatch.db"
    origin = f" from {Path(run.header.replay_of).name}" if run.header.replay_of else ""
    say(f"Run {run_id}{origin}: {end.outcome if end else 'cut off'}. Results: {where}")


def _step_lines(estimates: list[dict[str, Any]]) -> list[tuple[object, ...]]:
    """One line for each step and channel, with what any of its models says."""
    merged: dict[tuple[int, str], dict[str, Any]] = defaultdict(dict)
    for row in estimates:
        line = merged[row["step"], row["channel"]]
        withheld = max(row["withheld"], line.get("withheld", 0))
        line.update(
            {key: value for key, value in row.items() if value is not None}, withheld=withheld
        )
    return [
        (
            *place,
            *(round(line[key]) if key in line else None for key in ("speed_rpm", "load_percent")),
            *map(line.get, ("label", "severity_median", "anomaly_score_median")),
            f"{100 * line['withheld']:.0f} %",
        )
        for place, line in sorted(merged.items())
    ]
