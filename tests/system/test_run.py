"""`rigwatch run` as a person at the bench uses it."""

import os
import pty
import signal
import subprocess

from tests.harness import RIGWATCH, rigwatch, wait_for
from tests.system.rigs import query, runs, started, write_rig

FAST_DRIVE = {"driver": "simulator", "ramp_rpm_per_s": 5000}


def write_schedule(folder, *steps):
    (folder / "s.yaml").write_text("name: s\nsteps:\n" + "".join(f"- {step}\n" for step in steps))
    return folder / "s.yaml"


def test_a_killed_run_stays_tripped_and_resumes_only_when_told(tmp_path):
    rig, data = write_rig(tmp_path, drive=FAST_DRIVE), tmp_path / "data"
    steps = [f"{{speed_rpm: 600, settle_s: 0, record_s: {seconds}}}" for seconds in (0.3, 4)]
    arguments = ("run", rig, write_schedule(tmp_path, *steps))
    assert "leave out --resume" in rigwatch(*arguments, "--resume", expect=2).stderr
    with started(*arguments, "--specimen", "pinion-7") as first:
        wait_for(lambda: query(data, "SELECT 1 FROM steps WHERE step = 2"), "the second step")
        first.send_signal(signal.SIGKILL)
    wait_for(lambda: runs(data)[0].end, "acquisition to close the run")
    assert (runs(data)[0].end.outcome, runs(data)[0].end.cause) == ("tripped", "the service died")
    assert "--reset" in rigwatch(*arguments, "--resume", expect=1).stderr
    rigwatch(*arguments, "--resume", "--reset")
    done = query(data, "SELECT step, specimen FROM steps WHERE completed ORDER BY started")
    assert done == [(1, "pinion-7"), (2, "pinion-7")]


def test_a_terminal_shows_the_live_table_and_enter_answers_a_prompt(tmp_path):
    rig, data = write_rig(tmp_path, drive=FAST_DRIVE), tmp_path / "data"
    steps = ("{prompt: 'Fit the [bold] guard'}", "{speed_rpm: 720, settle_s: 0.5, record_s: 1}")
    ours, theirs = pty.openpty()
    command = [*RIGWATCH, "run", rig, write_schedule(tmp_path, *steps)]
    terminal = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    with subprocess.Popen(command, env=os.environ | {"TERM": "xterm"}, **terminal) as process:
        os.close(theirs)
        os.write(ours, b"\n")  # typed ahead, so it must not count
        screen = b""
        while b"(quits). > " not in screen:
            screen += os.read(ours, 65536)
        readings = "SELECT commanded_rpm FROM drive_readings"
        enough = len(query(data, readings)) + 4
        wait_for(lambda: len(query(data, readings)) >= enough, "two seconds of drive readings")
        assert set(query(data, readings)) == {(0,)}
        os.write(ours, b"\n")
        while b"The motor is stopped" not in screen:
            screen += os.read(ours, 65536)
    os.close(ours)
    assert process.returncode == 0
    assert all(text in screen for text in (b"Fit the [bold] guard", b"/720 rpm", b"anomaly"))


def test_a_rig_with_no_source_runs_but_does_not_serve(tmp_path):
    rig = write_rig(tmp_path, drive=FAST_DRIVE, sources={}, monitors=[])
    assert "rigwatch run" in rigwatch("serve", rig, expect=2).stderr
    rigwatch("run", rig, write_schedule(tmp_path, "{speed_rpm: 300, settle_s: 0, record_s: 1}"))
    assert query(tmp_path / "data", "SELECT MAX(speed_rpm) > 280 FROM drive_readings") == [(1,)]


def test_an_endurance_step_is_scored_whole_and_lists_what_it_let_go(tmp_path):
    rig = write_rig(tmp_path, drive=FAST_DRIVE, storage={"around_alarm_s": 0})
    step = "{speed_rpm: 720, settle_s: 0.5, record_s: 4, keep: {every_s: 2, for_s: 1}}"
    rigwatch("run", rig, write_schedule(tmp_path, step))
    (run,), data = runs(tmp_path / "data"), tmp_path / "data"
    let_go = [(gap.first_sample, gap.end_sample) for gap in run.gaps()]
    assert len(let_go) >= 2
    assert query(data, "SELECT first_sample, end_sample FROM gaps ORDER BY 1") == let_go
    starts = query(
        data, "SELECT first_sample FROM estimates WHERE channel = 'gearbox_z' ORDER BY 1"
    )
    assert starts == [(start,) for start in range(0, run.extent("chassis")[1] - 8191, 8192)]
