"""An alarm's `Kept` mark is queued before its rows are committed, and written by another thread."""

from contextlib import closing
from functools import partial

from daq_service.pipeline.backlog import Backlog
from daq_service.pipeline.pipeline import Pipeline
from daq_service.recording.annotations import Kept, append_annotation
from daq_service.recording.run import open_run
from daq_service.scoring.planning import RigPlanner
from daq_service.settings.rig import load_rig
from daq_service.store.database import Store
from tests.runs import FAST, begin, block, finish
from tests.system.rigs import write_rig


def test_a_mark_that_is_still_queued_keeps_its_samples(tmp_path, monkeypatch):
    rig = load_rig(write_rig(tmp_path, monitors=[], workers=1))
    writer = begin(rig.runs_dir, segment_mb=0.03)
    for number in range(100):
        writer.write(block(FAST, number, keep=False))
    path, alarmed = finish(writer), block(FAST, 50)
    marks = [Kept(alarmed.time_ns, alarmed.time_ns + 1, "wear")]

    def commit_while_retention_asks(backlog, *span):
        if marks:
            pipeline.folder_writer.later(path, partial(append_annotation, path, marks.pop()))
        return True

    monkeypatch.setattr(Backlog, "is_stored", commit_while_retention_asks)
    with (
        Store(rig.database_url) as store,
        closing(Pipeline(rig, store, RigPlanner(rig), live=True)) as pipeline,
    ):
        pipeline.folder_writer.stop()
        pipeline.folder_writer.run()  # one pass: the queued writes, and then retention

    left = [each.number for each in open_run(path).blocks("fast")]
    assert alarmed.number in left
    assert not {0, 99} & set(left), "the samples far from the alarm are deleted"
