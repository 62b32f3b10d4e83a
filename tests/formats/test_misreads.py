"""Empty rows, title blocks, oscilloscope attributes and odd files in a folder."""

import h5py
import numpy as np
import openpyxl
import pytest
from scipy.io import savemat

from daq_service.errors import InputError
from daq_service.formats.readers.inspection import describe
from daq_service.formats.readers.reading import open_recording, reader_notes

X = np.round(np.sqrt(2) * np.sin(np.arange(200) * np.pi / 10), 5)
ROWS = [f"{x:.5f}" for x in X]
TIMED = [f"{n / 1000:.4f},{row}" for n, row in enumerate(ROWS)]
TITLE = ["fs=1000", "a [g]"]


def saved(path, lines):
    path.write_text("\n".join(lines) + "\n")
    return path


def workbook(path, lines):
    book = openpyxl.Workbook()
    for row in [["fs", 1000], ["a [g]"], *([float(x)] if x else [] for x in lines[2:])]:
        book.active.append(row)
    book.save(path := path.with_suffix(".xlsx"))
    return path


def double_spaced(path, lines):
    return saved(path, [f"{line}\n" for line in lines])


@pytest.mark.parametrize("save", [saved, workbook, double_spaced])
@pytest.mark.parametrize("batch_cells", [16, 100_000])
def test_a_run_of_empty_rows_is_a_break(tmp_path, monkeypatch, save, batch_cells):
    monkeypatch.setattr("daq_service.formats.readers.text._BATCH_CELLS", batch_cells)
    recording = open_recording(save(tmp_path / "x.csv", TITLE + ROWS[:90] + [""] * 50 + ROWS[90:]))
    assert [(b.stretch_start, b.end_sample) for b in recording.blocks()] == [(0, 90), (140, 250)]
    assert "dropout" in reader_notes(recording)[0]


@pytest.mark.parametrize(
    "lines",
    [
        [*TITLE, *ROWS[:90], "", *ROWS[90:-1], "", ROWS[-1], "", ""],
        [f"{line}\n" for line in TITLE + ROWS],
        ["time [s],a", *TIMED[:90], "", "", "", *TIMED[90:-1], "", "", TIMED[-1]],
    ],
)
def test_harmless_empty_rows_change_nothing(tmp_path, lines):
    recording = open_recording(saved(tmp_path / "x.csv", lines))
    (block,) = recording.blocks()
    assert np.allclose(block.samples, X)
    assert not reader_notes(recording)


@pytest.mark.parametrize(
    "lines",
    [
        [*TITLE, *ROWS, "", "", "0.5"],
        [*TITLE, *ROWS, "", "500"],
        ["time [s],a", *TIMED, ",", ",500"],
        ["time [s],a", *TIMED, "", "Mean,0.1", "Peak,1.4"],
    ],
)
def test_a_footer_is_left_out(tmp_path, read, lines):
    info, samples = read(path := saved(tmp_path / "x.csv", lines))
    assert info.sample_rate_hz == 1000
    assert np.allclose(samples, X)
    assert "footer" in reader_notes(open_recording(path))[0]


@pytest.mark.parametrize("timed", [False, True])
@pytest.mark.parametrize("rate", ["1000", "1 kHz"])
def test_a_title_block_with_a_value_for_each_channel(tmp_path, read, timed, rate):
    title = ["Name,a,b", f"Sample rate,{rate},{rate}", "Unit,g,A", "Scale,1,2", "Range,500,500"]
    rows = [f"{t if timed else ',' + x},{x}" for t, x in zip(TIMED, ROWS, strict=True)]
    info, samples = read(path := saved(tmp_path / "x.csv", title + rows))
    assert [(c.name, c.unit) for c in info.channels] == [("a", "g"), ("b", "A")]
    assert info.sample_rate_hz == 1000
    assert np.allclose(samples, [X, 2 * X])
    assert any("Range" in note for note in describe(path).notes)


COUNTS = np.round(X * 1000).astype(np.int16)


@pytest.mark.parametrize(
    ("stored", "stated", "volts", "note"),
    [
        (COUNTS, {"YInc": 0.001}, COUNTS / 1000, "multiplied by 0.001"),
        (COUNTS, {"YInc": 0.5, "YOrg": 3, "YReference": 10}, (COUNTS - 10) / 2 + 3, "-2 is added"),
        (X, {"YInc": 0.001}, X, "YInc = 0.001 is not applied"),
        (COUNTS, {}, COUNTS, "is in V, but stored as whole numbers"),
    ],
)
def test_an_oscilloscopes_attributes(tmp_path, read, stored, stated, volts, note):
    with h5py.File(path := tmp_path / "x.h5", "w") as file:
        attributes = {"XInc": 0.5, "XUnits": "ms", "YUnits": "V", **stated}
        file.create_dataset("acc", data=stored).attrs.update(attributes)
    info, samples = read(path)
    assert (info.sample_rate_hz, info.channels[0].unit) == (2000, "V")
    assert np.allclose(samples, volts)
    assert note in describe(path).notes[0]


@pytest.mark.parametrize("stated", [{"fs_cur": 500}, {"fsCur": 500}, {"dt_cur_ms": 2}])
def test_a_rate_that_is_named_after_its_channel(tmp_path, stated):
    savemat(path := tmp_path / "x.mat", {"acc": X, "cur": X, "other": X, "fs_acc": 1000, **stated})
    assert [c.sample_rate_hz for c in describe(path).channels] == [1000, 500, None]


def test_inspect_says_what_reading_a_folder_will_do(tmp_path, read):
    for name in ("s1", "s2", "s3"):
        saved(tmp_path / f"{name}.csv", TITLE + ROWS)
    (tmp_path / "s0.csv").touch()
    saved(tmp_path / "s4.csv", ["fs=1000", "b [g]", *ROWS])
    assert read(tmp_path)[1].shape == (1, 600)
    recording = open_recording(tmp_path)
    list(recording.blocks())
    notes = reader_notes(recording)
    assert [note[:16] for note in notes] == ["s0.csv: left out", "s4.csv: left out"]
    assert set(notes) < set(describe(tmp_path).notes)
    saved(tmp_path / "s5.csv", ["fs=2000", "a [g]", *ROWS])
    assert any("s5.csv: other commands refuse" in note for note in describe(tmp_path).notes)
    with pytest.raises(InputError, match="2000 Hz"):
        read(tmp_path)
