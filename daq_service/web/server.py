"""The listening socket and its thread. FastAPI is imported only once the port is open."""

import asyncio
import logging
import socket
import ssl
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from ipaddress import ip_address
from os import getpid
from typing import Any

from daq_service.client.discovery import Announcement, announce, withdraw
from daq_service.errors import InputError, OperationError
from daq_service.service.interface import Tell, ignore
from daq_service.service.service import Service
from daq_service.settings.rig import Rig
from daq_service.web.context import SIGN_IN_PATH, WebContext
from daq_service.web.credentials import Credentials
from daq_service.web.freshness import Freshness

log = logging.getLogger(__name__)


@contextmanager
def serve_web(service: Service, port: int | None = None, tell: Tell = ignore) -> Iterator[None]:
    """Requests are answered, and commands can find the service, inside the block."""
    rig = service.rig
    certificate = _read_certificate(rig)
    credentials = Credentials(rig.data_dir)
    with _listen(rig, rig.web.port if port is None else port) as listener, ExitStack() as announced:
        host, port = listener.getsockname()[:2]
        scheme = "https" if certificate else "http"
        private = rig.web.behind_proxy or not ip_address(host).is_loopback
        context = WebContext(service, credentials, Freshness(), scheme, port, private)
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        url = f"{scheme}://{f'[{host}]' if ':' in host else host}:{port}"
        places = str(rig.path.resolve()), str(rig.data_dir.resolve())
        announcement = Announcement(rig.name, url, getpid(), *places, certificate)
        try:
            announced.callback(
                withdraw, announce(announcement, credentials.stop_key if private else None)
            )
        except OSError as error:
            log.warning("%s; commands will need --data %s to find this service", error, places[1])
        with _answering(context, listener, url), announced:  # the announcement is removed first
            service.describe(announcement)
            service.on_new_data_folder = credentials.save
            # For a person at a terminal, a link that unlocks the controls. For a log, a plain one.
            at_terminal = sys.stdout.isatty() and sys.stderr.isatty()
            code = f"#code={credentials.issue(SIGN_IN_PATH)}" if at_terminal else ""
            tell(f"Dashboard: {url}/{code}")
            yield


@contextmanager
def _answering(context: WebContext, listener: socket.socket, url: str) -> Iterator[None]:
    import uvicorn
    from uvicorn.protocols.http.h11_impl import H11Protocol

    from daq_service.web.app import build_app
    from daq_service.web.connections import Connections

    liveness = context.service.liveness
    connections = Connections(liveness)
    config = uvicorn.Config(
        build_app(context, connections),
        ws="none",
        lifespan="off",
        log_config=None,
        log_level="error",
        access_log=False,
        server_header=False,
        proxy_headers=False,
        timeout_graceful_shutdown=2,
        ssl_certfile=context.service.rig.web.tls_cert,
        ssl_keyfile=context.service.rig.web.tls_key,
    )
    server = uvicorn.Server(config)

    def protocol(state: dict[str, Any]) -> asyncio.Protocol:
        return H11Protocol(config, server.server_state, state)

    async def serve() -> None:
        config.load()
        # If one of these fails, all end, and so do the proofs that the heartbeat needs.
        async with asyncio.TaskGroup() as group:
            tasks = [
                group.create_task(context.freshness.tick()),
                group.create_task(connections.accept(listener, protocol, config.ssl)),
                group.create_task(connections.prove()),
            ]
            await server.serve(sockets=[])  # uvicorn would accept without a limit
            for task in tasks:
                task.cancel()

    thread = threading.Thread(target=lambda: asyncio.run(serve()), name="web", daemon=True)
    thread.start()
    try:
        while not server.started:
            if not thread.is_alive():
                raise OperationError(f"the web server at {url} could not start")
            time.sleep(0.005)
        with liveness.requiring("web server", "stop route"):
            yield
    finally:
        server.should_exit = True
        thread.join(timeout=5)


def _listen(rig: Rig, port: int) -> socket.socket:
    web = rig.web
    try:
        family, *_, address = min(socket.getaddrinfo(web.host, port, type=socket.SOCK_STREAM))
    except (OSError, UnicodeError) as error:
        raise InputError(f"{rig.path}: web.host: {error}; give an address of this PC") from None
    if not (ip_address(address[0]).is_loopback or web.tls_cert or web.behind_proxy):
        raise InputError(
            f"{rig.path}: web.host: {web.host} is open to the network; "
            "set web.tls_cert and web.tls_key, or web.behind_proxy if a proxy provides TLS"
        )
    try:
        listener = socket.create_server(address, family=family, backlog=2048)
    except OSError as error:
        raise OperationError(
            f"cannot listen on {web.host} port {port}: {error.strerror}; is rigwatch already "
            "running? Choose another port with --port or web.port"
        ) from None
    # Inherited by each connection. Without it, an answer's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _read_certificate(rig: Rig) -> str | None:
    """The server's own certificate as PEM, without a private key that may share its file."""
    web = rig.web
    if web.tls_cert is None:
        return None
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(web.tls_cert, web.tls_key, "")
    except OSError as error:
        raise InputError(
            f"{rig.path}: web.tls_cert, web.tls_key: {error}; give a PEM certificate and its "
            "private key, with no passphrase"
        ) from None
    text = web.tls_cert.read_text(encoding="ascii", errors="replace")
    body = text.partition(ssl.PEM_HEADER)[2].partition(ssl.PEM_FOOTER)[0]
    return ssl.PEM_HEADER + body + ssl.PEM_FOOTER
