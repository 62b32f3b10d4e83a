"""Threads that a process cannot do without."""

import logging
import threading
from collections.abc import Callable

from daq_service.processes.children import exit_now

log = logging.getLogger(__name__)


def vital_thread(name: str, body: Callable[[], object]) -> threading.Thread:
    """If the thread fails, the process exits at once. The other processes can handle that."""

    def guarded() -> None:
        try:
            body()
        except BaseException:
            log.exception("the %s thread failed", name)
            exit_now(1)

    thread = threading.Thread(target=guarded, name=name, daemon=True)
    thread.start()
    return thread
