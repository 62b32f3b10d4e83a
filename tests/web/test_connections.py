"""Requests that take long, however many, leave room for a stop."""

import socket
import threading
from contextlib import ExitStack
from urllib.parse import urlsplit

from daq_service.control.messages import Reply
from daq_service.web.connections import connection_limit
from tests.harness import wait_for


def test_stop_and_pause_pass_slow_requests_and_others_are_refused_at_once(serve):
    stub, released = serve(), threading.Event()
    stub.reload = lambda: Reply(released.wait(), "Done.")
    url = urlsplit(stub.server.url)
    slow = "POST /api/reload HTTP/1.1\r\nHost: localhost\r\n"
    slow += f"Authorization: Bearer {stub.token}\r\n\r\n"
    with ExitStack() as held:
        held.callback(released.set)
        for _ in range(2 * connection_limit()):
            link = held.enter_context(socket.create_connection((url.hostname, url.port)))
            link.sendall(slow.encode())
        wait_for(lambda: stub.http.get("/api/rig").status_code == 429, "the limit")
        for path in ("/api/pause", "/api/stop"):
            assert stub.http.post(path, headers=stub.key).status_code == 200
        assert [command.action for command in stub.commands] == ["pause", "stop"]
        assert stub.http.get("/api/status").status_code == 200
    wait_for(lambda: stub.http.get("/api/rig").status_code == 200, "room again")
