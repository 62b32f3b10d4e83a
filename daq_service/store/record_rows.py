"""Puts what a run holds beside its samples into the tables. Repeating it changes nothing."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from typing import Any

from sqlalchemy import Connection, Table, delete, select

from daq_service.recording.annotations import AlarmChange, Edit
from daq_service.recording.records import DriveLog, Event, Gap, Record, RunEnd, RunHeader, StepLog
from daq_service.store import tables
from daq_service.store.columns import fields_of
from daq_service.store.link import put
from rigwatch_drivers.block import SourceInfo

Storable = RunHeader | RunEnd | AlarmChange | Record

# A table, the columns that replace those of an earlier row with the same key, and the row.
_Entry = tuple[Table, tuple[str, ...], dict[str, Any]]

_LABELS = ("specimen", "label", "severity")
_READOUTS = ("speed_rpm", "frequency_hz", "current_a", "torque_nm", "power_w", "heatsink_c")


def add_records(connection: Connection, run_id: str, records: Iterable[Storable]) -> None:
    batches: dict[tuple[Table, tuple[str, ...]], list[dict[str, Any]]] = {}
    for record in records:
        for table, updated, row in _entries(record):
            batches.setdefault((table, updated), []).append(row | {"run_id": run_id})
    for (table, updated), rows in batches.items():
        put(connection, table, rows, *updated)


def replace_edits(connection: Connection, run_id: str, edits: Sequence[Edit]) -> None:
    """Store the combined effect of the edits, for the run and for each of its steps."""
    log, corrections = tables.step_log.c, tables.corrections
    connection.execute(delete(corrections).where(corrections.c.run_id == run_id))
    steps = connection.execute(select(log.step, log.repeat).where(log.run_id == run_id).distinct())
    rows = []
    for step, repeat in [(None, None), *steps]:
        applying = [e for e in edits if e.step in (None, step) and e.repeat in (None, repeat)]
        net = dict.fromkeys((*_LABELS, "exclude", "note"))
        for edit in applying:
            net |= {k: v for k, v in fields_of(edit, *net).items() if v is not None}
        if applying:
            net["excluded"] = net.pop("exclude")
            rows.append(net | {"run_id": run_id, "step": step or 0})
    put(connection, corrections, rows)


def _entries(record: Storable) -> Iterator[_Entry]:
    row: dict[str, Any]
    match record:
        case RunHeader():
            row = fields_of(record, "kind", "started_ns", "replay_of", *_LABELS)
            row.update(rig=record.rig_name, schedule=(record.schedule or {}).get("name"))
            yield tables.run_log, tuple(row), row
        case RunEnd():
            row = {"ended_ns": record.time_ns, "outcome": record.outcome, "cause": record.cause}
            yield tables.run_log, tuple(row), row
        case SourceInfo():
            source = {"source": record.name, **fields_of(record, "sample_rate_hz", "simulated")}
            for channel in record.channels:
                row = source | fields_of(channel, "kind", "unit")
                yield tables.channel_log, tuple(row), row | {"channel": channel.name}
        case StepLog():
            row = asdict(record)
            row["started_ns"], row["ended_ns"] = row.pop("time_ns"), row.pop("end_ns")
            yield tables.step_log, () if record.end_ns is None else ("ended_ns", "completed"), row
        case DriveLog():
            row = {
                **fields_of(record, "time_ns", "commanded_rpm", "load_percent"),
                **fields_of(record.reading, "status_word", "tripped", *_READOUTS),
                "alarms": "; ".join(record.reading.alarms) or None,
                "warnings": "; ".join(record.reading.warnings) or None,
            }
            yield tables.drive_log, (), row
        case Event():
            checksum = zlib.crc32(f"{record.kind} {record.text}".encode(errors="replace"))
            yield tables.event_log, (), asdict(record) | {"checksum": checksum}
        case Gap():
            updated = () if record.end_sample is None else ("end_sample", "cause")
            yield tables.gap_log, updated, asdict(record)
        case AlarmChange():
            yield tables.alarm_log, (), asdict(record)
