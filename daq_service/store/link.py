"""Transactions on SQLite or PostgreSQL that end within seconds, whatever the other side does."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, Table, create_engine, event, func, make_url
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, DBAPIError, SQLAlchemyError

from daq_service.errors import InputError, OperationError

PATIENCE_S = 3

_POSTGRESQL_OPTIONS = {
    "application_name": "rigwatch",
    "client_encoding": "utf8",
    "connect_timeout": PATIENCE_S,
    # These notice a server that has vanished without closing the connection.
    "keepalives_idle": PATIENCE_S,
    "keepalives_interval": 1,
    "keepalives_count": PATIENCE_S,
    "tcp_user_timeout": 2000 * PATIENCE_S,
}


class StoreError(OperationError):
    """The database did not answer. The same call may work later. No message holds a password."""


class UnusableDatabase(StoreError, InputError):
    """Waiting will not help: the URL is wrong, or the database is not one this release reads."""


class DatabaseLink:
    """Thread-safe. Connects when first used, and again after a failure."""

    def __init__(self, address: str) -> None:
        url = _parse(address)
        self.is_sqlite = url.drivername == "sqlite"
        self.name = (
            str(url.database)
            if self.is_sqlite
            else url.set(drivername="postgresql", query={}).render_as_string(hide_password=True)
        )
        self._engine = _sqlite_engine(url) if self.is_sqlite else _postgresql_engine(url)
        self._writer = threading.Lock()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self._explained(), self._engine.connect() as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """One transaction. Threads wait for a lock here, which is fair and cannot deadlock."""
        if not self._writer.acquire(timeout=3 * PATIENCE_S):
            raise StoreError(f"database {self.name}: an earlier write has not finished")
        try:
            with self._explained(), self._engine.begin() as connection:
                if self.is_sqlite:
                    # A transaction that first reads would fail at its first write without waiting.
                    connection.exec_driver_sql("BEGIN IMMEDIATE")
                yield connection
        finally:
            self._writer.release()

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        # `from None` throughout: a traceback of the driver's error may show how it connected.
        try:
            yield
        except SQLAlchemyError as error:
            cause = error.orig if isinstance(error, DBAPIError) else error
            text = f"database {self.name}: {str(cause).strip().splitlines()[0]}"
            code = getattr(cause, "sqlite_errorname", "")
            if code in ("SQLITE_NOTADB", "SQLITE_CORRUPT"):
                raise UnusableDatabase(
                    f"{text}. Move the file away; rigwatch builds a new one from the run folders."
                ) from None
            if code.startswith("SQLITE_BUSY"):
                remedy = "close the program that is writing to it"
            elif self.is_sqlite:
                remedy = "check that its folder is writable and has room"
            else:
                remedy = "check the server and the rig file's `database` URL"
            raise StoreError(f"{text.rstrip('.')}; {remedy}") from None


def put(
    connection: Connection,
    table: Table,
    rows: list[dict[str, Any]],
    *updated: str,
    lowered: Sequence[str] = (),
    raised: Sequence[str] = (),
) -> None:
    """Add rows. One whose key is taken replaces, lowers or raises those columns, and no others."""
    if not rows:
        return
    is_sqlite = connection.dialect.name == "sqlite"
    least, greatest = (func.min, func.max) if is_sqlite else (func.least, func.greatest)
    statement = (sqlite.insert if is_sqlite else postgresql.insert)(table)
    old, new = table.c, statement.excluded
    changes: dict[str, Any] = {name: new[name] for name in updated}
    changes |= {name: least(old[name], new[name]) for name in lowered}
    changes |= {name: greatest(old[name], new[name]) for name in raised}
    if changes:
        statement = statement.on_conflict_do_update(index_elements=table.primary_key, set_=changes)
    else:
        statement = statement.on_conflict_do_nothing()
    connection.execute(statement, rows)


def _parse(address: str) -> URL:
    # A URL that does not parse is not shown: its password cannot be found and hidden.
    wrong = UnusableDatabase(
        "The `database` URL is not valid. Write sqlite:///PATH or "
        "postgresql://USER:PASSWORD@HOST:PORT/NAME, with an @ in the password as %40."
    )
    if address.startswith("sqlite:///"):
        # Taken as it is, because a folder's name may hold ? or %.
        path = address.removeprefix("sqlite:///")
        if path in ("", ":memory:"):
            raise wrong
        return URL.create("sqlite", database=path)
    try:
        url = make_url(address)
    except (ArgumentError, ValueError):
        raise wrong from None
    if url.get_backend_name() not in ("postgres", "postgresql"):
        raise wrong
    if address.split(":", 2)[-1].count("@") > 1:  # part of the password would be read as the host
        raise wrong
    return url.set(drivername="postgresql+psycopg")


def _sqlite_engine(url: URL) -> Engine:
    file = Path(str(url.database)).absolute()
    file.parent.mkdir(parents=True, exist_ok=True)
    engine = create_engine(
        url,
        connect_args={"timeout": PATIENCE_S, "isolation_level": None},
        max_overflow=-1,
        hide_parameters=True,
    )

    @event.listens_for(engine, "do_connect")
    def connect(_: object, __: object, ___: object, options: dict[str, Any]) -> object:
        # Even a reader makes the log's files, which it cannot in an archive. Where there is no
        # log, nobody is writing, and the file alone holds everything.
        archived = file.exists() and not os.access(file.parent, os.W_OK)
        if archived and not Path(f"{file}-wal").exists():
            options = {**options, "uri": True}
            return sqlite3.connect(f"{file.as_uri()}?immutable=1", **options)
        return None

    @event.listens_for(engine, "connect")
    def prepare(connection: sqlite3.Connection, _: object) -> None:
        # With a write-ahead log, a long query from MATLAB does not hold up the service.
        # Changing to it does not wait for a lock as other statements do.
        deadline = time.monotonic() + PATIENCE_S
        while True:
            try:
                connection.execute("PRAGMA journal_mode = WAL")
                break
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.02)
        # A power cut may cost the last transactions, whole. They are scored again from the run.
        connection.execute("PRAGMA synchronous = NORMAL")
        connection.execute(f"PRAGMA journal_size_limit = {64 << 20}")

    return engine


def _postgresql_engine(url: URL) -> Engine:
    try:
        engine = create_engine(
            url,
            connect_args={k: v for k, v in _POSTGRESQL_OPTIONS.items() if k not in url.query},
            pool_pre_ping=True,
            pool_timeout=PATIENCE_S,
            hide_parameters=True,
        )
    except ImportError:
        raise UnusableDatabase(
            "PostgreSQL needs a driver. Install it with: pip install 'rigwatch[postgres]'"
        ) from None

    @event.listens_for(engine, "connect")
    def prepare(connection: Any, _: object) -> None:
        connection.execute(f"SET lock_timeout = '{PATIENCE_S}s'")
        # Compiling takes longer than any of our queries runs.
        connection.execute("SET jit = off")
        # Without statistics of a run, PostgreSQL expects few rows and would sort them all.
        connection.execute("SET enable_bitmapscan = off")
        connection.commit()

    return engine
