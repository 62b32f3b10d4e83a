"""Encodings, sound files, Parquet, workbooks, folders, and the formats that are not read."""

import json
from datetime import UTC, datetime, timedelta

import numpy as np
import openpyxl
import pyarrow
import pytest
import soundfile
from nptdms import ChannelObject, TdmsWriter
from pyarrow import parquet

import daq_service
from daq_service.datasets.loading import load_examples
from daq_service.datasets.request import DatasetRequest
from daq_service.errors import InputError
from daq_service.formats.delimited import read_table
from daq_service.formats.readers.inspection import describe
from daq_service.formats.readers.reading import ReadOptions, open_recording, reader_notes
from daq_service.settings.profile import read_profile
from tests.harness import rigwatch

X = np.random.default_rng(0).integers(-9000, 9000, (1000, 2)) / 2**15
ENCODINGS = pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
LVM = (
    "LabVIEW Measurement\t\nSeparator\tTab\nX_Columns\tOne\n***End_of_Header***\t\n\t\n"
    "Channels\t3\t\t\t\nSamples\t0\t100\t50\t\nY_Unit_Label\tV\tm/s²\t°C\t\n"
    "Delta_X\t1.0\t0.001\t0.002\t\n***End_of_Header***\t\nX_Value\tspare\tGehäuse\toil\tComment\n"
) + "".join(f"{n / 1000}\t\t{n % 7}\t{'40.5' * (n < 50)}\n" for n in range(100))


def save_workbook(path, rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path)
    return path


@ENCODINGS
def test_text_in_the_encodings_of_windows(tmp_path, read, encoding):
    rows = "".join(f"{50 * n};{n % 7},5\n" for n in range(50))
    (tmp_path / "x.csv").write_text("Zeit [µs];Gehäuse [m/s²]\n" + rows, encoding)
    info, _ = read(tmp_path / "x.csv")
    assert (info.channels[0].name, info.channels[0].unit) == ("Gehäuse", "m/s²")
    assert info.sample_rate_hz == 20_000
    (tmp_path / "m.csv").write_text("file,label\n" + "a,b\n" * 500 + "c,Außen €\n", encoding)
    assert read_table(tmp_path / "m.csv").text("label")[-1] == "Außen €"


@ENCODINGS
def test_lvm_with_an_empty_and_a_short_channel(tmp_path, encoding):
    (tmp_path / "x.lvm").write_text(LVM, encoding)
    summary = describe(tmp_path / "x.lvm")
    found = [(c.name, c.unit, c.samples, c.sample_rate_hz, c.problem) for c in summary.channels]
    assert found == [("Gehäuse", "m/s²", 100, 1000, None), ("oil", "°C", 50, 500, None)]
    assert "spare is empty" in summary.notes


@pytest.mark.parametrize("name", ["x.flac", "x.aiff", "x.w64", "x.wav"])
def test_sound_files(tmp_path, read, name):
    soundfile.write(tmp_path / name, X, 48_000, "PCM_24")
    info, samples = read(tmp_path / name)
    assert (info.sample_rate_hz, samples.T.tolist()) == (48_000, X.tolist())
    assert reader_notes(open_recording(tmp_path / name)) == []


@pytest.mark.parametrize(
    ("spoil", "length", "notes"),
    [
        (lambda data: data[:-1002], 749, 1),
        (lambda data: data[:40] + (1000).to_bytes(4, "little") + data[44:], 1000, 1),
        (lambda data: data[:40] + bytes(4) + data[44:], 1000, 1),
        (lambda data: data + b"LIST\4\0\0\0INFO", 1000, 0),
    ],
)
def test_a_wav_file_that_was_not_finished(tmp_path, read, spoil, length, notes):
    soundfile.write(path := tmp_path / "x.wav", X, 48_000, "PCM_16")
    path.write_bytes(spoil(path.read_bytes()))
    assert read(path)[1].T.tolist() == X[:length].tolist()
    assert len(reader_notes(open_recording(path))) == notes


def test_parquet_and_workbooks_with_dates_and_an_empty_cell(tmp_path, read):
    start = datetime(2024, 1, 1, tzinfo=UTC)
    times = [start.replace(tzinfo=None) + timedelta(seconds=n / 100) for n in range(1000)]
    columns = {"stamp": times, "z [g]": X[:, 0].tolist(), "holed": [1.5] * 999 + [None]}
    parquet.write_table(pyarrow.table(columns), tmp_path / "x.parquet", row_group_size=300)
    rows = [["Test 7"], [], list(columns), *zip(*columns.values(), strict=True)]
    for path in (tmp_path / "x.parquet", save_workbook(tmp_path / "x.xlsx", rows)):
        info, samples = read(path, channels=("z",))
        assert (info.channels[0].unit, info.sample_rate_hz) == ("g", 100)
        assert samples[0].tolist() == X[:, 0].tolist()
        assert open_recording(path, ReadOptions(("z",))).start_ns == start.timestamp() * 1e9
        with pytest.raises(InputError, match=r"holed is (NaN|empty)"):
            read(path)


