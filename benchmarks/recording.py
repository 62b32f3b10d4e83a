"""CPU time to acquire, publish and record 16 channels of 51.2 kS/s, beside Crappy.

Both are handed the same precomputed block every 100 ms, so the source costs no time.
rigwatch runs its reader, control loop, recorder and feed, with checksums and fsync. Crappy runs a
streaming InOut into its HDF recorder, at 50 Hz with flush_period=1; it neither checksums nor syncs.
"""

import argparse
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import psutil
import zmq

from benchmarks.launch import cpu_s
from daq_service.processes.sockets import Endpoint, listen, waiting

CHANNELS, RATE_HZ, BLOCK = 16, 51_200, 5120
WARM_UP_BLOCKS = 20


class Blocks:
    """The same block each time, when it is due."""

    def __init__(self, shape: tuple[int, int]) -> None:
        self._samples = np.random.default_rng(0).standard_normal(shape, np.float32)
        self._due: float | None = None

    def read(self) -> np.ndarray:
        self._due = (self._due or time.monotonic()) + BLOCK / RATE_HZ
        time.sleep(max(self._due - time.monotonic(), 0))
        return self._samples


def run_rigwatch(folder: Path, feed_address: str) -> None:
    from daq_service.acquisition.feed import Feed
    from daq_service.acquisition.reader import SourceReader
    from daq_service.acquisition.recorder import Recorder
    from daq_service.control.loop import Controller
    from daq_service.settings.rig import Rig
    from rigwatch_drivers.block import Channel, SourceInfo

    names = [f"a{number}" for number in range(CHANNELS)]

    class Source(Blocks):
        def open(self) -> SourceInfo:
            channels = tuple(Channel(name, "accelerometer", "g", 50.0) for name in names)
            return SourceInfo("chassis", RATE_HZ, channels, simulated=True)

        def close(self) -> None:
            pass

    channels = {name: {"type": "accelerometer"} for name in names}
    source = {"driver": "simulator", "sample_rate_hz": RATE_HZ, "channels": channels}
    document = {"name": "bench", "data_dir": str(folder), "sources": {"chassis": source}}
    rig = Rig.from_document(document, folder / "rig.yaml")
    recorder = Recorder(rig, Feed(Endpoint(feed_address), 0))
    controller = Controller(rig, None, None, recorder)
    reader = SourceReader("chassis", Source((CHANNELS, BLOCK)), controller, recorder, driven=False)
    for body in (recorder.write, recorder.sync, controller.run, reader.run):
        threading.Thread(target=body, daemon=True).start()
    while True:
        controller.heartbeat()
        time.sleep(0.1)


def run_crappy(folder: Path) -> None:
    import crappy

    class Stream(crappy.InOut):
        def open(self) -> None:
            self._blocks = Blocks((BLOCK, CHANNELS))
            self._times = np.arange(BLOCK) / RATE_HZ

        def start_stream(self) -> None:
            pass

        def get_stream(self) -> list[np.ndarray]:
            samples = self._blocks.read()
            return [self._times + time.time(), samples]

        def stop_stream(self) -> None:
            pass

    source = crappy.blocks.IOBlock("Stream", streamer=True, freq=None)
    recorder = crappy.blocks.HDFRecorder(folder / "run.h5", atom="float32", flush_period=1, freq=50)
    crappy.link(source, recorder)
    crappy.start()


def measure(which: str, seconds: float) -> float:
    """The share of one core that all its processes use, once it is under way."""
    with tempfile.TemporaryDirectory() as name, listen(zmq.PULL, 100) as (feed, endpoint):
        command = [sys.executable, "-m", __spec__.name, "--child", which, name, endpoint.address]
        child = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

        def blocks_on_disk() -> float:
            if child.poll() is not None:
                sys.exit(f"it ended early; to see why, run: {' '.join(command)}")
            feed.poll(100)
            list(waiting(feed))
            files = (path for path in Path(name).rglob("*") if path.is_file())
            return sum(path.stat().st_size for path in files) / (4 * CHANNELS * BLOCK)

        family = [psutil.Process(child.pid)]
        try:
            while (first := blocks_on_disk()) < WARM_UP_BLOCKS:
                pass
            family += child.children(recursive=True)
            before = cpu_s(family)
            while (last := blocks_on_disk()) < first + seconds * RATE_HZ / BLOCK:
                pass
            used = cpu_s(family) - before
        finally:
            child.send_signal(signal.SIGINT)
            for process in psutil.wait_procs(family, 5)[1]:
                process.kill()
            child.wait()
    return used / ((last - first) * BLOCK / RATE_HZ)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--child", nargs=3, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.child:
        which, folder, address = arguments.child
        return (
            run_crappy(Path(folder)) if which == "crappy" else run_rigwatch(Path(folder), address)
        )
    ours, theirs = (measure(which, arguments.seconds) for which in ("rigwatch", "crappy"))
    print("| Work | rigwatch | Crappy | Ratio | Target |\n|---|--:|--:|--:|--:|")
    print(
        f"| Acquire, publish and record {CHANNELS} x 51.2 kS/s, share of a core "
        f"| {100 * ours:.1f} % | {100 * theirs:.1f} % | {theirs / ours:.1f}x | 2x |"
    )
    return None


if __name__ == "__main__":
    main()
