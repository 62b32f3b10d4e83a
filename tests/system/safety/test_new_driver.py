"""A drive of another make, added as one module, gets every protection of a real drive."""

import json
import os
import subprocess
from pathlib import Path

import psutil
import pytest

from daq_service.simulators.bench import CHANNELS
from tests.harness import RIGWATCH, rigwatch, wait_for

PLUGINS = Path(__file__).parent / "plugins"
DRIVE = {"driver": "acme", "motor": "motor", "max_speed_rpm": 150}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Holds a rig with only the made-up drive, and a schedule."""
    monkeypatch.setenv("PYTHONPATH", str(PLUGINS))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "motor").write_text("0")
    write("turn.yaml", steps=[{"speed_rpm": 120, "record_s": 3600}])
    write("rig.yaml", name="acme", drive=DRIVE, workers=1, web={"port": 0})
    return tmp_path


def write(file, **document):
    Path(file).write_text(json.dumps(document))


def test_it_gets_the_limits(folder):
    for driver, words in ("nidaqmx", "sets no limit for gearbox_z"), ("simulator", "be blind"):
        source = {"driver": driver, "sample_rate_hz": 1000, "channels": CHANNELS}
        write("unsafe.yaml", name="acme", drive=DRIVE, sources={"chassis": source})
        assert words in rigwatch("check", "unsafe.yaml", expect=2).stderr
    write("fast.yaml", steps=[{"speed_rpm": 151, "record_s": 1}])
    assert "drive.max_speed_rpm" in rigwatch("check", "rig.yaml", "fast.yaml", expect=2).stderr
    refusal = rigwatch("run", "rig.yaml", "turn.yaml", input="", expect=1)
    assert "the start was not confirmed" in refusal.stderr


def test_it_gets_the_lock_and_is_stopped_when_acquisition_is_killed(folder):
    def speed_rpm():
        return float((folder / "motor").read_text())

    # `run` starts no second acquisition, so only the make-safe can stop the motor.
    run = subprocess.Popen([*RIGWATCH, "run", "rig.yaml", "turn.yaml", "--yes"])
    try:
        wait_for(lambda: speed_rpm() == 120, "the start")
        second = rigwatch("run", "rig.yaml", "turn.yaml", "--data", "elsewhere", expect=1)
        assert f"holds the motor {folder / 'motor'}" in second.stderr
        children = psutil.Process(run.pid).children()
        (acquisition,) = [c for c in children if "daq_service.acquisition" in c.cmdline()]
        assert speed_rpm() == 120
        acquisition.kill()
        assert run.wait(60) != 0
    finally:
        run.kill()
        run.wait()
    assert speed_rpm() == 0

    (folder / "motor").write_text("120")
    assert "Standstill is confirmed" in rigwatch("safe-state", "rig.yaml").stdout
    assert speed_rpm() == 0


def test_a_broken_module_is_named_and_the_working_folder_is_not_searched(tmp_path):
    (installed := tmp_path / "installed").mkdir()
    (installed / "rigwatch_driver_broken.py").write_text("import a_missing_library")
    (tmp_path / "rigwatch_driver_here.py").write_text("raise SystemExit('imported')")
    (tmp_path / "rig.yaml").write_text("name: x\ndrive: {driver: here}\n")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, (installed, PLUGINS)))}
    error = rigwatch("check", "rig.yaml", cwd=tmp_path, env=environment, expect=2).stderr
    assert "rigwatch_driver_broken cannot be used" in error
    assert (
        "rig.yaml:2: drive: 'here' is not known; use one of 'fc302', 'simulator', 'acme'" in error
    )
