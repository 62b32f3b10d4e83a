"""The thread between acquisition's blocks, the workers and the database."""

import queue
import time
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from pathlib import Path

import zmq

from daq_service.acquisition.protocol import FEED, FEED_QUEUE, Fed
from daq_service.errors import InputError
from daq_service.pipeline.backlog import Account, Ledger
from daq_service.pipeline.database_writer import Delivery, Scribe
from daq_service.pipeline.live_scoring import LiveRun
from daq_service.pipeline.recent import Recent
from daq_service.pipeline.run_folder_writer import Clerk
from daq_service.pipeline.workers import Ticket, Workers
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
        parts: tuple[Ledger, Clerk, Scribe, Recent],
        worker_count: int,
        on_rows: Callable[[list[Row]], None],
        *,
        replaying: bool,
    ) -> None:
        self.planner = planner
        self.live: LiveRun | None = None
        self.failure: InputError | None = None
        self.turned_monotonic = time.monotonic()
        self.late: queue.Queue[Ticket] = queue.Queue(2 * worker_count)
        self._runs_dir = runs_dir
        self._ledger, self._clerk, self._scribe, self._recent = parts
        self._on_rows = on_rows
        self._replaying = replaying
        self._calls: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._lanes: dict[tuple[Account, bool], deque[tuple[float, Ticket]]] = {}
        self._live_bytes = 0
        self._late_tickets = 0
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
                    self._live_bytes < REPLAY_BYTES and self._scribe.has_room
                )
                poller.register(self._feed, zmq.POLLIN if reading else 0)
                if self._feed in dict(poller.poll(POLL_MS)):
                    self._read_feed()
                while not self._calls.empty():
                    self._calls.get()()
                while self._late_tickets < self.late.maxsize and not self.late.empty():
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
                self._scribe.note(fed.run_id, fed.entry)
                if isinstance(fed.entry, Gap) and fed.entry.end_sample is None:
                    live.gaps[fed.entry.source] = live.gaps.get(fed.entry.source, 0) + 1
                elif isinstance(fed.entry, RunEnd):
                    self._close_run()
        if self.live:
            self._submit(self.live.cut())

    def _run_of(self, fed: Fed) -> LiveRun:
        if self.live is None or self.live.book.run_id != fed.run_id:
            self._close_run()
            book = self._ledger.book(fed.run_id, self._runs_dir / fed.run_id, recording=True)
            header = fed.entry if isinstance(fed.entry, RunHeader) else None
            with suppress(InputError, OSError):
                header = header or open_run(book.path).header
            self.live = LiveRun(book, header, self._ledger, self._clerk)
        return self.live

    def _planned(self, live: LiveRun, info: SourceInfo) -> bool:
        if info.name not in live.sources and not self.failure:
            try:
                live.plan(info, self.planner)
            except (InputError, ModelError) as error:
                self.failure = InputError(str(error))
        return info.name in live.sources and not self.failure

    def _close_run(self) -> None:
        if self.live:
            self._submit(self.live.cut())
            self._ended.append(self.live.book.run_id)
            self.live.close()
            self.live = None

    def _submit(self, tickets: Iterable[Ticket]) -> None:
        for ticket in tickets:
            lane = self._lanes.setdefault((ticket.account, ticket.live), deque())
            lane.append((time.monotonic(), ticket))
            self._count(ticket, 1)
            self.workers.submit(ticket)

    def _count(self, ticket: Ticket, sign: int) -> None:
        if ticket.live:
            self._live_bytes += sign * ticket.batch.samples.nbytes
        else:
            self._late_tickets += sign

    def _deliver(self) -> None:
        """Each task's rows leave in order, because alarms count how long a state has lasted."""
        now, abandoned = time.monotonic(), False
        for key, lane in list(self._lanes.items()):
            while lane:
                since, ticket = lane[0]
                batch = ticket.batch
                span = batch.first_sample, batch.end_sample
                if ticket.complete:
                    results = [ticket.results[index] for index in range(len(batch.samples))]
                    rows = batch.rows(ticket.account.book.run_id, results)
                    if ticket.live:
                        self._recent.add_rows(rows)
                    # Alarms first: samples may be let go as soon as their rows are committed.
                    self._on_rows(rows)
                    self._scribe.deliver(
                        Delivery(ticket.account, *span, rows, ticket.read_monotonic)
                    )
                elif (
                    ticket.live
                    and not self._replaying
                    and (now - since > LIVE_PATIENCE_S or self._live_bytes > LIVE_BYTES)
                ):
                    ticket.abandoned = abandoned = True
                    self._ledger.give_back(ticket.account, *span)
                else:
                    break
                self._count(lane.popleft()[1], -1)
            if not lane:
                del self._lanes[key]
        if abandoned:
            self.workers.drop_abandoned()
