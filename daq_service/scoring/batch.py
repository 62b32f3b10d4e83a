"""Scoring a whole recording without the service, through the same windows and monitors."""

from collections.abc import Iterable, Iterator, Sequence

from daq_service.recording.run import Recording, Run
from daq_service.recording.shaft_motion import observed_blocks
from daq_service.scoring.jobs import Job, monitor_for, score_job
from daq_service.scoring.results import Row
from daq_service.scoring.slicing import Batch, Slicer
from daq_service.scoring.tasks import Task
from rigwatch_drivers.block import Block

BATCH_BYTES = 1 << 21  # enough windows to vectorise over, few enough to stay in the cache


def score_recording(
    recording: Recording,
    tasks: Sequence[Task],
    first_sample: int = 0,
    end_sample: int | None = None,
) -> Iterator[Row]:
    """The rows of the windows that start in the range, each task's in order."""
    run_id = recording.header.run_id if isinstance(recording, Run) else ""
    for source in dict.fromkeys(task.source for task in tasks):
        monitors = {task: monitor_for(task.monitor_spec) for task in tasks if task.source == source}
        slicers = [
            Slicer(task, monitor.length, monitor.hop, first_sample, end_sample)
            for task, monitor in monitors.items()
        ]
        longest = max(monitor.length for monitor in monitors.values())
        end = None if end_sample is None else end_sample + longest - 1
        for batch in cut_batches(observed_blocks(recording, source, first_sample, end), slicers):
            job = Job.of(batch, 0, len(batch.samples))
            yield from batch.rows(run_id, score_job(job, batch.samples))


def cut_batches(blocks: Iterable[Block], slicers: Sequence[Slicer]) -> Iterator[Batch]:
    """Each slicer's windows in order. No batch is empty."""
    for block in blocks:
        for slicer in slicers:
            slicer.feed(block)
            if slicer.held_bytes >= BATCH_BYTES:
                yield slicer.take()
    yield from (slicer.take() for slicer in slicers if slicer.held_bytes)
