"""Accepts connections and admits requests so that there is always room for a stop.

A new connection is never refused. When there are too many, the one that has been quiet for
longest is closed. Only half of them may be busy with a request, so there always is such a one.
"""

import asyncio
import socket
import ssl
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from anyio import CapacityLimiter, to_thread
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from daq_service.client.discovery import STOP_PATH, STOPPING_PATHS
from daq_service.service.liveness import PROOF_LIFE_S, PROVE_EVERY_S, Liveness

MOST_CONNECTIONS = 256
GRACE_S = 0.1  # for a new connection to send its request
RETRY_S = 0.005
ACCEPTS_IN_A_ROW = 8
# What a stop, the check that it worked, or a lease needs. These never wait behind other requests.
ALWAYS_ADMITTED = (*STOPPING_PATHS, "/api/pause", "/api/lease", "/api/hello", "/api/status")

# Takes what the requests of one connection will find in their scope's `state`.
ProtocolFactory = Callable[[dict[str, Any]], asyncio.Protocol]


def connection_limit() -> int:
    """A quarter of the process's descriptors at most: files and other sockets need them too."""
    if sys.platform == "win32":
        return MOST_CONNECTIONS
    import resource

    allowed = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    unlimited = allowed == resource.RLIM_INFINITY
    return MOST_CONNECTIONS if unlimited else min(MOST_CONNECTIONS, allowed // 4)


@dataclass(eq=False, slots=True)
class _Connection:
    link: socket.socket
    quiet_monotonic: float = field(default_factory=time.monotonic)  # since then
    requests: int = 0  # those that have arrived whole and are being answered
    opening: asyncio.Task[None] | None = None  # the event loop itself keeps no reference


class Connections:
    """Used on the web server's event loop only."""

    def __init__(self, liveness: Liveness) -> None:
        self._liveness = liveness
        self._limit = connection_limit()
        self._open: list[_Connection] = []
        self._admitted = 0
        self._stops: dict[object, float] = {}  # and when each arrived
        self._accept_failed = False

    async def accept(
        self, listener: socket.socket, protocol: ProtocolFactory, tls: ssl.SSLContext | None
    ) -> None:
        loop = asyncio.get_running_loop()
        listener.setblocking(False)

        async def open_connection(connection: _Connection) -> None:
            state = {"connection": connection}
            try:
                await loop.connect_accepted_socket(
                    lambda: protocol(state), connection.link, ssl=tls
                )
            except OSError:  # the client left, or does not speak TLS
                connection.link.close()

        while True:
            for _ in range(ACCEPTS_IN_A_ROW):
                try:
                    link, _address = await loop.sock_accept(listener)
                except ConnectionError:
                    continue
                except OSError:  # the process has no descriptor left
                    self._accept_failed = True
                    self._close_quietest()
                    await asyncio.sleep(GRACE_S)
                    continue
                while self._is_full() and not self._close_quietest():
                    await asyncio.sleep(RETRY_S)
                connection = _Connection(link)
                connection.opening = asyncio.create_task(open_connection(connection))
                self._open.append(connection)
            await asyncio.sleep(0)  # `sock_accept` lets nothing else run while connections wait

    async def prove(self) -> None:
        """Shows that connections are accepted, a stop would get a thread, and no stop is stuck."""
        own_thread = CapacityLimiter(1)
        while True:
            await to_thread.run_sync(lambda: None, limiter=own_thread)
            if not self._accept_failed:
                self._liveness.prove("web server")
            self._accept_failed = False
            now = time.monotonic()
            waited_s = now - min(self._stops.values(), default=now)
            self._liveness.prove("stop route", PROOF_LIFE_S - waited_s)
            await asyncio.sleep(PROVE_EVERY_S)

    def admitting(self, app: ASGIApp) -> ASGIApp:
        """`app` must get only requests that have arrived whole, or a slow sender would be busy."""

        async def admit(scope: Scope, receive: Receive, send: Send) -> None:
            connection: _Connection = scope["state"]["connection"]
            if scope["path"] in ALWAYS_ADMITTED:
                await self._answer_at_once(app, connection, scope, receive, send)
            elif self._admitted >= self._limit // 2:
                detail = f"{self._admitted} requests are already being answered; try again soon"
                refusal = JSONResponse({"detail": detail}, 429, {"Retry-After": "1"})
                await refusal(scope, receive, send)
            else:
                self._admitted += 1
                connection.requests += 1
                try:
                    await app(scope, receive, send)
                finally:
                    self._admitted -= 1
                    self._answered(connection)

        return admit

    async def _answer_at_once(
        self, app: ASGIApp, connection: _Connection, scope: Scope, receive: Receive, send: Send
    ) -> None:
        """The short answer is made first and sent afterwards, since its client may never read."""
        answer: list[Message] = []

        async def keep(message: Message) -> None:
            answer.append(message)

        key = object()
        if scope["path"] == STOP_PATH:
            self._stops[key] = time.monotonic()
        connection.requests += 1
        try:
            await app(scope, receive, keep)
        finally:
            self._stops.pop(key, None)
            self._answered(connection)
            for message in answer:
                await send(message)

    def _answered(self, connection: _Connection) -> None:
        connection.requests -= 1
        connection.quiet_monotonic = time.monotonic()

    def _is_full(self) -> bool:
        self._open = [each for each in self._open if each.link.fileno() >= 0]
        return len(self._open) >= self._limit

    def _close_quietest(self) -> bool:
        quiet = (each for each in self._open if not each.requests)
        quietest = min(quiet, key=lambda each: each.quiet_monotonic, default=None)
        if quietest is None or time.monotonic() - quietest.quiet_monotonic < GRACE_S:
            return False
        self._open.remove(quietest)
        with suppress(OSError):  # its transport sees the end, and closes the descriptor
            quietest.link.shutdown(socket.SHUT_RDWR)
        return True
