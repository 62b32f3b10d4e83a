"""The worker process: it takes one job at a time and keeps nothing but its loaded monitors."""

import os
import sys
from dataclasses import dataclass

import zmq
from pydantic import TypeAdapter

from daq_service.processes.children import read_launch, when_parent_ends
from daq_service.processes.sockets import Endpoint, connect, frame_samples
from daq_service.scoring.jobs import Job, is_declined, score_job
from rigwatch_models.memory import keep_freed_memory
from rigwatch_models.monitor import Result

QUEUE = 4
NICENESS = 5  # acquisition and the control loop come first


@dataclass(frozen=True, slots=True)
class WorkerLaunch:
    endpoint: Endpoint
    identity: str


WORKER_LAUNCHES = TypeAdapter(WorkerLaunch)
JOBS = TypeAdapter(Job)
RESULTS = TypeAdapter(list[Result])


def main() -> None:
    launch = WORKER_LAUNCHES.validate_json(read_launch())
    when_parent_ends(lambda: os._exit(0))
    if sys.platform != "win32":
        os.nice(NICENESS)
    keep_freed_memory()
    socket = connect(zmq.DEALER, QUEUE, launch.endpoint, launch.identity.encode())
    results: list[Result] = []  # the first, empty answer says that the worker is ready
    while True:
        socket.send(RESULTS.dump_json(results))
        header, frame = socket.recv_multipart(copy=False)
        job = JOBS.validate_json(header.bytes)
        results = [] if is_declined(job) else score_job(job, frame_samples(frame, job.shape))


if __name__ == "__main__":
    main()
