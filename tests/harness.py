"""Running the real command from a test."""

import os
import socket
import subprocess
import sys
import time

import pytest

RIGWATCH = [sys.executable, "-m", "daq_service"]
# Even with no dashboard, a scheduler would listen on port 8787 of every interface.
DASK_PORTS = {
    "host": "127.0.0.1",
    "dashboard_address": "127.0.0.1:0",
    "scheduler_kwargs": {"dashboard": False},
}


def missing(what):
    """Skip on a plain machine; in CI, where everything is installed, fail."""
    (pytest.fail if os.environ.get("RIGWATCH_SKIP_NOTHING") else pytest.skip)(f"needs {what}")


def rigwatch(*arguments, expect=0, **options):
    done = subprocess.run(
        [*RIGWATCH, *map(str, arguments)], capture_output=True, text=True, check=False, **options
    )
    assert done.returncode == expect, done.stdout + done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def wait_for(condition, what="the condition", timeout_s=60.0):
    """Poll until `condition()` is true, and return its value."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.02)
    return value


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