def test_a_profile_as_parquet_and_as_a_workbook(tmp_path):
    columns = {"time [ms]": [0, 2500], "speed_rpm": [480, 1200], "load_percent": [5, 1.125]}
    parquet.write_table(pyarrow.table(columns), tmp_path / "x.parquet")
    save_workbook(tmp_path / "x.xlsx", [list(columns), *zip(*columns.values(), strict=True)])
    for name in ("x.parquet", "x.xlsx"):
        assert list(dict(read_profile(tmp_path / name)).values()) == [
            (0, 2.5),
            (480, 1200),
            (5, 1.125),
        ]
    save_workbook(tmp_path / "y.xlsx", [["time_s", "load_percent"], [0, 0], [5, 0.6]])
    with pytest.raises(ValueError, match="may show as 60%"):
        read_profile(tmp_path / "y.xlsx")


@pytest.mark.parametrize(
    ("text", "outcome"),
    [
        ('time_s,speed_rpm\n0,480\n2.5,"1,200"\n', (480, 1200)),
        ("time_s;speed_rpm\n0;480\n2,5;1.200\n", (480, 1200)),
        ("time_s,speed_rpm\n0,0.5\n5,1.200\n", (0.5, 1.2)),
        ("time_s;speed_rpm\n0;480\n5;1.200\n", r":3: speed_rpm: the point in 1\.200 may mark"),
        ("time_s;speed_rpm\n0;480\n5;1,200\n", ":3: speed_rpm: the comma in 1,200 may mark"),
        ("time_s;speed_rpm\n0;12.000\n5;1.500\n", r":2: speed_rpm: the point in 12\.000"),
        ("time_s,speed_rpm\ns,Hz\n0,8\n5,20\n", "speed_rpm is in Hz; give it in rpm"),
    ],
)
def test_thousands_are_read_where_they_are_sure_and_refused_elsewhere(tmp_path, text, outcome):
    (tmp_path / "x.csv").write_text(text)
    if isinstance(outcome, tuple):
        assert read_profile(tmp_path / "x.csv").speed_rpm == outcome
    else:
        with pytest.raises(ValueError, match=outcome):
            read_profile(tmp_path / "x.csv")


@pytest.mark.parametrize(
    ("start", "name"),
    [(b"MDF     4.10", "ASAM MDF"), (b"SQLite format 3\0", "SQLite"), (b"\1\0\2", "not a format")],
)
def test_a_format_that_is_not_read_is_named(tmp_path, start, name):
    (tmp_path / "x.dat").write_bytes(start + bytes(range(256)))
    with pytest.raises(InputError, match=name):
        describe(tmp_path / "x.dat")


@pytest.mark.parametrize("odd", ["a_1.csv", "temp_1.csv", "snap_0.csv"])
@pytest.mark.parametrize("headings", [("", ""), ("x,y,z", "x,y,oil")])
def test_an_unlike_file_in_a_folder_is_named_and_left_out(tmp_path, read, odd, headings):
    for number in (1, 2):
        table = np.c_[X, X[:, 0]]
        np.savetxt(tmp_path / f"snap_{number}.csv", table, "%.9f", ",", header=headings[0])
    hot = np.full((100, 3 if headings[1] else 2), 70.5)
    np.savetxt(tmp_path / odd, hot, "%.1f", ",", header=headings[1])
    options = {"channels": ("3" if headings[1] else "2",), "rate_hz": 1000}
    samples = read(tmp_path, **options)[1]
    assert (samples.shape, samples.max() < 1) == ((1, 2000), True)
    assert any(note.startswith(f"{odd}: left out") for note in describe(tmp_path).notes)


def test_what_a_reader_notes_reaches_every_job(tmp_path, trained):
    noise = np.random.default_rng(0).normal(size=100_000)
    with TdmsWriter(str(path := tmp_path / "half.tdms")) as writer:
        stated = {"wf_increment": 1 / 25_600, "unit_string": "g"}
        writer.write_segment([ChannelObject("g", "acc", noise, stated)])
    path.write_bytes(path.read_bytes()[:400_000])
    assert "cut short" in daq_service.diagnose(path).notes[0]

    save_workbook(tmp_path / "m.xlsx", [["file", "label"], ["half.tdms", "healthy"]])
    for _ in ("read", "cached"):
        remarks = load_examples([tmp_path / "m.xlsx"], DatasetRequest()).remarks
        assert remarks[0].startswith("half.tdms: the file is cut short")

    model = trained("fda")
    assert "cut short" in daq_service.score(path, model, rpm=900).remarks[0]
    scored = rigwatch("score", path, "--model", model, "--rpm", "900", "--json")
    assert "cut short" in scored.stderr
    assert {json.loads(line)["file"] for line in scored.stdout.splitlines()} == {str(path)}
    assert "cut short" in rigwatch("replay", path, "--data", tmp_path / "data").stderr


def test_points_in_a_recording_are_in_doubt_only_among_whole_numbers(tmp_path, read):
    (tmp_path / "x.csv").write_text("volts\n2.500\n2.510\n2.490\n")
    assert np.allclose(read(tmp_path / "x.csv", rate_hz=1)[1], [2.5, 2.51, 2.49])
    (tmp_path / "x.csv").write_text("counts\n480\n1.200\n990\n")
    with pytest.raises(InputError, match=r"line 3: the point in 1\.200"):
        read(tmp_path / "x.csv", rate_hz=1)
