"""The thread that writes to the database. Nobody waits for it."""

import logging
import threading
import time
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import TypeVar

from daq_service.acquisition.protocol import FeedRecord
from daq_service.errors import InputError
from daq_service.pipeline.backlog import Backlog, TaskBacklog
from daq_service.recording.annotations import AlarmChange
from daq_service.recording.run import open_run
from daq_service.scoring.results import Row, Scored
from daq_service.store.database import Store, StoreError
from rigwatch_models.monitor import MonitorKind

log = logging.getLogger(__name__)
Item = TypeVar("Item")

MAX_WAITING_ROWS = 20_000  # more are given back, to be scored again from the disk
MAX_WAITING_RECORDS = 100_000  # older ones are read from the folder when the run is finished
LATENCIES_KEPT = 20_000
RETRY_S = 0.5


@dataclass(frozen=True, slots=True)
class ScoredBatch:
    task_backlog: TaskBacklog
    first_sample: int
    end_sample: int
    rows: list[Row]
    read_monotonic: float | None


def _drain(items: deque[Item]) -> list[Item]:
    return [items.popleft() for _ in range(len(items))]


class DatabaseWriter:
    def __init__(self, store: Store, backlog: Backlog, runs_dir: Path) -> None:
        self.fault: str | None = None
        self.rows_written = 0
        # From reading a live window's last block to committing its row.
        self.latencies_s: deque[tuple[MonitorKind, float]] = deque(maxlen=LATENCIES_KEPT)
        self._store = store
        self._backlog = backlog
        self._runs_dir = runs_dir
        self._scored_batches: deque[ScoredBatch] = deque()
        self._records: deque[tuple[str, FeedRecord | AlarmChange]] = deque(
            maxlen=MAX_WAITING_RECORDS
        )
        self._rows_taken = self._rows_done = 0
        self._indexed: set[str] = set()
        self._wake = threading.Event()
        self._leaving = False

    @property
    def has_room(self) -> bool:
        return self.fault is None and self._rows_taken - self._rows_done < MAX_WAITING_ROWS / 2

    def deliver(self, scored_batch: ScoredBatch) -> None:
        if self._rows_taken - self._rows_done > MAX_WAITING_ROWS:
            self._give_back([scored_batch])
            return
        self._rows_taken += len(scored_batch.rows)
        self._scored_batches.append(scored_batch)
        self._wake.set()

    def note(self, run_id: str, record: FeedRecord | AlarmChange) -> None:
        """Written with the next rows, or within a moment."""
        self._records.append((run_id, record))

    def stop(self) -> None:
        self._leaving = True
        self._wake.set()

    def run(self) -> None:
        noted = 0.0
        while True:
            leaving = self._leaving
            self._wake.clear()
            scored_batches = _drain(self._scored_batches)
            try:
                if scored_batches or self.fault:
                    self._write_rows(scored_batches)
                if leaving or time.monotonic() - noted > RETRY_S:
                    noted = time.monotonic()
                    self._write_records()
            except StoreError as error:
                if self.fault is None:
                    log.warning("%s; the results will be caught up", error)
                self.fault = str(error)
                self._give_back(scored_batches)
                time.sleep(0 if leaving else RETRY_S)
            else:
                if self.fault:
                    log.info("the database works again")
                self.fault = None
            self._rows_done += sum(len(scored_batch.rows) for scored_batch in scored_batches)
            if leaving:
                return
            self._wake.wait(RETRY_S)

    def _write_rows(self, scored_batches: list[ScoredBatch]) -> None:
        spans = [
            Scored(
                d.task_backlog.run_backlog.run_id,
                d.task_backlog.task.key,
                d.first_sample,
                d.end_sample,
            )
            for d in scored_batches
        ]
        self._index(span.run_id for span in spans)
        rows = [row for scored_batch in scored_batches for row in scored_batch.rows]
        self._store.write(rows, spans)
        now = time.monotonic()
        self.rows_written += len(rows)
        for scored_batch in scored_batches:
            self._backlog.mark_stored(
                scored_batch.task_backlog, scored_batch.first_sample, scored_batch.end_sample
            )
            if scored_batch.read_monotonic is not None:
                waited_s = now - scored_batch.read_monotonic
                self.latencies_s.extend((row.kind, waited_s) for row in scored_batch.rows)

    def _write_records(self) -> None:
        records = _drain(self._records)
        try:
            self._index(run_id for run_id, _ in records)
            for run_id, of_run in groupby(records, key=lambda pair: pair[0]):
                if run_id in self._indexed:
                    self._store.write_records(run_id, [record for _, record in of_run])
        except StoreError:
            self._records.extendleft(reversed(records))
            raise

    def _index(self, run_ids: Iterable[str]) -> None:
        """A run must be in the database before its rows, and its header may have been missed."""
        for run_id in set(run_ids) - self._indexed:
            try:
                self._store.index_run(open_run(self._runs_dir / run_id))
            except (InputError, OSError) as error:
                log.debug("%s", error)
            else:
                self._indexed.add(run_id)

    def _give_back(self, scored_batches: list[ScoredBatch]) -> None:
        for scored_batch in scored_batches:
            self._backlog.give_back(
                scored_batch.task_backlog, scored_batch.first_sample, scored_batch.end_sample
            )
