"""The thread that writes to the database, and then tells the listeners."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import groupby
from pathlib import Path
from typing import TypeVar

from daq_service.errors import InputError
from daq_service.pipeline.backlog import Backlog
from daq_service.pipeline.workers import ScoredBatch
from daq_service.recording.records import StepLog
from daq_service.recording.run import open_run
from daq_service.scoring.results import Row, Scored
from daq_service.store.database import Store
from daq_service.store.link import StoreError
from daq_service.store.record_rows import Storable
from rigwatch_models.monitor import MonitorKind

log = logging.getLogger(__name__)
Item = TypeVar("Item")

# It is given each row once, after the commit. Rows that were caught up come after newer ones. It
# runs on the writer's thread, so it must pass slow work, such as a network call, to its own thread.
Listener = Callable[[Sequence[Row]], object]

MAX_WAITING_ROWS = 20_000  # more are given back, to be scored again from the disk
MAX_WAITING_RECORDS = 100_000  # older ones are read from the folder when the run is finished
LATENCIES_KEPT = 20_000
RETRY_S = 0.5
STALLED_S = 15.0  # one pass takes longer only if the database, or its disk, hangs
LOSS_SHOWN_S = 5.0  # a loss that is repaired at once must still be seen


def _drain(items: deque[Item]) -> list[Item]:
    return [items.popleft() for _ in range(len(items))]


class DatabaseWriter:
    def __init__(
        self, store: Store, backlog: Backlog, runs_dir: Path, listeners: Sequence[Listener]
    ) -> None:
        self.fault: str | None = None
        self.listener_fault: str | None = None  # why a listener failed on the latest rows
        self.rows_written = 0
        # From reading a live window's last block to committing its row.
        self.latencies_s: deque[tuple[MonitorKind, float]] = deque(maxlen=LATENCIES_KEPT)
        self._store = store
        self._backlog = backlog
        self._runs_dir = runs_dir
        self._listeners = listeners
        self._batches: deque[ScoredBatch] = deque()
        self._records: deque[tuple[str, Storable]] = deque(maxlen=MAX_WAITING_RECORDS)
        self._rows_taken = self._rows_done = 0
        self._indexed: set[str] = set()
        self._wake = threading.Event()
        self._leaving = False
        self._passing = threading.Lock()
        self._passed_monotonic: float | None = None

    @property
    def problem(self) -> str | None:
        """What people are told: the fault, a recent loss of rows, or a write that does not end."""
        now, loss = time.monotonic(), self._store.loss
        if loss and now - loss[1] < LOSS_SHOWN_S:
            return loss[0]
        if fault := self._store.closed_because or self.fault:
            return fault
        if now - (self._passed_monotonic or now) > STALLED_S:
            return f"database {self._store.link.name}: no answer for {STALLED_S:.0f} s"
        return None

    @contextmanager
    def starting_afresh(self) -> Iterator[None]:
        """Nothing is written meanwhile. Afterwards, no run counts as known to the database."""
        with self._passing:
            self._indexed.clear()
            yield

    @property
    def has_room(self) -> bool:
        return self.fault is None and self._rows_taken - self._rows_done < MAX_WAITING_ROWS / 2

    def deliver(self, batch: ScoredBatch) -> None:
        if self._rows_taken - self._rows_done > MAX_WAITING_ROWS:
            self._give_back([batch])
            return
        self._rows_taken += len(batch.rows)
        self._batches.append(batch)
        self._wake.set()

    def note(self, run_id: str, record: Storable) -> None:
        """The record is written within about RETRY_S."""
        self._records.append((run_id, record))

    def stop(self) -> None:
        self._leaving = True
        self._wake.set()

    def run(self) -> None:
        noted = 0.0
        while True:
            self._passed_monotonic = time.monotonic()
            leaving = self._leaving
            self._wake.clear()
            batches = _drain(self._batches)
            try:
                if closed_because := self._store.closed_because:
                    raise StoreError(closed_because)
                with self._passing:
                    if due := leaving or self.fault or time.monotonic() - noted > RETRY_S:
                        noted = time.monotonic()
                        self._store.check()
                    if batches or self.fault:
                        self._write_rows(batches)
                    if due:
                        self._write_records()
            except StoreError as error:
                if self.fault is None:
                    log.warning("%s; the results will be caught up", error)
                self.fault = str(error)
                self._give_back(batches)
                time.sleep(0 if leaving else RETRY_S)
            else:
                if self.fault:
                    log.info("the database works again")
                self.fault = None
            self._rows_done += sum(len(batch.rows) for batch in batches)
            if leaving:
                return
            self._wake.wait(RETRY_S)

    def _write_rows(self, batches: list[ScoredBatch]) -> None:
        spans = [
            Scored(span.owner.run.run_id, span.owner.task.key, span.first_sample, span.end_sample)
            for span in (batch.span for batch in batches)
        ]
        rows = tuple(row for batch in batches for row in batch.rows)
        self._index(span.run_id for span in spans)
        self._store.write(rows, spans)
        now = time.monotonic()
        self.rows_written += len(rows)
        if rows:
            self._tell_listeners(rows)
        for batch in batches:
            self._backlog.commit(batch.span)
            if (read_monotonic := batch.read_monotonic) is not None:
                self.latencies_s.extend((row.kind, now - read_monotonic) for row in batch.rows)

    def _tell_listeners(self, rows: Sequence[Row]) -> None:
        fault = None
        for listener in self._listeners:
            try:
                listener(rows)
            except Exception as error:
                name = getattr(listener, "__qualname__", type(listener).__name__)
                fault = f"the listener {name} failed, and misses stored results: {error!r}"
                if self.listener_fault is None:
                    log.exception("%s", fault)
        self.listener_fault = fault

    def _write_records(self) -> None:
        records = _drain(self._records)
        try:
            self._index(run_id for run_id, _ in records)
            for run_id, of_run in groupby(records, key=lambda pair: pair[0]):
                if run_id in self._indexed:
                    batch = [record for _, record in of_run]
                    self._store.write_records(run_id, batch)
                    if any(isinstance(each, StepLog) and each.end_ns is None for each in batch):
                        self._label_new_step(self._path_of(run_id))
        except StoreError:
            self._records.extendleft(reversed(records))
            raise

    def _label_new_step(self, run_path: Path) -> None:
        """If a person has already edited the run, the new step must still show its own labels."""
        with suppress(InputError, OSError):
            if (run := open_run(run_path)).edits():
                self._store.index_edits(run)

    def _path_of(self, run_id: str) -> Path:
        return self._backlog.path_of(run_id) or self._runs_dir / run_id

    def _index(self, run_ids: Iterable[str]) -> None:
        """A run must be in the database before its rows, and its header may have been missed."""
        for run_id in set(run_ids) - self._indexed:
            try:
                self._store.index_run(open_run(self._path_of(run_id)))
            except (InputError, OSError) as error:
                log.debug("%s", error)
            else:
                self._indexed.add(run_id)

    def _give_back(self, batches: list[ScoredBatch]) -> None:
        for batch in batches:
            self._backlog.give_back(batch.span)
