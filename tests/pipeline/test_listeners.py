"""The real pipeline, with its workers and SQLite, scoring a recorded run."""

from contextlib import closing

from daq_service.pipeline.pipeline import Pipeline
from daq_service.scoring.planning import RigPlanner
from daq_service.settings.rig import load_rig
from daq_service.store.database import Store
from tests.harness import wait_for
from tests.runs import plain_run
from tests.system.rigs import query, write_rig

STORED = "SELECT channel, model, first_sample FROM windows JOIN series ON id = series_id"
REFUSE = "CREATE TRIGGER refuse BEFORE INSERT ON windows BEGIN SELECT RAISE(FAIL, 'down'); END"


def keys(rows):
    return [(row.channel, row.model, row.first_sample) for row in rows]


def test_listeners_get_each_stored_row_once_and_alarms_do_not_wait(tmp_path, caplog):
    rig = load_rig(write_rig(tmp_path, monitors=[], workers=1))
    plain_run(rig.runs_dir, blocks=100)
    checked, heard, not_yet_stored = [], [], []

    def broken(rows):
        raise RuntimeError("no broker")

    def listener(rows):
        heard.extend(keys(rows))
        not_yet_stored.extend(set(keys(rows)) - set(query(rig.data_dir, STORED)))

    with (
        Store(rig.database_url) as store,
        closing(Pipeline(rig, store, RigPlanner(rig), [broken, listener], live=False)) as pipeline,
    ):
        query(rig.data_dir, REFUSE)
        pipeline.recover()
        pipeline.start(lambda rows, open_run_id: checked.extend(keys(rows)))
        wait_for(lambda: checked and pipeline.status().database_fault, "a failed commit")
        assert heard == []
        query(rig.data_dir, "DROP TRIGGER refuse")
        wait_for(lambda: not pipeline.status().unfinished_runs, "the run to be scored")
        fault = pipeline.status().listener_fault

    assert len(heard) == 2 * 10  # channels and seconds
    assert sorted(heard) == sorted(query(rig.data_dir, STORED))
    assert not_yet_stored == []
    assert len(checked) > len(heard), "the refused rows were scored a second time"
    assert "broken failed" in fault
    assert "no broker" in fault
    assert fault in caplog.text
