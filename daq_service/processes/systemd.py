"""Messages to systemd, as sd_notify(3) defines them."""

import os
import socket
import sys
from contextlib import suppress


def notify_systemd(text: str) -> None:
    """Send READY=1, WATCHDOG=1 or the like. Never waits, and does nothing outside systemd."""
    address = os.environ.get("NOTIFY_SOCKET")
    if sys.platform != "win32" and address:
        if address.startswith("@"):  # the abstract namespace
            address = "\0" + address[1:]
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as link:
            link.setblocking(False)
            link.sendto(text.encode(), address)
