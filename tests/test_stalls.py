"""Only a stall that the probe measured during a test excuses that test's failure."""

import subprocess
import sys
from collections import Counter
from pathlib import Path

TESTS = """
import signal, time
from pathlib import Path
import pytest
from tests.stalls import PROBE

def stall(request, seconds):
    probe = request.config.stash[PROBE].process
    probe.send_signal(signal.SIGSTOP)
    time.sleep(seconds)
    probe.send_signal(signal.SIGCONT)

def is_first(name):
    with open("attempts", "a") as attempts:
        print(name, file=attempts)
    return Path("attempts").read_text().split().count(name) == 1

@pytest.fixture(scope="module")
def shared(request):
    if is_first("shared"):
        stall(request, 1)
        raise RuntimeError("the rig tripped")

def test_stalled(shared):
    pass

def test_no_stall():
    assert not is_first("no_stall"), "source chassis stalled: timeout, no reply"

def test_short_stall(request):
    stall(request, 0.1)
    assert not is_first("short_stall")

def test_always_wrong(request):
    is_first("always_wrong")
    stall(request, 1)
    assert False
"""


def test_only_a_measured_stall_excuses_a_failure_and_each_is_printed(tmp_path):
    (tmp_path / "test_some.py").write_text(TESTS)
    plugins = ["--disable-plugin-autoload", "-p", "xdist.plugin", "-p", "tests.stalls"]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *plugins, "--numprocesses", "1"],
        cwd=tmp_path,
        env={"PYTHONPATH": str(Path(__file__).parents[1])},
        capture_output=True,
        text=True,
        check=False,
    )
    assert "3 failed, 1 passed" in done.stdout, done.stdout + done.stderr
    attempts = Counter((tmp_path / "attempts").read_text().split())
    assert attempts == {"shared": 2, "no_stall": 1, "short_stall": 1, "always_wrong": 3}
    assert "Failures excused by a measured stall: 3\n" in done.stdout
    assert "test_stalled: stall of " in done.stdout and "the rig tripped" in done.stdout
