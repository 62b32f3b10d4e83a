"""Copies into the database what it lacks from the SQLite file whose place it has taken.

The results of samples that retention has deleted exist nowhere else.
"""

import logging
import sqlite3
from collections.abc import Iterator
from typing import Any

from sqlalchemy import Table

from daq_service.recording.ranges import merge, subtract
from daq_service.scoring.results import Scored
from daq_service.store import tables
from daq_service.store.link import DatabaseLink, put
from daq_service.store.result_rows import series_ids
from daq_service.store.rollups import mark_stale
from daq_service.store.spans import add_spans, read_spans

log = logging.getLogger(__name__)

_ROWS_AT_ONCE = 5000
_RESULTS = (tables.windows, tables.window_indicators, tables.window_findings)
_LOGS = [
    table
    for table in tables.metadata.tables.values()
    if "run_id" in table.c and table not in (tables.series, tables.scored_spans, tables.run_log)
]


def salvage(old: sqlite3.Connection, link: DatabaseLink) -> None:
    """It may be repeated. A run that cannot be read whole is left to be scored again."""
    try:
        runs = [row for page in _pages(old, tables.run_log, "1", 1) for row in page]
    except sqlite3.Error as error:
        log.warning("nothing can be read from the earlier database: %s", error)
        return
    for run in runs:
        try:
            _copy_run(old, link, run)
        except sqlite3.Error as error:
            log.warning("run %s cannot be read from the earlier database: %s", run["run_id"], error)


def _copy_run(old: sqlite3.Connection, link: DatabaseLink, run: dict[str, Any]) -> None:
    run_id = run["run_id"]
    with link.reading() as connection:
        present = read_spans(connection, run_id)
    lacking = [
        Scored(run_id, row["task"], *span)
        for page in _pages(old, tables.scored_spans, "run_id", run_id)
        for row in page
        for span in subtract(
            [(row["first_sample"], row["end_sample"])], merge(present.get(row["task"], []))
        )
    ]
    if not lacking:
        return
    for page in list(_pages(old, tables.series, "run_id", run_id)):
        for series in page:
            _copy_series(old, link, series)
    for table in _LOGS:
        for page in _pages(old, table, "run_id", run_id):
            with link.writing() as connection:
                put(connection, table, page)
    with link.writing() as connection:  # last, because it says that the rows are there
        put(connection, tables.run_log, [run])
        add_spans(connection, lacking)


def _copy_series(old: sqlite3.Connection, link: DatabaseLink, series: dict[str, Any]) -> None:
    key = series["run_id"], series["channel"], series["model"]
    for table in _RESULTS:
        for page in _pages(old, table, "series_id", series["id"]):
            with link.writing() as connection:
                new_id = series_ids(connection, {key: series["kind"]})[key]
                rows = [row | {"series_id": new_id} for row in page]
                put(connection, table, rows)
                if table is tables.windows:
                    mark_stale(connection, rows)


def _pages(
    old: sqlite3.Connection, table: Table, column: str, value: object
) -> Iterator[list[dict[str, Any]]]:
    cursor = old.execute(f"SELECT * FROM {table.name} WHERE {column} = ?", [value])
    names = [each[0] for each in cursor.description]
    while page := cursor.fetchmany(_ROWS_AT_ONCE):
        yield [dict(zip(names, row, strict=True)) for row in page]
