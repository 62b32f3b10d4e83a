"""The demo rig, stepping through speeds and loads: latency to the database, and memory."""

import argparse
import logging
import os
import tempfile
import time
from array import array
from collections import defaultdict
from functools import partial
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the rigwatch command does

import numpy as np

from benchmarks.chassis import family
from daq_service.control.messages import SetPoint
from daq_service.operations.examples import EXAMPLES
from daq_service.scoring.planning import RigPlanner
from daq_service.service.interface import UserInterface
from daq_service.service.lifecycle import RunningSystem, running_system
from daq_service.service.service import AcquisitionMode
from daq_service.settings.rig import load_rig
from daq_service.web.server import serve_web

WARM_UP_S = 10
STEP_S = 10
POINTS = ((480, 0), (720, 30), (900, 60), (720, 60), (900, 30))


def wait(system: RunningSystem, seconds: float) -> None:
    end = time.monotonic() + seconds
    system.until(lambda: time.monotonic() > end)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=120, help="3600 for the memory figure")
    seconds = parser.parse_args().seconds
    latencies_s: dict[str, array] = defaultdict(lambda: array("f"))
    memory_mb: list[float] = []
    rss_mb = 0.0  # PSS shrinks when other programs share a library; this bounds it
    interface = UserInterface(serve_web=partial(serve_web, port=0), catch_signals=True)
    with tempfile.TemporaryDirectory() as scratch:
        rig = load_rig(EXAMPLES / "rig.yaml", Path(scratch))
        with running_system(rig, RigPlanner(rig), AcquisitionMode(), interface) as system:
            logging.getLogger("daq_service").setLevel(logging.ERROR)
            service = system.service
            system.until(lambda: service.ready)
            wait(system, WARM_UP_S)
            recent = service.pipeline.database_writer.latencies_s
            recent.clear()
            for step in range(round(seconds / STEP_S)):
                reply = service.command(SetPoint(*POINTS[step % len(POINTS)]))
                if not reply.accepted or system.signals.cause:
                    raise SystemExit(reply.text)
                wait(system, STEP_S)
                for kind, waited_s in (recent.popleft() for _ in range(len(recent))):
                    latencies_s[kind].append(waited_s)
                    latencies_s["all"].append(waited_s)
                held = [process.memory_full_info() for process in family(os.getpid())]
                memory_mb.append(sum(memory.pss for memory in held) / 1e6)
                rss_mb = max(rss_mb, sum(memory.rss for memory in held) / 1e6)
    quarters = ", ".join(f"{part.mean():.0f}" for part in np.array_split(memory_mb, 4) if len(part))
    print(f"| Demo rig for {seconds:.0f} s | Measured |\n|---|---|")
    for kind, waits_s in sorted(latencies_s.items()):
        p50, p99, worst = np.percentile(waits_s, (50, 99, 100)) * 1000
        print(
            f"| Block read to row committed, {kind} ({len(waits_s)} rows): median, p99, largest "
            f"| {p50:.0f} ms, {p99:.0f} ms, {worst:.0f} ms |"
        )
    print(f"| PSS of all processes, mean of each quarter | {quarters} MB |")
    print(f"| Largest PSS; largest RSS | {max(memory_mb):.0f} MB; {rss_mb:.0f} MB |")


if __name__ == "__main__":
    main()
