"""The live path of the run being recorded: blocks in, tickets out."""

from collections.abc import Iterator
from functools import partial

from daq_service.pipeline.backlog import Account, Book, Ledger
from daq_service.pipeline.run_folder_writer import Clerk
from daq_service.pipeline.workers import JOB_BYTES, Ticket
from daq_service.recording.ranges import Ranges
from daq_service.recording.records import RunHeader
from daq_service.scoring.attachments import ENDLESS, attach, detach
from daq_service.scoring.jobs import monitor_for
from daq_service.scoring.planning import Planner
from daq_service.scoring.slicing import Slicer
from daq_service.scoring.tasks import Task
from rigwatch_drivers.block import Block, SourceInfo


class LiveRun:
    """Used by the dispatcher's thread."""

    def __init__(self, book: Book, header: RunHeader | None, ledger: Ledger, clerk: Clerk) -> None:
        self.book = book
        self.header = header
        self.gaps: dict[str, int] = {}
        self.sources: dict[str, SourceInfo] = {}
        self._ledger = ledger
        self._clerk = clerk
        self._slicers: dict[str, dict[Account, Slicer]] = {}
        self._read_monotonic: dict[str, float] = {}

    def accounts(self) -> list[Account]:
        """Safe from any thread, like `expected`."""
        return [account for slicers in list(self._slicers.values()) for account in list(slicers)]

    def expected(self) -> dict[tuple[str, str], float]:
        """The longest wait for a result, in seconds, by (channel, model)."""
        return {
            (name, a.task.recipe.model): max(a.length, a.hop) / a.task.recipe.sample_rate_hz
            for a in self.accounts()
            for name in a.task.names
        }

    def plan(self, info: SourceInfo, planner: Planner) -> None:
        """Start the planner's tasks on a source, and end any others. Call `cut` first."""
        tasks = {task.key: task for task in planner.tasks(self.header, info)}
        slicers = self._slicers.setdefault(info.name, {})
        self.sources[info.name] = info
        border = self.book.reached.get(info.name, 0)
        for account in [account for account in slicers if account.task.key not in tasks]:
            del slicers[account]
            self._ledger.settle(account, border, ENDLESS)
            account.live_frontier = ENDLESS
            self._clerk.later(self.book.path, partial(detach, self.book.path, account.task, border))
        running = {account.task.key for account in slicers}
        for task in (task for key, task in tasks.items() if key not in running):
            account = self._open_account(task, border)
            slicers[account] = Slicer(task, account.length, account.hop, border)

    def feed(self, block: Block, read_monotonic: float) -> Iterator[Ticket]:
        slicers = self._slicers[block.source]
        if block.first_sample != self.book.reached.get(block.source, 0):
            # A gap, or blocks that were not passed on. Catch-up will see which.
            for account, slicer in slicers.items():
                yield self._ticket(account, slicer)
                slicer.skip_to(block.first_sample)
        self._read_monotonic[block.source] = read_monotonic
        for account, slicer in slicers.items():
            slicer.feed(block)
            if slicer.held_bytes >= JOB_BYTES:
                yield self._ticket(account, slicer)
        self.book.reached[block.source] = block.end_sample

    def cut(self) -> Iterator[Ticket]:
        for slicers in self._slicers.values():
            for account, slicer in slicers.items():
                if slicer.held_bytes:
                    yield self._ticket(account, slicer)

    def close(self) -> None:
        """Call `cut` first. Catch-up takes whatever is left."""
        for account in self.accounts():
            account.live_frontier = ENDLESS
        self.book.recording = False

    def _open_account(self, task: Task, border: int) -> Account:
        monitor = monitor_for(task.recipe)
        account = self._ledger.own(self.book, task, monitor.length, monitor.hop, Ranges())
        account.live_frontier = border
        self._ledger.own(self.book, task, monitor.length, monitor.hop, Ranges([(border, ENDLESS)]))
        self._clerk.later(self.book.path, partial(attach, self.book.path, task, border))
        return account

    def _ticket(self, account: Account, slicer: Slicer) -> Ticket:
        batch = slicer.take()
        self._ledger.claim(account, batch.first_sample, batch.end_sample)
        account.live_frontier = batch.end_sample
        return Ticket(account, batch, True, self._read_monotonic.get(account.task.source))
