"""A real PostgreSQL server that lives in a temporary folder and listens on loopback."""

import itertools
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil

from tests.harness import free_port, missing, wait_for

PASSWORD = "hunter2-secret"


def _binaries():
    installed = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    initdb = max(installed, key=lambda path: float(path.parts[-3]), default=None)
    initdb = initdb or shutil.which("initdb")
    if not initdb:
        missing("PostgreSQL's server binaries, on PATH or under /usr/lib/postgresql")
    return Path(initdb).resolve().parent


class Postgres:
    """with Postgres() as server: url = server.new_database()"""

    def __init__(self):
        self._bin = _binaries()
        self.port = free_port()
        self._numbers = itertools.count()
        self._process = None
        # The server refuses to run as root, and another user cannot enter pytest's folders.
        self._as = {"user": "nobody", "extra_groups": []} if os.geteuid() == 0 else {}
        self._folder = Path(tempfile.mkdtemp(prefix="rigwatch-postgres-"))

    def __enter__(self):
        try:
            if self._as:
                shutil.chown(self._folder, "nobody")
            (self._folder / "password").write_text(PASSWORD)
            options = "-D data -U rig --pwfile password -A scram-sha-256 -E UTF8 --no-locale -N"
            subprocess.run(
                [self._bin / "initdb", *options.split()],
                cwd=self._folder,
                check=True,
                capture_output=True,
                **self._as,
            )
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._folder)

    def url(self, database="postgres"):
        return f"postgresql://rig:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        """The URL of an empty database."""
        import psycopg

        name = f"test{next(self._numbers)}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def start(self):
        """Returns once it answers."""
        log = self._folder / "log"
        options = f"-D data -F -h 127.0.0.1 -p {self.port} -c unix_socket_directories="
        with log.open("ab") as output:
            self._process = subprocess.Popen(
                [self._bin / "postgres", *options.split(), "-c", "timezone=America/Guayaquil"],
                cwd=self._folder,
                stdout=output,
                stderr=output,
                **self._as,
            )

        def ready():
            assert self._process.poll() is None, log.read_text()
            probe = [self._bin / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(self.port)]
            return subprocess.run(probe, check=False).returncode == 0

        wait_for(ready, "PostgreSQL to answer")

    def stop(self):
        """As a crash would: at once, so that the next start has to recover."""
        if self._process:
            self.thaw()
            self._process.send_signal(signal.SIGQUIT)
            self._process.wait()
            self._process = None

    def freeze(self):
        """Its machine still accepts connections and data, and nothing answers."""
        self._signal_all(signal.SIGSTOP)

    def thaw(self):
        self._signal_all(signal.SIGCONT)

    def _signal_all(self, number):
        self._process.send_signal(number)
        with suppress(psutil.NoSuchProcess):
            for child in psutil.Process(self._process.pid).children():
                with suppress(psutil.NoSuchProcess):
                    child.send_signal(number)

    def dump(self, url):
        command = [self._bin / "pg_dump", url]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    def restore(self, url, dump=""):
        """Empty the database and load the dump, while its users stay connected."""
        # The locks are taken at once, or not at all, so that no writer deadlocks with this.
        script = f"""
            DO $$ BEGIN LOOP BEGIN
                SET LOCAL lock_timeout = '100ms';
                DROP SCHEMA public CASCADE;
                EXIT;
            EXCEPTION WHEN lock_not_available THEN NULL; END; END LOOP; END $$;
            CREATE SCHEMA public;
            {dump}"""
        command = [self._bin / "psql", "-1", "-v", "ON_ERROR_STOP=1", "-f", "-", url]
        subprocess.run(command, input=script, check=True, capture_output=True, text=True)

    def restart(self):
        self.stop()
        self.start()
