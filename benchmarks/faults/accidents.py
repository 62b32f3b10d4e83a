"""Accidents during a step with `keep`, while retention deletes what is scored."""

import shutil
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from benchmarks.faults.daemon import AROUND_S, RESERVE_BYTES, Daemon, TrialError
from benchmarks.faults.scene import Scene

NOTICE_S = 15.0


def alarmed(daemon: Daemon, rule: str, accident: Callable[[], object]) -> None:
    """The accident must raise that alarm, and /health must say so."""
    daemon.wait(lambda: not daemon.holds(rule), f"the {rule} alarm to clear")
    accident()
    began = time.monotonic()
    daemon.wait(lambda: daemon.holds(rule) and not daemon.healthy(), f"the {rule} alarm")
    if (took_s := time.monotonic() - began) > NOTICE_S:
        raise TrialError(f"the {rule} alarm took {took_s:.0f} s")


def trip(scene: Scene) -> None:
    """A failure of the machine, far enough from any earlier alarm to need its own samples kept."""
    daemon = scene.daemon
    daemon.wait_for_samples(2 * AROUND_S)
    daemon.set_shock(True)
    daemon.wait(lambda: daemon.state() == "tripped", "the trip")
    daemon.set_shock(False)


def lose(scene: Scene, path: Path, how: str) -> None:
    """A replacement is an older copy, as from a backup."""
    aside, backup = scene.daemon.folder / "aside", scene.daemon.folder / "backup"
    if how == "replaced":
        _back_up(path, backup)
        scene.daemon.wait_for_samples(2 * AROUND_S)
    scene.daemon.lost_at = scene.daemon.blocks_read()
    if how == "deleted" and path.is_dir():
        shutil.rmtree(path, ignore_errors=True)  # the service may be making it anew already
    elif how == "deleted":
        path.unlink()
    else:
        path.rename(aside)
        if how == "replaced":
            _put_back(backup, path)


def _back_up(path: Path, backup: Path) -> None:
    if path.is_dir():
        try:
            shutil.copytree(path, backup)
        except shutil.Error:  # retention deleted a segment meanwhile
            return
    else:
        with closing(sqlite3.connect(path)) as live, closing(sqlite3.connect(backup)) as copy:
            live.backup(copy)


def _put_back(backup: Path, path: Path) -> None:
    try:
        backup.rename(path)
    except OSError:  # the service has made the folder anew within that instant
        return


def lose_sqlite(scene: Scene, how: str, name: str = "rigwatch.db") -> None:
    alarmed(scene.daemon, "database", lambda: lose(scene, scene.daemon.data_dir / name, how))
    trip(scene)


def lose_folder(scene: Scene, how: str, whole: bool = True) -> None:
    daemon = scene.daemon
    daemon.lost_run = daemon.status()["run_id"]
    path = daemon.data_dir if whole else daemon.data_dir / "runs" / daemon.lost_run
    alarmed(daemon, "recorder", lambda: lose(scene, path, how))
    daemon.wait(lambda: daemon.state() == "tripped", "the trip")
    daemon.wait((daemon.data_dir / "token").exists, "the token to be written again")
    daemon.client().acknowledge()


def lose_run(scene: Scene) -> None:
    lose_folder(scene, scene.random.choice(["deleted", "renamed", "replaced"]), whole=False)


def shift_clock(scene: Scene, drifting: bool) -> None:
    """The drift of a week passes in seconds. An alarm and a trip follow."""
    daemon, sign = scene.daemon, scene.random.choice([-1, 1])
    if drifting:
        daemon.set_drift(sign * scene.random.choice([5, 20]))
        daemon.wait_for_samples(AROUND_S)
    else:
        daemon.set_faults(offset_s=sign * scene.random.choice([10, 60, 3600, 400 * 86_400]))
    lose_sqlite(scene, "deleted", "rigwatch.db-wal")


def freeze_postgres(scene: Scene) -> None:
    try:
        alarmed(scene.daemon, "database", scene.postgres.freeze)
        trip(scene)
    finally:
        scene.postgres.thaw()


def rewind_postgres(scene: Scene) -> None:
    daemon, server = scene.daemon, scene.postgres
    backup = server.dump(daemon.database_url) if scene.random.random() < 0.5 else ""
    daemon.wait_for_samples(1.0)
    alarmed(daemon, "database", lambda: server.restore(daemon.database_url, backup))
    trip(scene)


def reach_reserve(scene: Scene) -> None:
    daemon = scene.daemon

    def free() -> int:
        return shutil.disk_usage(daemon.data_dir).free

    filler = daemon.data_dir / "filler"
    filler.write_bytes(bytes(free() - RESERVE_BYTES // 2))
    daemon.wait(lambda: daemon.status()["run_kind"] == "buffer", "the trip and the standstill")
    buffer = daemon.data_dir / "runs" / daemon.status()["run_id"]
    daemon.wait_for_samples(2 * AROUND_S)
    if (used := sum(path.stat().st_size for path in buffer.glob("*.mcap"))) > 20_000:
        raise TrialError(f"the buffer took {used} bytes of the reserve")
    if fault := daemon.status()["database_fault"]:
        raise TrialError(fault)
    filler.unlink()
    daemon.wait(daemon.healthy, "the buffer to go on")
