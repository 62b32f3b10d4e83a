"""The thread between acquisition's blocks, the workers and the database."""

import queue
import time
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from pathlib import Path

import zmq

from daq_service.acquisition.protocol import FEED, FEED_QUEUE, FeedMessage
from daq_service.errors import InputError
from daq_service.pipeline.backlog import Backlog, TaskBacklog
from daq_service.pipeline.database_writer import DatabaseWriter, ScoredBatch
from daq_service.pipeline.live_scoring import LiveScoring
from daq_service.pipeline.recent import Recent
from daq_service.pipeline.run_folder_writer import RunFolderWriter
from daq_service.pipeline.workers import PendingBatch, Workers
from daq_service.processes.sockets import frame_samples, listen, waiting
from daq_service.recording.records import Gap, RunEnd, RunHeader
from daq_service.recording.run import open_run
from daq_service.scoring.planning import Planner
from daq_service.scoring.results import Row
from daq_service.scoring.worker import QUEUE
from rigwatch_drivers.block import SourceInfo
from rigwatch_models.errors import ModelError

POLL_MS = 50
# Live windows that wait longer, or past this size, are left to catch-up: newer ones matter more.
LIVE_PATIENCE_S = 4.0
LIVE_BYTES = 1 << 28
REPLAY_BYTES = 1 << 24  # past this a replay is made to wait, so that its rows come in order


