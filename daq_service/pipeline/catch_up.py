"""The thread that reads back from the disk whatever was recorded and not scored."""

import logging
import queue
import threading
from collections.abc import Callable, Iterable
from pathlib import Path

from daq_service.errors import InputError
from daq_service.pipeline.backlog import Backlog, RunBacklog, UnscoredSpan
from daq_service.pipeline.database_writer import DatabaseWriter
from daq_service.pipeline.run_folder_writer import RunFolderWriter
from daq_service.pipeline.workers import PendingBatch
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
        parts: tuple[Backlog, RunFolderWriter, DatabaseWriter],
        pending_batches: "queue.Queue[PendingBatch]",
        planner: Callable[[], Planner],
    ) -> None:
        self.failures: dict[str, str] = {}  # by run: why it cannot be finished
        self._store = store
        self._backlog, self._folder_writer, self._database_writer = parts
        self._pending_batches = pending_batches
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
            self._backlog.run_backlog(run_path.name, run_path, recording=False)

    def scored(self, run_id: str, source: str, first_sample: int, end_sample: int) -> bool:
        """Whether every window that touches these samples has its rows."""
        run_backlog = next(
            (
                run_backlog
                for run_backlog in self._backlog.run_backlogs()
                if run_backlog.run_id == run_id
            ),
            None,
        )
        if run_backlog is None:
            return run_id in self._finished
        return (
            source in run_backlog.reached
            and (run_backlog.recording or run_backlog.final)
            and not self._backlog.has_pending(run_backlog, source, first_sample, end_sample)
        )

    def shrunk(self, run_paths: Iterable[Path]) -> None:
        """These runs have let samples go, which the database is to list."""
        self._shrunk.update(run_paths)

    def stop(self) -> None:
        self._leaving.set()

    def run(self) -> None:
        while not self._leaving.is_set():
            run_backlog = None
            try:
                for run_backlog in self._backlog.run_backlogs():
                    self._advance(run_backlog)
                run_backlog = None
                self.list_losses()
                unscored = self._backlog.next_unscored() if self._database_writer.has_room else None
                if unscored:
                    run_backlog = unscored.task_backlog.run_backlog
                    self._read_back(unscored)
                else:
                    self._leaving.wait(IDLE_S)
            except StoreError:
                self._leaving.wait(RETRY_S)
            except (InputError, ModelError, OSError) as error:
                self._set_aside(run_backlog, error)

    def list_losses(self) -> None:
        for path in list(self._shrunk):
            self._shrunk.discard(path)
            try:
                self._store.index_edits(self._runs.get(path.name) or open_run(path))
            except StoreError:
                self._shrunk.add(path)
                raise

    def _set_aside(self, run_backlog: RunBacklog | None, error: Exception) -> None:
        if (
            run_backlog
            and not run_backlog.recording
            and (not isinstance(error, OSError) or not run_backlog.path.exists())
        ):
            if run_backlog.path.exists():
                log.warning("run %s cannot be scored: %s", run_backlog.run_id, error)
                self.failures[run_backlog.run_id] = str(error)
            self._forget(run_backlog)
        else:
            self._leaving.wait(RETRY_S)

    def _forget(self, run_backlog: RunBacklog) -> None:
        self._backlog.forget(run_backlog)
        self._runs.pop(run_backlog.run_id, None)

    def _run(self, run_backlog: RunBacklog) -> Run:
        if run_backlog.run_id not in self._runs:
            self._runs[run_backlog.run_id] = open_run(run_backlog.path)
        return self._runs[run_backlog.run_id]

    def _advance(self, run_backlog: RunBacklog) -> None:
        if run_backlog.recording or not self._folder_writer.idle:
            return
        if not run_backlog.final and not self._run(run_backlog).live:
            self._finalise(run_backlog, self._run(run_backlog))
        if run_backlog.final and not self._backlog.has_pending(run_backlog):
            self._store.index_run(self._run(run_backlog))
            self._store.finish_run(run_backlog.run_id)
            self._finished.add(run_backlog.run_id)
            self._forget(run_backlog)

    def _finalise(self, run_backlog: RunBacklog, run: Run) -> None:
        """The run has ended: learn from its folder and the database all that it still owes."""
        for info in run.sources.values():
            self._attach_missing(run, info)
            run_backlog.reached[info.name] = max(
                run_backlog.reached.get(info.name, 0), run.extent(info.name)[1]
            )
        unknown = [
            pair
            for pair in attached_tasks(run.path)
            if pair[0].key not in run_backlog.task_backlogs
        ]
        scored = self._store.scored(run_backlog.run_id) if unknown else {}
        for task, starts in unknown:
            for span in scored.get(task.key, ()):
                starts.remove(*span)
            if next(starts.within(0, run_backlog.reached.get(task.source, 0)), None):
                monitor = monitor_for(task.monitor_spec)
                self._backlog.own(run_backlog, task, monitor.length, monitor.hop, starts)
        run_backlog.final = True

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

    def _read_back(self, unscored: UnscoredSpan) -> None:
        task_backlog = unscored.task_backlog
        slicer = Slicer(
            task_backlog.task,
            task_backlog.length,
            task_backlog.hop,
            unscored.first_sample,
            unscored.end_sample,
        )
        end = unscored.end_sample + task_backlog.length - 1
        batches = 0
        for block in self._run(task_backlog.run_backlog).blocks(
            task_backlog.task.source, unscored.first_sample, end
        ):
            slicer.feed(block)
            if slicer.held_bytes >= BATCH_BYTES:
                self._hand_over(PendingBatch(task_backlog, slicer.take(), live=False))
                batches += 1
                if batches == BATCHES_PER_TURN or self._leaving.is_set():
                    return
        self._hand_over(PendingBatch(task_backlog, slicer.take(unscored.end_sample), live=False))

    def _hand_over(self, pending_batch: PendingBatch) -> None:
        self._backlog.claim(
            pending_batch.task_backlog,
            pending_batch.batch.first_sample,
            pending_batch.batch.end_sample,
        )
        while not self._leaving.is_set():
            try:
                return self._pending_batches.put(pending_batch, timeout=RETRY_S / 5)
            except queue.Full:
                continue
        return None


def _indicated(tasks: list[Task]) -> set[str]:
    return {name for task in tasks if task.monitor_spec.traits.every_channel for name in task.names}
