"""A database that loses rows while it is in use."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from daq_service.scoring.results import Scored
from daq_service.store.database import Store
from daq_service.store.link import StoreError
from tests.rows import ask, row


def add(store, second):
    written = row(second, run_id="run")
    store.write([written], [Scored("run", "task", second * 10, second * 10 + 10)])


ACCIDENTS = {
    "deleted": lambda path, _: path.unlink(),
    "renamed": lambda path, _: path.rename(path.with_name("other.db")),
    "replaced": lambda path, backup: backup.replace(path),
    "log deleted": lambda path, _: path.with_name("rigwatch.db-wal").unlink(),
    "folder deleted": lambda path, _: shutil.rmtree(path.parent),
}


@pytest.mark.parametrize("accident", ACCIDENTS)
def test_a_lost_file_takes_no_row_and_gives_back_all(tmp_path, accident):
    path, backup = tmp_path / "data" / "rigwatch.db", tmp_path / "backup.db"
    with Store(f"sqlite:///{path}") as store:
        store.watch()
        store.finish_run("run")
        add(store, 0)
        with closing(sqlite3.connect(path)) as live, closing(sqlite3.connect(backup)) as copy:
            live.backup(copy)
        add(store, 1)
        ACCIDENTS[accident](path, backup)
        with pytest.raises(StoreError, match="was deleted, renamed or replaced"):
            add(store, 2)
        store.reopen()
        add(store, 2)
        store.check()
    with Store(f"sqlite:///{path}") as store:
        assert len(ask(store, "SELECT * FROM estimates")) == 3
        assert store.scored("run") == {"task": [(0, 30)]}


def test_a_file_that_is_overwritten_with_less_is_set_aside(tmp_path):
    path = tmp_path / "rigwatch.db"
    Store(f"sqlite:///{path}").close()
    with Store(f"sqlite:///{path}") as store:
        store.watch()
        add(store, 0)
        path.write_bytes(b"notes")
        with pytest.raises(StoreError, match="overwritten"):
            store.check()
        store.reopen()
        add(store, 1)
        store.check()
    assert len(list(tmp_path.glob("rigwatch.db.damaged-*"))) == 1


@pytest.mark.parametrize("emptied", [False, True])
def test_postgresql_put_back_finishes_no_run_until_it_is_asked_again(postgres, emptied):
    url = postgres.new_database()
    with Store(url) as store:
        store.watch()
        add(store, 0)
        backup = "" if emptied else postgres.dump(url)
        add(store, 1)
        postgres.restore(url, backup)
        with pytest.raises(StoreError):
            store.finish_run("run")
        with pytest.raises(StoreError, match="emptied"):
            store.check()
        store.reopen()
        assert store.scored("run") == ({} if emptied else {"task": [(0, 10)]})


def test_only_a_database_that_is_down_is_waited_for(postgres):
    for wrong in (postgres.url("misspelt"), postgres.url().replace("secret", "slip"), "mysql://"):
        with pytest.raises(StoreError):
            Store(wrong, may_be_down=True)
