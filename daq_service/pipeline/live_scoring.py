"""The live path of the run being recorded: blocks in, tickets out."""

from collections.abc import Iterator
from functools import partial

from daq_service.pipeline.backlog import Backlog, RunBacklog, TaskBacklog
from daq_service.pipeline.run_folder_writer import RunFolderWriter
from daq_service.pipeline.workers import JOB_BYTES, PendingBatch
from daq_service.recording.ranges import Ranges
from daq_service.recording.records import RunHeader
from daq_service.scoring.attachments import ENDLESS, attach, detach
from daq_service.scoring.jobs import monitor_for
from daq_service.scoring.planning import Planner
from daq_service.scoring.slicing import Slicer
from daq_service.scoring.tasks import Task
from rigwatch_drivers.block import Block, SourceInfo


class LiveScoring:
    """Used by the dispatcher's thread."""

    def __init__(
        self,
        run_backlog: RunBacklog,
        header: RunHeader | None,
        backlog: Backlog,
        folder_writer: RunFolderWriter,
    ) -> None:
        self.run_backlog = run_backlog
        self.header = header
        self.gaps: dict[str, int] = {}
        self.sources: dict[str, SourceInfo] = {}
        self._backlog = backlog
        self._folder_writer = folder_writer
        self._slicers: dict[str, dict[TaskBacklog, Slicer]] = {}
        self._read_monotonic: dict[str, float] = {}

    def task_backlogs(self) -> list[TaskBacklog]:
        """Safe from any thread, like `expected`."""
        return [
            task_backlog
            for slicers in list(self._slicers.values())
            for task_backlog in list(slicers)
        ]

    def expected(self) -> dict[tuple[str, str], float]:
        """The longest wait for a result, in seconds, by (channel, model)."""
        return {
            (name, a.task.monitor_spec.model): max(a.length, a.hop)
            / a.task.monitor_spec.sample_rate_hz
            for a in self.task_backlogs()
            for name in a.task.names
        }

    def plan(self, info: SourceInfo, planner: Planner) -> None:
        """Start the planner's tasks on a source, and end any others. Call `cut` first."""
        tasks = {task.key: task for task in planner.tasks(self.header, info)}
        slicers = self._slicers.setdefault(info.name, {})
        self.sources[info.name] = info
        border = self.run_backlog.reached.get(info.name, 0)
        for task_backlog in [
            task_backlog for task_backlog in slicers if task_backlog.task.key not in tasks
        ]:
            del slicers[task_backlog]
            self._backlog.mark_stored(task_backlog, border, ENDLESS)
            task_backlog.live_frontier = ENDLESS
            self._folder_writer.later(
                self.run_backlog.path,
                partial(detach, self.run_backlog.path, task_backlog.task, border),
            )
        running = {task_backlog.task.key for task_backlog in slicers}
        for task in (task for key, task in tasks.items() if key not in running):
            task_backlog = self._open_task_backlog(task, border)
            slicers[task_backlog] = Slicer(task, task_backlog.length, task_backlog.hop, border)

    def feed(self, block: Block, read_monotonic: float) -> Iterator[PendingBatch]:
        slicers = self._slicers[block.source]
        if block.first_sample != self.run_backlog.reached.get(block.source, 0):
            # A gap, or blocks that were not passed on. Catch-up will see which.
            for task_backlog, slicer in slicers.items():
                yield self._pending_batch(task_backlog, slicer)
                slicer.skip_to(block.first_sample)
        self._read_monotonic[block.source] = read_monotonic
        for task_backlog, slicer in slicers.items():
            slicer.feed(block)
            if slicer.held_bytes >= JOB_BYTES:
                yield self._pending_batch(task_backlog, slicer)
        self.run_backlog.reached[block.source] = block.end_sample

    def cut(self) -> Iterator[PendingBatch]:
        for slicers in self._slicers.values():
            for task_backlog, slicer in slicers.items():
                if slicer.held_bytes:
                    yield self._pending_batch(task_backlog, slicer)

    def close(self) -> None:
        """Call `cut` first. Catch-up takes whatever is left."""
        for task_backlog in self.task_backlogs():
            task_backlog.live_frontier = ENDLESS
        self.run_backlog.recording = False

    def _open_task_backlog(self, task: Task, border: int) -> TaskBacklog:
        monitor = monitor_for(task.monitor_spec)
        task_backlog = self._backlog.own(
            self.run_backlog, task, monitor.length, monitor.hop, Ranges()
        )
        task_backlog.live_frontier = border
        self._backlog.own(
            self.run_backlog, task, monitor.length, monitor.hop, Ranges([(border, ENDLESS)])
        )
        self._folder_writer.later(
            self.run_backlog.path, partial(attach, self.run_backlog.path, task, border)
        )
        return task_backlog

    def _pending_batch(self, task_backlog: TaskBacklog, slicer: Slicer) -> PendingBatch:
        batch = slicer.take()
        self._backlog.claim(task_backlog, batch.first_sample, batch.end_sample)
        task_backlog.live_frontier = batch.end_sample
        return PendingBatch(
            task_backlog, batch, True, self._read_monotonic.get(task_backlog.task.source)
        )
