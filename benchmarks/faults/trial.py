"""One trial: start the daemon, inject one fault, let it recover, stop it and audit."""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from pathlib import Path
from random import Random

from benchmarks.faults.audit import audit, audit_keeping
from benchmarks.faults.daemon import AROUND_S, Daemon, TrialError
from benchmarks.faults.injections import FAULTS
from benchmarks.faults.scene import Scene
from daq_service.recording.run import Run, list_runs
from daq_service.store.database import Store

# A mount namespace of its own: the small file system needs no privilege, and nobody else sees it.
PRIVATE_MOUNTS = ["unshare", "--user", "--map-root-user", "--mount"]
_LOG_LINES = 40


@dataclass(frozen=True)
class Outcome:
    fault: str
    seed: int
    failure: str | None = None
    read_s: float = 0.0
    lost_s: float = 0.0
    rows: int = 0


def run_trial(fault: str, seed: int) -> Outcome:
    if FAULTS[fault].needs != "tmpfs":
        return _run_here(fault, seed)
    command = [*PRIVATE_MOUNTS, sys.executable, "-m", __name__, fault, str(seed)]
    done = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])
    if done.returncode:
        return Outcome(fault, seed, f"the trial could not run: {done.stderr}")
    return Outcome(**json.loads(done.stdout))


def _run_here(name: str, seed: int) -> Outcome:
    fault, random = FAULTS[name], Random(f"{name} {seed}")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="fault-")))
        (data_dir := folder / "data").mkdir()
        postgres = None
        if fault.needs == "tmpfs":
            subprocess.run(
                ["mount", "-t", "tmpfs", "-o", "size=96m", "tmpfs", data_dir], check=True
            )
            stack.callback(subprocess.run, ["umount", "--lazy", data_dir], check=True)
        elif fault.needs == "postgres":
            from tests.postgres import Postgres

            postgres = stack.enter_context(Postgres())
        daemon = Daemon(folder, data_dir, postgres and postgres.new_database(), fault.keeping)
        stack.callback(daemon.kill_all)
        try:
            daemon.start()
            if fault.keeping:
                daemon.start_keep_step()
            daemon.wait_for_samples(random.uniform(0.3, 2.0))
            time.sleep(random.uniform(0, 0.1))  # anywhere between two blocks
            fault.inject(Scene(daemon, random, postgres))
            daemon.wait_for_samples(2 * AROUND_S if fault.keeping else 1.0)
            _settle(daemon)
            tally = (audit_keeping if fault.keeping else audit)(daemon, fault.may_lose)
            if any(line.startswith("Traceback") for line in daemon.log):
                raise TrialError("a process ended with a traceback")
        except TrialError as error:
            return Outcome(name, seed, f"{error}\n{''.join(daemon.log[-_LOG_LINES:])}")
    return Outcome(name, seed, None, **asdict(tally))


def _settle(daemon: Daemon) -> None:
    """The daemon itself must finish the runs that the fault ended. The last may need `catch-up`."""
    runs_dir = daemon.data_dir / "runs"
    with Store(daemon.database_url) as store:

        def unfinished() -> int:
            return len({Run(path).name for path in list_runs(runs_dir)} - store.finished_runs())

        daemon.wait(lambda: unfinished() <= 1, "the earlier runs to be scored")
        daemon.stop()
        if unfinished():
            daemon.catch_up()


if __name__ == "__main__":
    print(json.dumps(asdict(_run_here(sys.argv[1], int(sys.argv[2])))))
