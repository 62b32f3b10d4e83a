"""Scoring a whole recording without the service, through the same windows and monitors."""

from collections.abc import Iterator, Sequence

from daq_service.recording.run import Recording, Run
from daq_service.recording.shaft_motion import observed_blocks
from daq_service.scoring.jobs import Job, monitor_for, score_job
from daq_service.scoring.results import Row
from daq_service.scoring.slicing import Batch, Slicer
from daq_service.scoring.tasks import Task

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
        for block in observed_blocks(recording, source, first_sample, end):
            for slicer in slicers:
                slicer.feed(block)
                if slicer.held_bytes >= BATCH_BYTES:
                    yield from _rows(run_id, slicer.take())
        for slicer in slicers:
            yield from _rows(run_id, slicer.take())


def _rows(run_id: str, batch: Batch) -> list[Row]:
    if not batch.contexts:
        return []
    return batch.rows(run_id, score_job(Job.of(batch, 0, len(batch.samples)), batch.samples))
