"""Queued output, in real processes whose pipes are read late, never, or are closed."""

import re
import subprocess
import sys

import pytest

START = "import sys; from daq_service.processes.streams import queue_output; queue_output({})\n"
FLOOD = "for number in range(30000): sys.stdout.write(f'{number:99}\\n')\n"


def python(script, patience_s=60, **streams):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    command = [sys.executable, "-c", START.format(patience_s) + script]
    return subprocess.Popen(command, **pipes | streams)


def test_every_line_is_either_written_or_counted():
    with python(FLOOD + "print('flooded', file=sys.stderr)") as process:
        assert process.stderr.readline() == "flooded\n"
        text = process.stdout.read()
    dropped = sum(map(int, re.findall(r"WARNING (\d+) lines of output were dropped", text)))
    numbers = [int(line) for line in text.splitlines() if "WARNING" not in line]
    assert dropped and dropped + len(numbers) == 30000
    assert numbers == sorted(numbers) and numbers[-1] == 29999


@pytest.mark.parametrize("closed", [False, True])
def test_the_process_ends_though_nobody_reads_and_says_what_is_missing(closed):
    with python(FLOOD, patience_s=1) as process:
        if closed:
            process.stdout.close()
        assert process.wait(60) == 0
        written = 0 if closed else sum("WARNING" not in line for line in process.stdout)
        assert int(re.search(r"WARNING (\d+) lines", process.stderr.read())[1]) > 0
        assert written < 30000


@pytest.mark.parametrize(
    "crash",
    [
        "1 / 0",
        "from daq_service.processes.threads import *; vital_thread('x', lambda: 1 / 0).join()",
    ],
)
def test_a_crash_loses_no_line_and_keeps_their_order(crash):
    script = "for number in range(500): print(number, file=(sys.stdout, sys.stderr)[number % 2])\n"
    with python(script + crash, stderr=subprocess.STDOUT) as process:
        lines = process.stdout.read().splitlines()
    assert process.returncode == 1
    assert lines[:500] == list(map(str, range(500))) and "ZeroDivisionError" in lines[-1]
