"""Loaded by each process of a daemon under test. A file in RIGWATCH_TEST_FAULTS turns a fault on.

Only the standard library is touched, so the code under test is the code that ships.
"""

import errno
import os
import threading
import time
from pathlib import Path

FAULTS = Path(os.environ["RIGWATCH_TEST_FAULTS"])
_fsync, _wait = os.fsync, threading.Event.wait


def _hang_during(fault):
    while (FAULTS / fault).exists():
        (FAULTS / f"{fault}.struck").touch()
        time.sleep(0.02)


def fsync(descriptor):
    _hang_during("disk_stall")
    if (FAULTS / "disk_error").exists():
        raise OSError(errno.EIO, os.strerror(errno.EIO))
    _fsync(descriptor)


def wait(self, timeout=None):
    if threading.current_thread().name == "control":
        _hang_during("hung_loop")
    return _wait(self, timeout)


os.fsync, threading.Event.wait = fsync, wait
