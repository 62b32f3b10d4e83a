"""A scored window as users see it, in `estimates` and in `score --json`."""

from datetime import UTC, datetime, timedelta
from typing import Any

from daq_service.scoring.results import Row

ESTIMATE_COLUMNS = (
    "run_id",
    "channel",
    "model",
    "first_sample",
    "time",
    "status",
    "label",
    "confidence",
    "severity",
    "anomaly_score",
    "speed_rpm",
    "load_percent",
    "step",
    "repeat",
    "specimen",
    "detail",
)

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def moment_text(moment: datetime) -> str:
    """As SQLite's views give it. The space keeps comparisons with `datetime('now')` right."""
    return moment.astimezone(UTC).isoformat(" ", "microseconds")


def utc_text(time_ns: int) -> str:
    return moment_text(_EPOCH + timedelta(microseconds=time_ns // 1000))


def window_fields(row: Row) -> dict[str, Any]:
    """The columns that differ from one window of a monitor to the next, except the time."""
    result = row.result
    trusted = result.status == "ok"
    return {
        "first_sample": int(row.first_sample),
        "status": result.status,
        "label": result.label if trusted else None,
        "confidence": result.confidence,
        "severity": result.severity if trusted else None,
        "anomaly_score": result.anomaly_score,
        "speed_rpm": row.speed_rpm,
        "load_percent": row.load_percent,
        "step": row.step,
        "repeat": row.repeat,
        "specimen": row.specimen,
        "detail": result.detail,
    }


def estimate_fields(row: Row) -> dict[str, Any]:
    fields = window_fields(row)
    fields.update(
        run_id=row.run_id, channel=row.channel, model=row.model, time=utc_text(int(row.time_ns))
    )
    return {name: fields[name] for name in ESTIMATE_COLUMNS}
