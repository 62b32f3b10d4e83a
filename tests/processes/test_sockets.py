import stat
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import zmq

from daq_service.processes.sockets import connect, frame_samples, listen, offer, samples_frame


@pytest.mark.parametrize("ipc", [True, False])
def test_samples_arrive_unchanged(ipc):
    samples = np.random.default_rng(0).normal(size=(3, 1000)).astype(np.float32)[:, ::2]
    with listen(zmq.PULL, 4, ipc) as (inbox, endpoint), connect(zmq.PUSH, 4, endpoint) as outbox:
        assert offer(outbox, [b"header", samples_frame(samples)])
        assert inbox.poll(30_000)
        _, frame = inbox.recv_multipart(copy=False)
    np.testing.assert_array_equal(frame_samples(frame, (3, -1)), samples)


def test_a_socket_file_is_private_and_goes_with_the_socket():
    with listen(zmq.PULL, 4, ipc=True) as (_, endpoint):
        folder = Path(endpoint.address.removeprefix("ipc://")).parent
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert not folder.exists()


@pytest.mark.parametrize("key", [None, zmq.curve_keypair()[0].decode()], ids=["none", "wrong"])
def test_tcp_is_closed_to_whoever_lacks_the_key(key):
    with (
        listen(zmq.PULL, 4, ipc=False) as (inbox, endpoint),
        inbox.get_monitor_socket(zmq.EVENT_DISCONNECTED) as refusals,
        connect(zmq.PUSH, 4, replace(endpoint, server_key=key)) as stranger,
    ):
        offer(stranger, [b"stranger"])
        assert refusals.poll(30_000)
        inbox.disable_monitor()
        with connect(zmq.PUSH, 4, endpoint) as ours:
            offer(ours, [b"ours"])
            assert inbox.poll(30_000)
            assert inbox.recv() == b"ours"


def test_a_full_queue_never_blocks_the_sender():
    with listen(zmq.PULL, 2) as (_, endpoint), connect(zmq.PUSH, 2, endpoint) as outbox:
        accepted = sum(offer(outbox, [bytes(1 << 20)]) for _ in range(100))
    assert 0 < accepted < 20
