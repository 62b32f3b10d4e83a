"""A scored window as users see it, in `estimates` and in `score --json`."""

from datetime import UTC, datetime, timedelta
from typing import Any

from daq_service.scoring.results import Row

_KEY = ("run_id", "channel", "model", "first_sample")
_OF_RESULT = ("status", "label", "confidence", "severity", "anomaly_score")
_CONDITIONS = ("speed_rpm", "load_percent", "step", "repeat", "specimen")
ESTIMATE_COLUMNS = (*_KEY, "time", *_OF_RESULT, *_CONDITIONS, "detail")

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def moment_text(moment: datetime) -> str:
    """As SQLite's views give it. The space keeps comparisons with `datetime('now')` right."""
    return moment.astimezone(UTC).isoformat(" ", "microseconds")


def utc_text(time_ns: int) -> str:
    return moment_text(_EPOCH + timedelta(microseconds=time_ns // 1000))


def fields_of(record: object, *names: str) -> dict[str, Any]:
    return {name: getattr(record, name) for name in names}


def window_fields(row: Row) -> dict[str, Any]:
    """The columns that differ from one window of a monitor to the next, except the time."""
    fields = fields_of(row.result, *_OF_RESULT, "detail") | fields_of(row, *_CONDITIONS)
    if row.result.status != "ok":
        fields.update(label=None, severity=None)
    return fields | {"first_sample": int(row.first_sample)}


def estimate_fields(row: Row) -> dict[str, Any]:
    fields = fields_of(row, *_KEY) | window_fields(row) | {"time": utc_text(int(row.time_ns))}
    return {name: fields[name] for name in ESTIMATE_COLUMNS}
