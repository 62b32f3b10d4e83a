"""Loaded into the daemon's processes through PYTHONPATH, by the fault campaign alone.

It stands in for a bad disk and a wrong clock, as the campaign directs through a shared file, and
reports on standard error each block that the source delivers.
"""

import errno
import io
import mmap
import os
import pathlib
import random
import struct
import sys
import time

with pathlib.Path(os.environ["FAULT_CONTROLS"]).open("rb") as _file:
    _controls = mmap.mmap(_file.fileno(), 0, access=mmap.ACCESS_READ)
_time_ns, _fsync, _open = time.time_ns, os.fsync, pathlib.Path.open


def _state() -> tuple[int, ...]:
    """The clock's offset in ns, whether the disk is stalled, what percentage of calls fail, the
    clock's drift in seconds a second, since when it drifts, and whether the machine shakes."""
    return struct.unpack("<6q", _controls)


def _wall_ns() -> int:
    offset_ns, _, _, drift, since_ns, _ = _state()
    return _time_ns() + offset_ns + (drift * (time.monotonic_ns() - since_ns) if since_ns else 0)


def _disk_fails() -> bool:
    while _state()[1]:
        time.sleep(0.01)
    return random.randrange(100) < _state()[2]


def _failure() -> OSError:
    return OSError(errno.EIO, os.strerror(errno.EIO))


def _sync(descriptor: int) -> None:
    if _disk_fails():
        raise _failure()
    _fsync(descriptor)


class _Segment(io.FileIO):
    def write(self, data):
        if _disk_fails():
            super().write(data[: random.randrange(len(data))])
            raise _failure()
        return super().write(data)

    def truncate(self, size=None):
        if _disk_fails():
            raise _failure()
        return super().truncate(size)


def _open_path(path, mode="r", *arguments, **options):
    if mode == "xb" and path.suffix == ".mcap":
        return _Segment(path, "x")
    return _open(path, mode, *arguments, **options)


def _report_blocks() -> None:
    from daq_service.recording.writer import RunWriter
    from rigwatch_simulators.sensors import COUNTER_PERIOD
    from rigwatch_simulators.source import SimulatedSource

    begin, read = RunWriter.__init__, SimulatedSource.read

    def begin_and_report(writer, runs_dir, header, *arguments):
        os.write(2, f"WITNESS {os.getpid()} run {header.run_id}\n".encode())
        begin(writer, runs_dir, header, *arguments)

    def read_and_report(source):
        samples = read(source)
        if _state()[5]:
            samples[0, ::2] += 14
            samples[0, 1::2] -= 14
        counter = round(float(samples[-1, 0]) * COUNTER_PERIOD)
        os.write(2, f"WITNESS {os.getpid()} read {counter} {samples.shape[1]}\n".encode())
        return samples

    RunWriter.__init__, SimulatedSource.read = begin_and_report, read_and_report


time.time_ns = _wall_ns
time.time = lambda: time.time_ns() / 1e9
os.fsync, pathlib.Path.open = _sync, _open_path
if "daq_service.acquisition" in sys.orig_argv:
    _report_blocks()
