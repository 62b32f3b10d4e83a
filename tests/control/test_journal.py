"""The latch and the resume point follow the drive."""

import os
import shutil
import stat
from pathlib import Path

import pytest

from daq_service.control.journal import DIED, Journal, JournalEntry, read_entry
from daq_service.control.messages import Start
from daq_service.control.schedule.cursor import Bookmark
from daq_service.control.state_files import StateFiles
from daq_service.settings.rig import Rig
from tests.control.sequenced_rig import schedule

BOOKMARK = Bookmark(Start(schedule({"speed_rpm": 600, "record_s": 1})))
TRIPPED = JournalEntry(tripped="vibration", bookmark=BOOKMARK)


@pytest.fixture
def rig(tmp_path):
    """No drive is opened."""

    def make(data="data", **link):
        (tmp_path / data).mkdir(exist_ok=True)
        drive = {"driver": "fc302" if link else "simulator", "max_speed_rpm": 1500, **link}
        document = {"name": "rig", "data_dir": data, "drive": drive}
        return Rig.from_document(document, tmp_path / "rig.yaml")

    return make


def launch(rig, leaving=None):
    journal = Journal(rig)
    journal.start()
    journal.want(leaving or journal.found)
    journal.close(60)
    return journal


def test_a_drive_has_one_state_and_shares_it_with_no_other(rig):
    launch(rig(tcp="127.0.0.1:5020"), TRIPPED)
    assert read_entry(rig("other", tcp="localhost:5020")) == TRIPPED
    for neighbour in (rig(), rig(tcp="127.0.0.1:5021")):
        assert launch(neighbour, JournalEntry()).found == JournalEntry()
    assert read_entry(rig(tcp="127.0.0.1:5020")) == TRIPPED
    launch(rig("other", tcp="localhost:5020"), JournalEntry())
    assert read_entry(rig(tcp="127.0.0.1:5020")) == JournalEntry()


def test_a_serial_adapter_keeps_its_latch_under_each_of_its_names(rig, tmp_path):
    (link := tmp_path / "drive").symlink_to("ttyUSB0")
    launch(rig(serial={"port": str(link)}), TRIPPED)
    assert read_entry(rig("other", serial={"port": str(tmp_path / "ttyUSB0")})) == TRIPPED
    link.unlink()
    link.symlink_to("ttyUSB1")
    assert read_entry(rig("other", serial={"port": str(link)})) == TRIPPED


def test_the_latch_of_version_0_1_0_holds_until_the_bench_itself_is_reset(rig):
    bench = rig(tcp="127.0.0.1:5020")
    (bench.data_dir / "control.json").write_text('{"started": true, "format_version": 1}')
    for earlier in (rig(), rig(tcp="127.0.0.1:5021"), rig("other", tcp="127.0.0.1:5020")):
        launch(earlier, JournalEntry())
    assert launch(bench).found.latch == DIED
    assert read_entry(rig("other", tcp="127.0.0.1:5020")).latch == DIED
    launch(bench, JournalEntry())
    assert read_entry(bench).latch is None


def test_a_state_that_is_lost_damaged_or_unwritable_fails_safe(rig):
    bench, folder = rig(tcp="127.0.0.1:5020"), Path(os.environ["RIGWATCH_STATE"])
    folder.rmdir()
    launch(bench, TRIPPED)
    (shared,) = StateFiles.of(bench).shared
    assert [stat.S_IMODE(path.stat().st_mode) for path in (folder, shared)] == [0o777, 0o644]
    shared.write_text("{")
    assert "cannot be read" in read_entry(bench).latch
    shutil.rmtree(folder)
    assert read_entry(bench) == TRIPPED  # from the copy in the data folder
    folder.touch()
    assert "cannot be written" in launch(bench, JournalEntry(started=True)).unsynced()
