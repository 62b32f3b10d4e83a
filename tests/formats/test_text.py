import gzip
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from daq_service.errors import InputError
from daq_service.formats.delimited import read_table, spreadsheet_text
from daq_service.formats.readers.reading import open_recording

X = np.round(np.random.default_rng(0).normal(size=(2, 40)), 3)
ROWS = "".join(f"{n / 1000:.3f},{a:.3f},{b:.3f}\n" for n, (a, b) in enumerate(X.T))
CLEAN = "time,a,b\n" + ROWS
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
BARE = "".join(f"{a},{b}\n" for a, b in X.T)


def saved(folder, text, name="x.csv"):
    (folder / name).write_bytes(text.encode())
    return folder / name


SAVED_AS = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "decimal commas": GERMAN,
    "tabs and decimal commas": GERMAN.replace(";", "\t"),
    "spaces and decimal commas": GERMAN.replace(";", "  "),
    "quoted decimal commas": "".join(f'"{n}"\n' for n in GERMAN.replace(";", '","').split()),
    "separator line": "sep=|\n" + CLEAN.replace(",", "|"),
    "title block": 'Test 7, 5" gear\nDate:,2024-01-02\nChannels,2,\n,,\n' + CLEAN,
    "empty rows": CLEAN.replace("\n0.007", "\n\n,,\n  \n0.007") + ",,\n\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "units row": "time,a,b\ns,g,g\n" + ROWS,
    "units in headings": "Time (s)  a [g]  b (m/s^2)\n" + ROWS.replace(",", " "),
    "commented header": "# made by a script\n# time,a,b\n" + ROWS,
    "typographic minus": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "index column": ",time,a,b\n" + "".join(f"{n},{r}\n" for n, r in enumerate(ROWS.split())),
    "remarks column": CLEAN.replace("\n", ',"ok, fine"\n'),
    "milliseconds": "t [ms],a,b\n" + "".join(f"{n},{r}\n" for n, r in enumerate(BARE.split())),
    "rate in the title": "Sample rate: 1 kHz\na,b\n" + BARE,
    "rate with its unit first": "Sample rate (kS/s),1\na,b\n" + BARE,
    "units after a slash": "t / s,a / g,b / m/s^2\n" + ROWS,
    "units after in": "Zeit in s,a in g,b in g\n" + ROWS,
    "LabVIEW graph": "Time (ms) - Plot 0,a,Time (ms) - Plot 1,b\n"
    + "".join(f"{n},{a},{n},{b}\n" for n, (a, b) in enumerate(X.T)),
    "MATLAB timetable": "Time,a,b\n"
    + "".join(f"{n / 1000:g} sec,{r}\n" for n, r in enumerate(BARE.split())),
    "MATLAB comments": "% Fs = 1000 Hz\n% a b\n" + BARE.replace(",", " "),
    "past midnight": "stamp,a,b\n"
    + "".join(
        f"2024-01-01T23:59:59.{980 + n},{r}\n"
        if n < 20
        else f"2024-01-02T00:00:00.{n - 20:03},{r}\n"
        for n, r in enumerate(BARE.split())
    ),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_table_as_people_save_it_reads_like_a_clean_one(tmp_path, read, form):
    info, samples = read(saved(tmp_path, SAVED_AS[form]))
    assert ([c.name for c in info.channels], info.sample_rate_hz) == (["a", "b"], 1000)
    assert np.array_equal(samples, X.astype(np.float32))


def test_columns_without_a_header_are_named_by_their_place(tmp_path, read):
    (path := tmp_path / "x.gz").write_bytes(gzip.compress(ROWS.encode()))
    info, _ = read(path)
    assert ([c.name for c in info.channels], info.sample_rate_hz) == (["column2", "column3"], 1000)
    assert np.allclose(read(path, channels=("3", "column2"))[1], X[::-1])


def test_one_column_with_decimal_commas_is_not_two(tmp_path, read):
    path = saved(tmp_path, "".join(f"{a:.3f}\n" for a in X[0]).replace(".", ","))
    assert np.allclose(read(path, rate_hz=1)[1], X[:1])


def test_a_signal_saved_as_one_row(tmp_path, read):
    path = saved(tmp_path, ",".join(map(str, np.tile(X[0], 100))))
    assert np.allclose(read(path, rate_hz=1)[1], np.tile(X[0], 100))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n" + BARE, "no sample rate for a: the file states none; give --rate"),
        ("time,a\n" + "".join(f"{10 * n},{n % 3}.5\n" for n in range(40)), "time states no unit"),
        (
            "time,a\n" + "".join(f"{n**1.5},{n % 3}\n" for n in range(40)),
            "steps of time are uneven",
        ),
        ("fs = 500 Hz\ndt: 0.001\n" + CLEAN, "both 500 Hz and 1000 Hz"),
        ("a,b\n1.5,NaN\n" + BARE, "line 2: b is 'NaN'"),
        ("a,b\n" + BARE + "1.5", "line 42: b is empty"),
        ('a\n1.5\n""\n2.5\n', "line 3: a is 'NaN'"),
        ("a\n(1.5)\n2.5\n3.5\n4.5\n", r"line 2: a is '\(1.5\)'"),
        (CLEAN + "Total,3.5,4.5\n", "line 42: time is 'Total'"),
        (CLEAN + "0.040,1,234.5,1.5\n", "line 42 has 4 cells"),
        ("12,5\n13,7\n14,1\n", "decimal comma, or two columns"),
        ("a\tb\n1,234\t2\n5,678\t3\n", "may mark decimals or thousands"),
        ("time,a,b\n", "no column of numbers"),
        ("\n\n", "empty"),
        (CLEAN.encode("utf-16-le").decode(), "save it as CSV UTF-8"),
    ],
    ids=lambda value: value if len(value) < 45 and "\n" not in value else "",
)
def test_what_is_wrong_or_ambiguous_is_named(tmp_path, read, text, message):
    with pytest.raises(InputError, match=f"x.csv.*{message}"):
        read(saved(tmp_path, text))


