"""The rig's jobs as Python calls."""

import signal

from daq_service.operations.locating import RunLocator
from daq_service.operations.running import run_schedule
from daq_service.operations.runs import delete_runs, list_runs, verify_runs


def test_a_schedule_runs_from_python_without_output_or_signal_handlers(tmp_path, capsys):
    rig, schedule = tmp_path / "rig.yaml", tmp_path / "short.yaml"
    rig.write_text("name: bench\ndrive: {driver: simulator, max_speed_rpm: 1500}\n")
    schedule.write_text("steps:\n  - {speed_rpm: 100, settle_s: 0, record_s: 0.2}\n")
    handler = signal.getsignal(signal.SIGINT)

    result = run_schedule(rig, schedule, tmp_path / "data", specimen="P1")

    assert (result.fault, result.at_rest) == (None, True)
    assert signal.getsignal(signal.SIGINT) is handler
    locator = RunLocator(data_dir=tmp_path / "data")
    assert [run["run_id"] for run in list_runs(locator, "P1")] == [result.run_id]
    assert [found.intact for _, found in verify_runs(locator)] == [True]
    delete_runs(locator, ["latest"], confirm=lambda names: names == result.run_id)
    assert list_runs(locator) == []
    assert capsys.readouterr().out == ""
