"""The faults. Each begins while the daemon records, and returns once its cause is removed."""

import os
import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial

import psutil

from benchmarks.faults import accidents
from benchmarks.faults.scene import Scene


def kill(scene: Scene, role: str) -> None:
    daemon = scene.daemon
    daemon.wait(lambda: daemon.processes(role), f"a {role} to kill")
    daemon.processes(role)[0].kill()
    if role == "service":
        daemon.wait_until_gone()
        daemon.start()


def kill_all(scene: Scene) -> None:
    scene.daemon.kill_all()
    scene.daemon.start()


def fill_disk(scene: Scene) -> None:
    """The data folder, with the database in it, is a small file system of its own."""
    filler = scene.daemon.data_dir / "filler"
    with filler.open("wb", buffering=0) as file, suppress(OSError):
        while True:
            file.write(bytes(1 << 16))
    scene.hold(4)
    filler.unlink()


def limit_file_size(scene: Scene) -> None:
    """The kernel cuts a write short, and fails the next."""
    (process,) = scene.daemon.processes("acquisition")
    before = process.rlimit(psutil.RLIMIT_FSIZE)
    process.rlimit(psutil.RLIMIT_FSIZE, (scene.random.choice([0, 500, 30_000, 100_000]), before[1]))
    scene.hold(3)
    scene.daemon.wait_for_samples(0.4)
    process.rlimit(psutil.RLIMIT_FSIZE, before)


def fail_writes(scene: Scene) -> None:
    scene.daemon.set_faults(failing_percent=scene.random.choice([20, 50, 100]))
    scene.hold(3)
    scene.daemon.wait_for_samples(0.4)
    scene.daemon.set_faults()


def stall_disk(scene: Scene) -> None:
    scene.daemon.set_faults(stalled=True)
    scene.hold(8)
    scene.daemon.set_faults()


def damage_tail(scene: Scene, zeroed: bool) -> None:
    """What a power cut leaves: the end of a segment is missing, or reads as zeros."""
    scene.daemon.kill_all()
    segments = sorted(scene.daemon.data_dir.glob("runs/*/*.mcap"))[-2:]
    path = scene.random.choice([path for path in segments if path.stat().st_size])
    size = path.stat().st_size
    os.truncate(path, scene.random.randrange(size))
    if zeroed:
        os.truncate(path, size)
    scene.daemon.start()


def lock_sqlite(scene: Scene) -> None:
    path = scene.daemon.data_dir / "rigwatch.db"
    with closing(sqlite3.connect(path, timeout=60, isolation_level=None)) as connection:
        connection.execute("BEGIN EXCLUSIVE")
        scene.hold(8)


def restart_postgres(scene: Scene) -> None:
    scene.postgres.stop()
    scene.hold(3)
    scene.postgres.start()


def jump_clock(scene: Scene) -> None:
    seconds = scene.random.choice([2, 3600, 400 * 86_400])
    scene.daemon.set_faults(offset_s=seconds * scene.random.choice([-1, 1]))


@dataclass(frozen=True)
class Fault:
    title: str
    inject: Callable[[Scene], None]
    # Or "the tail" to a kill, "listed" samples, "damaged" ones, "the run" that was open, or the
    # "old rows" of samples that `keep` had deleted.
    may_lose: str = "nothing"
    needs: str | None = None
    keeping: bool = False  # it strikes during a step with `keep`, and the trial ends in a trip


def _accident(title: str, inject: Callable[..., None], may_lose="nothing", needs=None, **how):
    return Fault(f"`keep`: {title}", partial(inject, **how), may_lose, needs, keeping=True)


FAULTS = {
    "acquisition": Fault("Acquisition killed", partial(kill, role="acquisition"), "the tail"),
    "service": Fault("Service killed", partial(kill, role="service"), "the tail"),
    "worker": Fault("Worker killed", partial(kill, role="worker")),
    "all": Fault("Every process killed", kill_all, "the tail"),
    "full": Fault("Disk full", fill_disk, "listed", "tmpfs"),
    "limit": Fault("Writes cut short (EFBIG)", limit_file_size, "listed"),
    "errors": Fault("Torn writes, failing fsync (EIO)", fail_writes, "listed"),
    "stall": Fault("Disk stalled", stall_disk),
    "cut": Fault("Killed, segment tail cut", partial(damage_tail, zeroed=False), "damaged"),
    "zeroed": Fault("Killed, segment tail zeroed", partial(damage_tail, zeroed=True), "damaged"),
    "locked": Fault("SQLite file locked", lock_sqlite),
    "postgres": Fault("PostgreSQL crashed and restarted", restart_postgres, needs="postgres"),
    "clock": Fault("Wall clock jumped", jump_clock),
    **{
        f"data-{how}": _accident(f"data folder {how}", accidents.lose_folder, "the run", how=how)
        for how in ("deleted", "renamed", "replaced")
    },
    "run-lost": _accident("open run's folder lost", accidents.lose_run, "the run"),
    **{
        f"sqlite-{how}": _accident(f"SQLite file {how}", accidents.lose_sqlite, how=how)
        for how in ("deleted", "renamed", "replaced")
    },
    "step": _accident("clock stepped, SQLite log deleted", accidents.shift_clock, drifting=False),
    "drift": _accident("clock drifted, SQLite log deleted", accidents.shift_clock, drifting=True),
    "frozen": _accident("PostgreSQL frozen", accidents.freeze_postgres, needs="postgres"),
    "rewound": _accident(
        "PostgreSQL emptied or restored", accidents.rewind_postgres, "old rows", "postgres"
    ),
    "reserve": _accident("reserve reached", accidents.reach_reserve, "listed", "tmpfs"),
}