def test_a_bad_cell_spoils_only_its_own_channel(tmp_path, read):
    path = saved(tmp_path, "a,b\n" + BARE + "1.5,NaN\n")
    assert read(path, channels=("a",), rate_hz=1)[1].shape == (1, 41)


def test_a_stated_rate_may_refine_the_files_but_not_contradict_it(tmp_path, read):
    assert read(saved(tmp_path, CLEAN), rate_hz=1001)[0].sample_rate_hz == 1001
    with pytest.raises(InputError, match="sampled at 1000 Hz, not 2000 Hz"):
        read(saved(tmp_path, "fs,1000\n" + CLEAN), rate_hz=2000)


@pytest.mark.parametrize("rate", [1000, 8000, 12_000, 12_800, 20_480, 51_200])
@pytest.mark.parametrize("style", ["%.4f", "%.6f", "%g", "%.18e"])
def test_rounded_times_give_the_true_rate(tmp_path, rate, style):
    table = np.c_[np.arange(rate // 2) / rate, np.resize(X[0], rate // 2)]
    np.savetxt(tmp_path / "x.txt", table, [style, "%.3f"], header="time a")
    recording = open_recording(tmp_path / "x.txt")
    assert recording.sources["file"].sample_rate_hz == pytest.approx(
        rate, rel=3e-4 * (style == "%.4f")
    )
    assert {block.stretch_start for block in recording.blocks()} == {0}


@pytest.mark.parametrize("missing", [1, 250])
def test_missing_rows_are_a_gap(tmp_path, missing):
    index = np.r_[0:500, 500 + missing : 1000]
    np.savetxt(tmp_path / "x.csv", np.c_[index / 1000, index % 7], "%.3f", ",", header="time,a")
    blocks = list(open_recording(tmp_path / "x.csv").blocks())
    assert {block.stretch_start for block in blocks} == {0, 500 + missing}
    assert all(b.samples[0, 0] == b.first_sample % 7 for b in blocks)


@settings(max_examples=150)
@given(st.text('01,.;\t \n"-eNa#:(', max_size=60))
def test_no_text_ends_in_anything_but_a_message(text):
    with tempfile.TemporaryDirectory() as folder:
        for reader in (read_table, open_recording):
            try:
                reader(saved(Path(folder), text))
            except InputError as error:
                assert "x.csv" in str(error)
                assert "cannot be read as" not in str(error)


@pytest.mark.parametrize("expect", [(), ("file",)])
@pytest.mark.parametrize(
    "text",
    [
        "file,label,severity\na.mat,x;y,\nb.mat,x;z,0.5\nc.mat,x;z,1\n",
        "Archive;;\n;;\nFile ;Label;Severity (mm)\n"
        'a.mat;"x;y";\n;;\nb.mat;"x;z";0,5\nc.mat;"x;z";1\n',
        "file, label, severity\na.mat, x;y\nb.mat, x;z, .5\nc.mat, x;z, 1\n",
    ],
)
def test_a_manifest_as_people_save_it(tmp_path, text, expect):
    table = read_table(saved(tmp_path, text), expect)
    assert table.text("file") == ["a.mat", "b.mat", "c.mat"]
    assert table.text("label") == ["x;y", "x;z", "x;z"]
    assert np.array_equal(table.numbers("severity", True), [np.nan, 0.5, 1], equal_nan=True)
    with pytest.raises(InputError, match=f"x.csv:{table.lines[0]}: severity is empty"):
        table.numbers("severity")


@pytest.mark.parametrize("expect", [(), ("file",)])
def test_a_label_that_looks_like_a_unit_keeps_its_row(tmp_path, expect):
    path = saved(tmp_path, "file,label,rpm\na.mat,N,\nb.mat,A,900\nc.mat,A,900\n")
    assert read_table(path, expect).text("label") == ["N", "A", "A"]


def test_formulas_are_disarmed_and_read_back(tmp_path):
    cells = [spreadsheet_text(value) for value in ("=1+1", "@x", "-3.5", -3.5, None)]
    assert cells == ["'=1+1", "'@x", "-3.5", "-3.5", ""]
    assert read_table(saved(tmp_path, f"label,n\n{cells[0]},1\n")).text("label") == ["=1+1"]


@pytest.mark.parametrize("mark", "#%")
@pytest.mark.parametrize("delimiter", " ,")
def test_commented_units_stay_with_their_columns(tmp_path, read, mark, delimiter):
    text = f"{mark} time,x,i\n{mark} s,g,A\n{ROWS}".replace(",", delimiter)
    info, _ = read(saved(tmp_path, text))
    assert [(c.name, c.unit, c.kind) for c in info.channels] == [
        ("x", "g", "accelerometer"),
        ("i", "A", "current"),
    ]


def test_a_signal_whose_name_begins_with_time_is_no_axis(tmp_path, read):
    info, _ = read(saved(tmp_path, "Time signal,b (left)\n" + BARE), rate_hz=1)
    assert [c.name for c in info.channels] == ["Time signal", "b (left)"]
    info, _ = read(tmp_path / "x.csv", rate_hz=1, channels=("b",))
    assert [c.name for c in info.channels] == ["b (left)"]
