import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from daq_service import open_run
from daq_service.recording.chunks import scan
from daq_service.recording.gaps import DAMAGED, UNFINISHED
from daq_service.recording.records import Gap
from tests.runs import FAST, SLOW, T0, assert_accounted, begin, block, finish, full_run, plain_run


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return full_run(tmp_path_factory.mktemp("runs"))


def spoil(data, how, at, length):
    middle = data[at : at + length]
    changed = {
        "flip": bytes(byte ^ 0x10 for byte in middle),
        "zero": bytes(len(middle)),
        "remove": b"",
        "repeat": middle * 2,
    }
    return data[:at] if how == "cut" else data[:at] + changed[how] + data[at + length :]


@settings(max_examples=120)
@given(
    st.integers(1, 3),
    st.sampled_from(["flip", "zero", "remove", "repeat", "cut"]),
    st.randoms(use_true_random=False),
    st.sampled_from([1, 8, 512, 5000]),
)
def test_damage_is_noticed_and_costs_only_what_it_touches(original, number, how, random, length):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(shutil.copytree(original, Path(folder) / "run")) / f"{number:06d}.mcap"
        data = path.read_bytes()
        at = random.randrange(len(data))
        end = len(data) if how == "cut" else at + length
        with path.open("rb") as file:
            untouched = [f.record for f in scan(file) if f.end <= at or f.offset >= end]
        path.write_bytes(spoil(data, how, at, length))
        run = open_run(path.parent)
        assert run.verify().intact == (path.read_bytes() == data)
        assert_accounted(run, FAST, 40 * 171)
        assert_accounted(run, SLOW, 400)
        read = list(run.blocks())
        assert all(record in read for record in untouched if hasattr(record, "samples"))
        assert len(run.steps()) == 2


def test_a_missing_segment_is_a_gap_without_reading_a_sample(tmp_path):
    path = plain_run(tmp_path, segment_mb=0.01)
    max(path.glob("*.mcap")).unlink()
    (gap,) = open_run(path).gaps()
    assert (gap.end_sample, gap.cause) == (30 * 171, DAMAGED)
    assert gap.first_sample == open_run(path).extent("fast")[1]


def test_a_lone_segment_without_its_start_describes_itself(tmp_path):
    path = plain_run(tmp_path)
    (path / "run.jsonl").unlink()
    (path / "000001.index").unlink()
    with (path / "000001.mcap").open("r+b") as file:
        file.write(bytes(6144))  # the header, the source and two blocks
    run = open_run(path)
    assert (run.header.specimen, run.sources) == ("P1", {"fast": FAST})
    assert [b.number for b in run.blocks()] == list(range(2, 30))
    assert_accounted(run, FAST, 30 * 171)


def test_a_killed_writer_leaves_every_block_and_an_open_gap(tmp_path):
    script = (
        "import os, pathlib, sys; from tests.runs import *\n"
        "writer = begin(pathlib.Path(sys.argv[1]))\n"
        "for n in range(7): writer.write(block(FAST, n))\n"
        "os._exit(0)"
    )
    subprocess.run(
        [sys.executable, "-c", script, tmp_path], check=True, cwd=Path(__file__).parents[2]
    )
    run = open_run(tmp_path / "run")
    assert (run.live, run.end, run.verify().state) == (False, None, "cut off")
    assert [(g.first_sample, g.end_sample, g.cause) for g in run.gaps()] == [
        (1197, None, UNFINISHED)
    ]
    assert_accounted(run, FAST, 7 * 171)


@pytest.mark.skipif(sys.platform == "win32", reason="needs RLIMIT_FSIZE")
@pytest.mark.parametrize("limit", [0, 300, 7000])
def test_after_failed_writes_the_writer_goes_on(tmp_path, limit):
    import resource

    writer, failed = begin(tmp_path), []
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    for number in range(60):
        resource.setrlimit(
            resource.RLIMIT_FSIZE, (limit, before[1]) if 10 <= number < 50 else before
        )
        try:
            writer.write(block(FAST, number))
        except OSError:
            failed.append(number)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)
    for number in failed:
        writer.write(Gap(T0, "fast", 171 * number, 171 * (number + 1), "too large"))
    run = open_run(finish(writer))
    assert failed
    assert [b.number for b in run.blocks()] == [n for n in range(60) if n not in failed]
    assert {gap.cause for gap in run.gaps()} == {"too large"}
    assert all(segment.contents.spans for segment in run.segments())
    assert run.verify().intact


def test_a_failed_sync_is_reported_and_ends_the_segment(tmp_path, monkeypatch):
    def refuse(descriptor):
        raise OSError("no")

    writer = begin(tmp_path)
    writer.write(block(FAST, 0))
    with monkeypatch.context() as patch, pytest.raises(OSError, match="no"):
        patch.setattr(os, "fsync", refuse)
        writer.sync()
    writer.write(block(FAST, 1))
    assert [len(s.contents.spans) for s in open_run(finish(writer)).segments()] == [1, 1]
