import pytest

from daq_service.simulators.bench import Bench
from tests.system.safety.daemon import Daemon


@pytest.fixture(scope="module")
def shared_daemon(tmp_path_factory):
    with Bench(drive={"reply_timeout_s": 0.5}, load={"slew_percent_per_s": 200}) as bench:
        daemon = Daemon(tmp_path_factory.mktemp("bench"), bench)
        yield daemon
        daemon.end()
        daemon.systemd.close()


@pytest.fixture
def daemon(shared_daemon):
    """A running, idle daemon. A test may leave it in any state, or dead."""
    shared_daemon.restore()
    before = len(shared_daemon.log())
    yield shared_daemon
    log = shared_daemon.log()[before:]
    print(log)
    assert "Traceback" not in log
