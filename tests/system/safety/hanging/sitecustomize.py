"""Loaded by each process of a daemon under test. A file in RIGWATCH_TEST_FAULTS hangs one part.

Only the standard library is touched, so the code under test is the code that ships.
"""

import os
import sys
import time
from pathlib import Path

FAULTS = Path(os.environ["RIGWATCH_TEST_FAULTS"])
# The file's name, and the module and function that then hangs when it next reads the clock.
PLACES = {
    ("daq_service.web.freshness", "tick"): "web server",
    ("daq_service.service.lifecycle", "until"): "signal handling",
    ("daq_service.alarms.runner", "tick"): "alarm engine",
    ("daq_service.pipeline.pipeline", "status"): "status",
    ("daq_service.service.supervisor", "send"): "stop route",
    ("daq_service.pipeline.dispatcher", "run"): "dispatcher",
}
_monotonic, _sleep = time.monotonic, time.sleep


def monotonic():
    caller = sys._getframe(1)
    part = PLACES.get((caller.f_globals.get("__name__"), caller.f_code.co_name))
    while part and (FAULTS / part).exists():
        _sleep(0.02)
    return _monotonic()


time.monotonic = monotonic
