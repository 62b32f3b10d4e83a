"""The thread that reads back from the disk whatever was recorded and not scored."""

import logging
import queue
import threading
from collections.abc import Callable, Iterable
from pathlib import Path

from daq_service.errors import InputError
from daq_service.pipeline.backlog import Book, Hole, Ledger
from daq_service.pipeline.database_writer import Scribe
from daq_service.pipeline.run_folder_writer import Clerk
from daq_service.pipeline.workers import Ticket
from daq_service.recording.run import Run, list_runs, open_run
from daq_service.scoring.attachments import attach, attached_tasks
from daq_service.scoring.jobs import monitor_for
from daq_service.scoring.planning import Planner
from daq_service.scoring.slicing import Slicer
from daq_service.scoring.tasks import Task, builtin_tasks
from daq_service.store.database import Store, StoreError
from rigwatch_drivers.block import SourceInfo
from rigwatch_models.errors import ModelError

log = logging.getLogger(__name__)

IDLE_S = 0.05
RETRY_S = 1.0
BATCH_BYTES = 1 << 20  # a live window waits for at most one such job
BATCHES_PER_TURN = 32  # then the next task reads the same part of the run, still in the cache


class CatchUp:
    def __init__(
        self,
        store: Store,
        parts: tuple[Ledger, Clerk, Scribe],
        tickets: "queue.Queue[Ticket]",
        planner: Callable[[], Planner],
    ) -> None:
        self.troubles: dict[str, str] = {}  # by run: why it cannot be finished
        self._store = store
        self._ledger, self._clerk, self._scribe = parts
        self._tickets = tickets
        self._planner = planner
        self._runs: dict[str, Run] = {}
        self._finished: set[str] = set()
        self._shrunk: set[Path] = set()
        self._leaving = threading.Event()

    def recover(self, runs_dir: Path) -> None:
        """Take on the runs that earlier processes left unfinished. Call it before acquiring."""
        self._finished = self._store.finished_runs()
        for path in list_runs(runs_dir):
            self.adopt(path)

    def adopt(self, run_path: Path) -> None:
        """Take on a run that is no longer being recorded."""
        if run_path.name not in self._finished:
            self._ledger.book(run_path.name, run_path, recording=False)

    def scored(self, run_id: str, source: str, first_sample: int, end_sample: int) -> bool:
        """Whether every window that touches these samples has its rows."""
        book = next((book for book in self._ledger.books() if book.run_id == run_id), None)
        if book is None:
            return run_id in self._finished
        return (
            source in book.reached
            and (book.recording or book.sealed)
            and not self._ledger.owes(book, source, first_sample, end_sample)
        )

    def shrunk(self, run_paths: Iterable[Path]) -> None:
        """These runs have let samples go, which the database is to list."""
        self._shrunk.update(run_paths)

    def stop(self) -> None:
        self._leaving.set()

    def run(self) -> None:
        while not self._leaving.is_set():
            book = None
            try:
                for book in self._ledger.books():
                    self._advance(book)
                book = None
                self.list_losses()
                hole = self._ledger.next_hole() if self._scribe.has_room else None
                if hole:
                    book = hole.account.book
                    self._read_back(hole)
                else:
                    self._leaving.wait(IDLE_S)
            except StoreError:
                self._leaving.wait(RETRY_S)
            except (InputError, ModelError, OSError) as error:
                self._set_aside(book, error)

    def list_losses(self) -> None:
        for path in list(self._shrunk):
            self._shrunk.discard(path)
            try:
                self._store.index_edits(self._runs.get(path.name) or open_run(path))
            except StoreError:
                self._shrunk.add(path)
                raise

    def _set_aside(self, book: Book | None, error: Exception) -> None:
        if (
            book
            and not book.recording
            and (not isinstance(error, OSError) or not book.path.exists())
        ):
            if book.path.exists():
                log.warning("run %s cannot be scored: %s", book.run_id, error)
                self.troubles[book.run_id] = str(error)
            self._forget(book)
        else:
            self._leaving.wait(RETRY_S)

    def _forget(self, book: Book) -> None:
        self._ledger.forget(book)
        self._runs.pop(book.run_id, None)

    def _run(self, book: Book) -> Run:
        if book.run_id not in self._runs:
            self._runs[book.run_id] = open_run(book.path)
        return self._runs[book.run_id]

    def _advance(self, book: Book) -> None:
        if book.recording or not self._clerk.idle:
            return
        if not book.sealed and not self._run(book).live:
            self._seal(book, self._run(book))
        if book.sealed and not self._ledger.owes(book):
            self._store.index_run(self._run(book))
            self._store.finish_run(book.run_id)
            self._finished.add(book.run_id)
            self._forget(book)

    def _seal(self, book: Book, run: Run) -> None:
        """The run has ended: learn from its folder and the database all that it still owes."""
        for info in run.sources.values():
            self._attach_missing(run, info)
            book.reached[info.name] = max(book.reached.get(info.name, 0), run.extent(info.name)[1])
        unknown = [pair for pair in attached_tasks(run.path) if pair[0].key not in book.accounts]
        scored = self._store.scored(book.run_id) if unknown else {}
        for task, starts in unknown:
            for span in scored.get(task.key, ()):
                starts.remove(*span)
            if next(starts.within(0, book.reached.get(task.source, 0)), None):
                monitor = monitor_for(task.recipe)
                self._ledger.own(book, task, monitor.length, monitor.hop, starts)
        book.sealed = True

    def _attach_missing(self, run: Run, info: SourceInfo) -> None:
        """For a source that no service saw, or that one died over. Indicators are attached last."""
        known = [task for task, _ in attached_tasks(run.path) if task.source == info.name]
        if _indicated(known) >= _indicated(builtin_tasks(info, None, None)):
            return
        try:
            planned = self._planner().tasks(run.header, info)
        except InputError as error:
            log.warning("run %s gets indicators only: %s", run.name, error)
            planned = builtin_tasks(info, None, None)
        for task in planned:
            if task.key not in {each.key for each in known}:
                attach(run.path, task, 0)

    def _read_back(self, hole: Hole) -> None:
        account = hole.account
        slicer = Slicer(
            account.task, account.length, account.hop, hole.first_sample, hole.end_sample
        )
        end = hole.end_sample + account.length - 1
        batches = 0
        for block in self._run(account.book).blocks(account.task.source, hole.first_sample, end):
            slicer.feed(block)
            if slicer.held_bytes >= BATCH_BYTES:
                self._hand_over(Ticket(account, slicer.take(), live=False))
                batches += 1
                if batches == BATCHES_PER_TURN or self._leaving.is_set():
                    return
        self._hand_over(Ticket(account, slicer.take(hole.end_sample), live=False))

    def _hand_over(self, ticket: Ticket) -> None:
        self._ledger.claim(ticket.account, ticket.batch.first_sample, ticket.batch.end_sample)
        while not self._leaving.is_set():
            try:
                return self._tickets.put(ticket, timeout=RETRY_S / 5)
            except queue.Full:
                continue
        return None


def _indicated(tasks: list[Task]) -> set[str]:
    return {name for task in tasks if task.recipe.kind == "indicators" for name in task.names}