class Dispatcher:
    def __init__(
        self,
        runs_dir: Path,
        planner: Planner,
        parts: tuple[Backlog, RunFolderWriter, DatabaseWriter, Recent],
        worker_count: int,
        on_rows: Callable[[list[Row]], None],
        *,
        replaying: bool,
    ) -> None:
        self.planner = planner
        self.live: LiveScoring | None = None
        self.failure: InputError | None = None
        self.turned_monotonic = time.monotonic()
        self.late: queue.Queue[PendingBatch] = queue.Queue(2 * worker_count)
        self._runs_dir = runs_dir
        self._backlog, self._folder_writer, self._database_writer, self._recent = parts
        self._on_rows = on_rows
        self._replaying = replaying
        self._calls: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._lanes: dict[tuple[TaskBacklog, bool], deque[tuple[float, PendingBatch]]] = {}
        self._live_bytes = 0
        self._late_pending_batches = 0
        self._ended: deque[str] = deque(maxlen=8)
        self._leaving = False
        self._sockets = ExitStack()
        self._feed, self.feed_endpoint = self._sockets.enter_context(listen(zmq.PULL, FEED_QUEUE))
        self._jobs, endpoint = self._sockets.enter_context(listen(zmq.ROUTER, QUEUE))
        self.workers = Workers(self._jobs, endpoint, worker_count)

    def stop(self) -> None:
        self._leaving = True

    def acquisition_ended(self) -> Future[object]:
        """Takes in what it had still sent, and closes its run."""

        def close() -> None:
            while self._feed.poll(0):
                self._read_feed()
            self._close_run()

        return self._call(close)

    def replan(self, planner: Planner) -> Future[object]:
        """Switch to other monitors at the latest block. They must suit every open source."""

        def switch() -> None:
            self.planner = planner
            if live := self.live:
                self._submit(live.cut())
                for info in list(live.sources.values()):
                    live.plan(info, planner)

        return self._call(switch)

    def run(self) -> None:
        poller = zmq.Poller()
        poller.register(self._jobs, zmq.POLLIN)
        with self._sockets:
            while not self._leaving:
                reading = not self._replaying or (
                    self._live_bytes < REPLAY_BYTES and self._database_writer.has_room
                )
                poller.register(self._feed, zmq.POLLIN if reading else 0)
                if self._feed in dict(poller.poll(POLL_MS)):
                    self._read_feed()
                while not self._calls.empty():
                    self._calls.get()()
                while self._late_pending_batches < self.late.maxsize and not self.late.empty():
                    self._submit([self.late.get()])
                self.workers.exchange()
                self._deliver()
                self.turned_monotonic = time.monotonic()
            self.workers.close()

    def _call(self, action: Callable[[], object]) -> Future[object]:
        done: Future[object] = Future()
        self._calls.put(lambda: done.set_result(action()))
        return done

    def _read_feed(self) -> None:
        for header, *frames in waiting(self._feed, FEED_QUEUE):
            fed = FEED.decode(header.bytes)
            if fed.run_id in self._ended:
                continue
            live = self._run_of(fed)
            if fed.block:
                info = fed.block.source
                block = fed.block.block(frame_samples(frames[0], (len(info.channels), -1)))
                if self._planned(live, info):
                    self._submit(live.feed(block, fed.block.read_monotonic))
                self._recent.add_block(info, block)
            elif fed.entry:
                self._database_writer.note(fed.run_id, fed.entry)
                if isinstance(fed.entry, Gap) and fed.entry.end_sample is None:
                    live.gaps[fed.entry.source] = live.gaps.get(fed.entry.source, 0) + 1
                elif isinstance(fed.entry, RunEnd):
                    self._close_run()
        if self.live:
            self._submit(self.live.cut())

    def _run_of(self, fed: FeedMessage) -> LiveScoring:
        if self.live is None or self.live.run_backlog.run_id != fed.run_id:
            self._close_run()
            run_backlog = self._backlog.run_backlog(
                fed.run_id, self._runs_dir / fed.run_id, recording=True
            )
            header = fed.entry if isinstance(fed.entry, RunHeader) else None
            with suppress(InputError, OSError):
                header = header or open_run(run_backlog.path).header
            self.live = LiveScoring(run_backlog, header, self._backlog, self._folder_writer)
        return self.live

    def _planned(self, live: LiveScoring, info: SourceInfo) -> bool:
        if info.name not in live.sources and not self.failure:
            try:
                live.plan(info, self.planner)
            except (InputError, ModelError) as error:
                self.failure = InputError(str(error))
        return info.name in live.sources and not self.failure

    def _close_run(self) -> None:
        if self.live:
            self._submit(self.live.cut())
            self._ended.append(self.live.run_backlog.run_id)
            self.live.close()
            self.live = None

    def _submit(self, pending_batches: Iterable[PendingBatch]) -> None:
        for pending_batch in pending_batches:
            lane = self._lanes.setdefault((pending_batch.task_backlog, pending_batch.live), deque())
            lane.append((time.monotonic(), pending_batch))
            self._count(pending_batch, 1)
            self.workers.submit(pending_batch)

    def _count(self, pending_batch: PendingBatch, sign: int) -> None:
        if pending_batch.live:
            self._live_bytes += sign * pending_batch.batch.samples.nbytes
        else:
            self._late_pending_batches += sign

    def _deliver(self) -> None:
        """Each task's rows leave in order, because alarms count how long a state has lasted."""
        now, abandoned = time.monotonic(), False
        for key, lane in list(self._lanes.items()):
            while lane:
                since, pending_batch = lane[0]
                batch = pending_batch.batch
                span = batch.first_sample, batch.end_sample
                if pending_batch.complete:
                    results = [pending_batch.results[index] for index in range(len(batch.samples))]
                    rows = batch.rows(pending_batch.task_backlog.run_backlog.run_id, results)
                    if pending_batch.live:
                        self._recent.add_rows(rows)
                    # Alarms first: samples may be let go as soon as their rows are committed.
                    self._on_rows(rows)
                    self._database_writer.deliver(
                        ScoredBatch(
                            pending_batch.task_backlog, *span, rows, pending_batch.read_monotonic
                        )
                    )
                elif (
                    pending_batch.live
                    and not self._replaying
                    and (now - since > LIVE_PATIENCE_S or self._live_bytes > LIVE_BYTES)
                ):
                    pending_batch.abandoned = abandoned = True
                    self._backlog.give_back(pending_batch.task_backlog, *span)
                else:
                    break
                self._count(lane.popleft()[1], -1)
            if not lane:
                del self._lanes[key]
        if abandoned:
            self.workers.drop_abandoned()
