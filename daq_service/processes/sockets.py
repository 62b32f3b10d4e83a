"""ZeroMQ sockets that only our own processes can join, and the frames they carry.

A message is a JSON header, checked against its type, and at most one frame of raw samples.
"""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import zmq

from rigwatch_drivers.block import Samples

Socket = zmq.Socket[bytes]

MAX_MESSAGE_BYTES = 1 << 30


@dataclass(frozen=True, slots=True)
class Endpoint:
    """Handed to a child process on its standard input, never on a command line."""

    address: str
    server_key: str | None = None


def _new_socket(kind: int, queue: int) -> Socket:
    socket: Socket = zmq.Context.instance().socket(kind)
    socket.set(zmq.LINGER, 0)
    socket.set(zmq.SNDHWM, queue)
    socket.set(zmq.RCVHWM, queue)
    socket.set(zmq.MAXMSGSIZE, MAX_MESSAGE_BYTES)
    return socket


@contextmanager
def listen(
    kind: int, queue: int, ipc: bool = sys.platform != "win32"
) -> Iterator[tuple[Socket, Endpoint]]:
    """A socket file in a private folder; on Windows, loopback TCP under a secret key."""
    with _new_socket(kind, queue) as socket:
        if not ipc:
            public, socket.curve_secretkey = zmq.curve_keypair()
            socket.curve_server = True
            port = socket.bind_to_random_port("tcp://127.0.0.1")
            yield socket, Endpoint(f"tcp://127.0.0.1:{port}", public.decode())
            return
        with tempfile.TemporaryDirectory(prefix="rigwatch-", ignore_cleanup_errors=True) as folder:
            socket.bind(address := f"ipc://{folder}/s")
            yield socket, Endpoint(address)


def connect(kind: int, queue: int, endpoint: Endpoint, identity: bytes | None = None) -> Socket:
    socket = _new_socket(kind, queue)
    if identity:
        socket.set(zmq.ROUTING_ID, identity)
    if endpoint.server_key:
        socket.curve_publickey, socket.curve_secretkey = zmq.curve_keypair()
        socket.curve_serverkey = endpoint.server_key.encode()
    socket.connect(endpoint.address)
    return socket


def offer(socket: Socket, frames: list[Any]) -> bool:
    """Send without waiting. False if the peer's queue is full."""
    try:
        socket.send_multipart(frames, zmq.NOBLOCK, copy=False)
    except zmq.Again:
        return False
    return True


def waiting(socket: Socket, most: int = 200) -> Iterator[list[zmq.Frame]]:
    """The messages that have arrived, without waiting for more."""
    for _ in range(most):
        try:
            yield socket.recv_multipart(zmq.NOBLOCK, copy=False)
        except zmq.Again:
            return


def samples_frame(samples: Samples) -> memoryview:
    return np.ascontiguousarray(samples, "<f4").data


def frame_samples(frame: zmq.Frame, shape: tuple[int, ...]) -> Samples:
    samples = np.frombuffer(frame.buffer, "<f4").reshape(shape)
    samples.flags.writeable = False
    return samples
