"""Opening, migrating, failing and recovering."""

import logging
import sqlite3
import subprocess
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import inspect, text

from daq_service.errors import InputError
from daq_service.store import link
from daq_service.store.database import Store
from daq_service.store.history import History
from daq_service.store.link import StoreError
from daq_service.store.migrate import HEAD, MIGRATIONS, VERSION_TABLE
from daq_service.store.tables import metadata
from tests.harness import free_port
from tests.postgres import PASSWORD
from tests.rows import ask, row

OPENER = """
import sys
import alembic.command
from daq_service.store.database import Store
from tests.rows import row
print(flush=True)
sys.stdin.readline()
with Store(sys.argv[1]) as store:
    store.write([row(0, run_id=sys.argv[2]), row(0, run_id="shared")])
"""


def test_the_migrations_make_the_schema(store):
    assert ScriptDirectory(str(MIGRATIONS)).get_heads() == [HEAD]
    with store.link.reading() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, metadata) == []
        for table in metadata.tables.values():  # Alembic does not compare primary keys
            made = inspect(connection).get_pk_constraint(table.name)["constrained_columns"]
            assert made == table.primary_key.columns.keys()


def test_rigs_may_migrate_one_database_at_once(url, pytestconfig):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    rigs = [
        subprocess.Popen(
            [sys.executable, "-c", OPENER, url, name], cwd=pytestconfig.rootpath, **pipes
        )
        for name in "abc"
    ]
    for rig in rigs:
        rig.stdout.readline()
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(lambda rig: rig.communicate(b"\n")[1], rigs)) == [b""] * 3
    with Store(url) as store:
        assert len(ask(store, "SELECT * FROM estimates")) == 4


def test_threads_and_connections_write_one_series_at_once(store, url):
    with Store(url) as other, ThreadPoolExecutor(4) as pool:

        def write(part):
            chosen = (store, other)[part % 2]
            chosen.write([row(60 * minute + part, severity=1.0) for minute in range(0, 300, 7)])
            History(chosen).trend("z", "severity")

        list(pool.map(write, range(12)))
    assert sum(History(store).trend("z", "severity", points=5).count) == 12 * 43


def test_a_database_of_a_newer_release_is_refused_untouched(store, url):
    with store.link.writing() as connection:
        connection.execute(text(f"UPDATE {VERSION_TABLE} SET version_num = '0099'"))
    with pytest.raises(InputError, match=r"newer release.*Upgrade rigwatch") as refusal:
        Store(url)
    assert PASSWORD not in str(refusal.value)
    assert ask(store, "SELECT * FROM estimates") == []


def test_somebody_elses_table_of_our_name_is_left_alone(url):
    theirs = link.DatabaseLink(url)
    with theirs.writing() as connection:
        connection.execute(text("CREATE TABLE runs (theirs INTEGER)"))
    with pytest.raises(StoreError, match="runs"):
        Store(url)
    with theirs.reading() as connection:
        assert inspect(connection).get_table_names() == ["runs"]
    theirs.close()


def test_a_file_that_is_no_database_is_named_and_left_alone(tmp_path):
    path = tmp_path / "what? 100%20" / "rigwatch.db"
    Store(f"sqlite:///{path}").close()
    path.write_text("notes " * 100)
    with pytest.raises(InputError, match=r"rigwatch\.db: file is not a database\. Move"):
        Store(f"sqlite:///{path}")
    assert path.read_text() == "notes " * 100


def test_a_locked_file_fails_and_works_again(tmp_path, monkeypatch):
    monkeypatch.setattr(link, "PATIENCE_S", 0.1)
    path = tmp_path / "rigwatch.db"
    with Store(f"sqlite:///{path}") as store, closing(sqlite3.connect(path)) as other:
        other.execute("BEGIN EXCLUSIVE")
        with pytest.raises(StoreError, match="locked"):
            store.write([row(0)])
        assert History(store).runs() == []
        other.rollback()
        store.write([row(0)])
        reading = other.execute("SELECT * FROM estimates, sqlite_master")
        store.write([row(1)])  # a reader half-way through holds up nobody
        reading.close()
        assert len(ask(store, "SELECT * FROM estimates")) == 2


def test_a_locked_table_in_postgresql_fails_and_works_again(postgres, monkeypatch):
    monkeypatch.setattr(link, "PATIENCE_S", 1)
    url = postgres.new_database()
    with Store(url) as store, Store(url) as other:
        with other.link.writing() as connection:
            connection.execute(text("LOCK TABLE windows"))
            with pytest.raises(StoreError, match="lock timeout"):
                store.write([row(0)])
        store.write([row(0)])


def test_a_restarted_server_fails_and_works_again(postgres, caplog):
    caplog.set_level(logging.DEBUG)
    with Store(postgres.new_database()) as store:
        store.write([row(0)])
        postgres.stop()
        try:
            with pytest.raises(StoreError, match=f"127.0.0.1:{postgres.port}") as failure:
                store.write([row(1)])
        finally:
            postgres.start()
        store.write([row(1)])
        postgres.restart()  # between two calls it goes unnoticed
        assert len(ask(store, "SELECT * FROM estimates")) == 2
    assert PASSWORD not in "".join(traceback.format_exception(failure.value)) + caplog.text


@pytest.mark.parametrize(
    "address",
    [
        "postgresql://rig:{0}@127.0.0.1:{server}/none",
        "postgresql://rig:{0}x@127.0.0.1:{server}/postgres",
        "postgres://rig:{0}@127.0.0.1:{closed}/db",
        "postgresql://rig@127.0.0.1:{closed}/db?password={0}",
        "postgresql://rig:a@{0}@127.0.0.1:{closed}/db",
        "postgresql://rig:{0}/db",
        "postgresql:/rig:{0}@127.0.0.1/db",
        "mysql://rig:{0}@127.0.0.1:{closed}/db",
        "host=127.0.0.1 password={0}",
    ],
)
def test_no_message_holds_the_password(postgres, address):
    address = address.format(PASSWORD, server=postgres.port, closed=free_port())
    with pytest.raises(StoreError) as failure:
        Store(address)
    assert PASSWORD not in "".join(traceback.format_exception(failure.value))


def test_an_archive_in_a_read_only_folder_can_be_read(tmp_path, monkeypatch):
    url = f"sqlite:///{tmp_path}/50% #1?/rigwatch.db"
    with Store(url) as store:
        store.finish_run("old")
    monkeypatch.setattr(link.os, "access", lambda *_: False)  # root may write anywhere
    with Store(url) as store:
        assert store.finished_runs() == {"old"}
        assert [path.name for path in tmp_path.glob("*/*")] == ["rigwatch.db"]
        with pytest.raises(StoreError, match="check that its folder is writable"):
            store.finish_run("new")
