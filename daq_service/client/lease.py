"""A script's side of a lease: a thread that tells the service that the script is alive."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from daq_service.errors import OperationError

RENEW_EVERY_S = 0.5


class LeaseKeeper:
    """A request that fails is ignored: the control loop ends a lease that it no longer hears of."""

    def __init__(self, post: Callable[[dict[str, Any]], object]) -> None:
        self._post = post
        self.name = os.urandom(16).hex()
        self._released = threading.Event()
        self._thread = threading.Thread(target=self._renew, name="rigwatch lease", daemon=True)
        self._known = False
        self._send(release=False)  # from here on, another's stop revokes the lease

    def take(self) -> str:
        """The lease's name. Renewing begins here, so a script that only reads needs no token."""
        if self._thread.ident is None:
            self._thread.start()
        return self.name

    def release(self) -> None:
        self._released.set()
        if self._known or self._thread.ident is not None:
            self._send(release=True)

    def _renew(self) -> None:
        while not self._released.wait(RENEW_EVERY_S):
            self._send(release=False)

    def _send(self, *, release: bool) -> None:
        with suppress(OperationError):
            self._post({"lease": self.name, "release": release, "known": self._known})
            self._known = True
