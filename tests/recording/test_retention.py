import shutil

from daq_service import open_run
from daq_service.recording.annotations import Kept, append_annotation
from daq_service.recording.records import DriveLog
from daq_service.recording.retention import NOT_KEPT, ROLLED_OVER, ROLLED_OVER_UNSCORED, Retention
from daq_service.settings.storage import Storage
from tests.runs import FAST, READING, T0, TICK_NS, assert_accounted, begin, block, finish, plain_run

BUFFER = Storage(buffer_gb=50e-6, around_alarm_s=1)


def everything(*_):
    return True


def test_the_buffer_keeps_to_its_size_and_lists_what_it_drops(tmp_path):
    kept = plain_run(tmp_path, 60, name="kept")
    earlier = plain_run(tmp_path, name="earlier", kind="buffer", buffer_gb=BUFFER.buffer_gb)
    retention = Retention(tmp_path, lambda run_id, *_: run_id == "buffer")
    retention.tidy(BUFFER)
    writer = begin(tmp_path, "buffer", "buffer", buffer_gb=BUFFER.buffer_gb)
    runs = [open_run(earlier), open_run(writer.path)]
    for number in range(100):
        writer.write(block(FAST, number))
        retention.tidy(BUFFER)
        assert sum(run.size_bytes() for run in runs) <= BUFFER.buffer_bytes
    finish(writer)
    assert runs[1].size_bytes() > 0.7 * BUFFER.buffer_bytes
    assert [[gap.cause for gap in run.gaps()] for run in runs] == [
        [ROLLED_OVER_UNSCORED],
        [ROLLED_OVER],
    ]
    assert_accounted(open_run(writer.path), FAST, 100 * 171)
    assert open_run(writer.path).verify().intact
    assert len(list(writer.path.iterdir())) < 30
    assert open_run(kept).held("fast") == [(0, 60 * 171)]


def test_on_a_full_disk_the_buffer_leaves_what_the_alarm_will_want(tmp_path):
    writer = begin(tmp_path, "buffer", "buffer", segment_mb=0.01)
    for number in range(100):
        writer.write(block(FAST, number))
    full = Storage(reserve_gb=shutil.disk_usage(tmp_path).free / 1e9 + 10, around_alarm_s=3)
    assert Retention(tmp_path, everything).tidy(full) == {writer.path}
    ((first, end),) = open_run(finish(writer)).held("fast")
    assert (end, 60 * 171 < first <= 70 * 171) == (100 * 171, True)


def test_what_surrounds_an_alarm_is_saved_even_from_another_run(tmp_path):
    path = plain_run(tmp_path, 100, kind="buffer", buffer_gb=BUFFER.buffer_gb)
    alarmed = plain_run(tmp_path, 1, name="other")
    append_annotation(alarmed, Kept(T0 + 20 * TICK_NS, T0 + 30 * TICK_NS, "alarm"))
    assert Retention(tmp_path, everything).tidy(BUFFER) == {path}
    (first, end), _ = open_run(path).held("fast")
    assert 15 * 171 < first <= 20 * 171 - 7
    assert 30 * 171 - 10 <= end < 35 * 171


def test_unwanted_spans_go_once_scored_and_past_an_alarms_reach(tmp_path):
    scored_to = 0
    retention = Retention(tmp_path, lambda run, source, first, end: end <= scored_to)
    writer = begin(tmp_path)
    run = open_run(writer.path)

    def record(numbers):
        for number in numbers:
            writer.write(block(FAST, number, keep=number % 20 < 5))
            writer.write(DriveLog(T0 + number * TICK_NS, 900.0, None, READING))

    record(range(45))
    assert retention.tidy(BUFFER) == set()
    scored_to = 10**9
    retention.tidy(BUFFER)
    assert run.held("fast") == [(0, 5 * 171), (20 * 171, 45 * 171)]
    record(range(45, 60))
    append_annotation(run.path, Kept(T0 + 50 * TICK_NS, T0 + 51 * TICK_NS, "alarm"))
    finish(writer)
    retention.tidy(BUFFER)
    run = open_run(writer.path)
    assert [(g.first_sample // 171, g.end_sample // 171, g.cause) for g in run.gaps()] == [
        (5, 20, NOT_KEPT),
        (25, 40, NOT_KEPT),
    ]
    assert sum(isinstance(record, DriveLog) for record in run.records()) == 60
    assert run.verify().intact


def test_strange_and_vanishing_folders_are_left_alone(tmp_path):
    (tmp_path / "junk").mkdir()
    (tmp_path / "junk" / "000001.mcap").write_bytes(bytes(100_000))
    path = plain_run(tmp_path, 5, kind="buffer")
    retention = Retention(tmp_path, everything)
    retention.tidy(Storage())
    shutil.rmtree(path)
    assert retention.tidy(BUFFER) == set()
    assert [each.name for each in tmp_path.iterdir()] == ["junk"]
