"""A few trials of `make faults`, and proof that its audit can fail."""

import subprocess
import sys
from dataclasses import replace

import pytest

from tests.harness import missing

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the campaign needs Linux")


@pytest.mark.parametrize(
    "fault", ["acquisition", "zeroed", "errors", "full", "step", "data-deleted"]
)
def test_nothing_is_lost_silently(fault):
    from benchmarks.faults.trial import PRIVATE_MOUNTS, run_trial

    if fault == "full" and subprocess.run([*PRIVATE_MOUNTS, "true"], check=False).returncode:
        missing("user namespaces, to mount a small file system")
    outcome = run_trial(fault, seed=1)
    assert outcome.failure is None, outcome.failure
    assert outcome.rows > 0


def test_the_audit_notices_a_lost_block_and_a_lost_row(monkeypatch):
    from sqlalchemy import text

    from benchmarks.faults import trial
    from benchmarks.faults.audit import audit
    from benchmarks.faults.daemon import TrialError
    from daq_service.store.database import Store

    def audit_and_spoil(daemon, may_lose):
        tally = audit(daemon, may_lose)
        (reads,) = daemon.reads.values()
        reads.insert(3, (1, 5120))
        with pytest.raises(TrialError, match="5120 samples vanished"):
            audit(daemon, may_lose)
        del reads[3]
        with Store(daemon.database_url) as store, store.link.writing() as connection:
            connection.execute(text("DELETE FROM windows WHERE first_sample = 8192"))
        with pytest.raises(TrialError, match="have no row"):
            audit(daemon, may_lose)
        return replace(tally, rows=-1)

    monkeypatch.setattr(trial, "audit", audit_and_spoil)
    outcome = trial.run_trial("worker", seed=1)
    assert (outcome.failure, outcome.rows) == (None, -1)
