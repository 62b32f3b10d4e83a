"""The acquisition process. Its main thread only talks to the service, and never waits for it."""

import logging
import signal
import threading
from concurrent.futures import Future
from pathlib import Path
from typing import TYPE_CHECKING

import zmq

from daq_service.acquisition.feed import Feed
from daq_service.acquisition.launch_record import record_end, record_launch
from daq_service.acquisition.protocol import (
    LAUNCHES,
    LINK_QUEUE,
    REPORTS,
    REQUESTS,
    CommandAnswer,
    CommandRequest,
    Failure,
    Heartbeat,
    Launch,
    Shutdown,
)
from daq_service.control.messages import Reply
from daq_service.errors import InputError, OperationError
from daq_service.processes.children import exit_now, read_launch, when_parent_ends
from daq_service.processes.sockets import Socket, connect, offer, waiting
from daq_service.settings.rig import Rig
from rigwatch_drivers.errors import DeviceError

if TYPE_CHECKING:
    from daq_service.acquisition.live import LiveAcquisition
    from daq_service.acquisition.replay.player import Player

log = logging.getLogger("daq_service.acquisition")

REPORT_EVERY_MS = 100
ANSWER_POLL_MS = 5
LINGER_MS = 1000


def _begin(rig: Rig, launch: Launch) -> "LiveAcquisition | Player":
    if launch.job == "replay":
        from daq_service.acquisition.replay.player import Player

        return Player(rig, launch, Feed(launch.feed))
    from daq_service.acquisition.live import LiveAcquisition

    return LiveAcquisition(rig, launch, Feed(launch.feed, rig.web.blocks_port))


def _serve(job: "LiveAcquisition | Player", link: Socket) -> bool:
    """Returns whether the end was orderly."""
    endings: list[tuple[str, bool]] = []
    when_parent_ends(lambda: endings.append(("the service died", True)))
    signal.signal(signal.SIGTERM, lambda *_: endings.append(("acquisition got SIGTERM", False)))
    pending: dict[int, Future[Reply]] = {}
    while True:
        finished = job.finished
        link.poll(ANSWER_POLL_MS if pending or finished else REPORT_EVERY_MS)
        for frames in waiting(link):
            match REQUESTS.validate_json(frames[0].bytes):
                case Heartbeat(withheld):
                    job.heartbeat(withheld)
                case CommandRequest(number, command, sent_monotonic):
                    pending[number] = job.submit(command, sent_monotonic)
                case Shutdown(cause):
                    endings.append((cause, False))
        if endings:
            job.end(endings[0][0], trip=endings[0][1])
        answered = [number for number, future in pending.items() if future.done()]
        if answered or not pending:
            # The report goes first, so that whoever gets an answer sees its effect.
            offer(link, [REPORTS.dump_json(job.report())])
        for number in answered:
            offer(link, [REPORTS.dump_json(CommandAnswer(number, pending.pop(number).result()))])
        if finished:
            return not any(trips for _, trips in endings)


def _make_safe(rig: Rig) -> bool:
    """Returns whether standstill is confirmed."""
    from daq_service.acquisition.hardware import build_hardware
    from daq_service.control.safe_state import stop_and_release

    hardware = build_hardware(rig)
    unsafe = stop_and_release(hardware.drive, hardware.load, rig.limits)
    for cause in filter(None, unsafe):
        log.error("%s", cause)
    return unsafe.shaft is None


def main() -> int:
    launch = LAUNCHES.validate_json(read_launch())
    rig = Rig.from_document(launch.rig_document, Path(launch.rig_path))
    if launch.job == "make_safe":
        return 0 if _make_safe(rig) else 1
    link = connect(zmq.DEALER, LINK_QUEUE, launch.link)
    try:
        record = record_launch(rig) if launch.job == "acquire" else None
        if _serve(_begin(rig, launch), link) and record:
            record_end(record)
    except (InputError, OperationError, DeviceError, OSError) as error:
        offer(link, [REPORTS.dump_json(Failure(str(error), isinstance(error, InputError)))])
        return 1
    finally:
        link.close(LINGER_MS)
        closing = threading.Thread(target=zmq.Context.instance().term, daemon=True)
        closing.start()
        closing.join(LINGER_MS / 1000)
    return 0


if __name__ == "__main__":
    # A thread stuck in a device driver must not keep the process alive.
    exit_now(main())
