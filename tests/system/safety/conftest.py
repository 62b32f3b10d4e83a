import pytest

from tests.system.safety.daemon import Daemon, quick_bench


@pytest.fixture(scope="module")
def shared_daemon(tmp_path_factory):
    with quick_bench() as bench:
        daemon = Daemon(tmp_path_factory.mktemp("bench"), bench)
        yield daemon
        daemon.close()


@pytest.fixture
def daemon(shared_daemon):
    """A running, idle daemon. A test may leave it in any state, or dead."""
    shared_daemon.restore()
    before = len(shared_daemon.log())
    yield shared_daemon
    log = shared_daemon.log()[before:]
    print(log)
    assert "Traceback" not in log
