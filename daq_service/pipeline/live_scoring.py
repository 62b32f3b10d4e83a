"""Cuts the blocks of the run being recorded into batches for the workers."""

from collections.abc import Iterator
from functools import partial

from daq_service.pipeline.backlog import Backlog, RunBacklog, TaskBacklog, TaskSpan
from daq_service.pipeline.run_folder_writer import RunFolderWriter
from daq_service.pipeline.workers import JOB_BYTES, PendingBatch
from daq_service.recording.ranges import Ranges
from daq_service.recording.records import RunHeader
from daq_service.scoring.attachments import ENDLESS, attach, detach
from daq_service.scoring.planning import Planner
from daq_service.scoring.slicing import Slicer
from rigwatch_drivers.block import Block, SourceInfo


class LiveScoring:
    """Used by the dispatcher's thread."""

    def __init__(
        self,
        run: RunBacklog,
        header: RunHeader | None,
        backlog: Backlog,
        folder_writer: RunFolderWriter,
    ) -> None:
        self.run = run
        self.header = header
        self.gaps: dict[str, int] = {}
        self.sources: dict[str, SourceInfo] = {}
        self._backlog = backlog
        self._folder_writer = folder_writer
        self._slicers: dict[str, dict[TaskBacklog, Slicer]] = {}
        self._read_monotonic: dict[str, float] = {}

    def expected(self) -> dict[tuple[str, str], float]:
        """The longest wait for a result, in seconds, by (channel, model). Thread-safe."""
        return {
            (name, owner.task.monitor_spec.model): max(owner.length, owner.hop)
            / self.sources[source].sample_rate_hz
            for source, slicers in list(self._slicers.items())
            for owner in list(slicers)
            for name in owner.task.names
        }

    def plan(self, info: SourceInfo, planner: Planner) -> None:
        """Start the planner's tasks on a source, and end any others. Call `cut` first."""
        tasks = {task.key: task for task in planner.tasks(self.header, info)}
        slicers = self._slicers.setdefault(info.name, {})
        self.sources[info.name] = info
        border, path = self.run.reached.get(info.name, 0), self.run.path
        for owner in [owner for owner in slicers if owner.task.key not in tasks]:
            del slicers[owner]
            self._backlog.remove(TaskSpan(owner, border, ENDLESS))
            owner.live_frontier = ENDLESS
            self._folder_writer.later(path, partial(detach, path, owner.task, border))
        running = {owner.task.key for owner in slicers}
        for task in (task for key, task in tasks.items() if key not in running):
            owner = self._backlog.add_task(self.run, task, Ranges([(border, ENDLESS)]), border)
            self._folder_writer.later(path, partial(attach, path, task, border))
            slicers[owner] = Slicer(task, owner.length, owner.hop, border)

    def feed(self, block: Block, read_monotonic: float) -> Iterator[PendingBatch]:
        slicers = self._slicers[block.source]
        if block.first_sample != self.run.reached.get(block.source, 0):
            # A gap, or blocks that were not passed on. Catch-up reads what the disk has.
            for owner, slicer in slicers.items():
                yield self._claim(owner, slicer)
                slicer.skip_to(block.first_sample)
        self._read_monotonic[block.source] = read_monotonic
        for owner, slicer in slicers.items():
            slicer.feed(block)
            if slicer.held_bytes >= JOB_BYTES:
                yield self._claim(owner, slicer)
        self.run.reached[block.source] = block.end_sample

    def cut(self) -> Iterator[PendingBatch]:
        for slicers in self._slicers.values():
            for owner, slicer in slicers.items():
                if slicer.held_bytes:
                    yield self._claim(owner, slicer)

    def close(self) -> None:
        """Call `cut` first. Catch-up takes whatever is left."""
        for slicers in self._slicers.values():
            for owner in slicers:
                owner.live_frontier = ENDLESS
        self.run.recording = False

    def _claim(self, owner: TaskBacklog, slicer: Slicer) -> PendingBatch:
        read_monotonic = self._read_monotonic.get(owner.task.source)
        pending = PendingBatch(owner, slicer.take(), live=True, read_monotonic=read_monotonic)
        self._backlog.claim(pending.span)
        owner.live_frontier = pending.batch.end_sample
        return pending
