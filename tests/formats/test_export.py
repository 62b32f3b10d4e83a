import csv
import json
import shutil

import h5py
import numpy as np
import pytest
from nptdms import TdmsFile
from pyarrow import parquet
from scipy.io import loadmat

from daq_service import open_run
from daq_service.errors import InputError
from daq_service.formats.delimited import read_table
from daq_service.formats.exporters.export import export_run, span_part, step_parts
from daq_service.formats.exporters.per_step import export_steps
from daq_service.formats.readers.reading import ReadOptions, open_recording
from daq_service.recording.annotations import Edit, append_annotation
from daq_service.recording.gaps import DAMAGED
from tests.runs import FAST, SLOW, full_run, signal

SUFFIXES = {"tdms": ".tdms", "hdf5": ".h5", "mat": ".mat", "csv": ".csv", "parquet": ".parquet"}
CURRENT = np.delete(signal(FAST, 0, 40 * 171)[1], np.s_[33 * 171 : 35 * 171])


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return open_run(full_run(tmp_path_factory.mktemp("runs")))


def with_its_own_library(path):
    """The current's samples, unit and rate; the label; the first gap's cause."""
    if path.suffix == ".tdms":
        file = TdmsFile.read(path)
        channel, own = file["fast"]["i u"], file["fast"]["i u"].properties
        stated = own["unit_string"], 1 / own["wf_increment"], file.properties["label"]
        return channel[:], *stated, json.loads(file.properties["gaps"])[0]["cause"]
    if path.suffix == ".h5":
        with h5py.File(path) as file:
            own = file["fast/i u"].attrs
            stated = own["unit"], own["sample_rate_hz"], file.attrs["label"]
            return file["fast/i u"][:], *stated, json.loads(file.attrs["gaps"])[0]["cause"]
    if path.suffix == ".mat":
        file = loadmat(path, simplify_cells=True)
        own = file["channels"][1]
        stated = own["unit"], own["sample_rate_hz"], file["label"], file["gaps"]["cause"]
        return file[own["variable"]], *stated
    if path.suffix == ".parquet":
        table, own = parquet.read_table(path), parquet.read_metadata(path).metadata
        unit = table.schema.field("i u").metadata[b"unit"].decode()
        stated = unit, float(own[b"sample_rate_hz"]), own[b"label"].decode()
        return table["i u"].to_numpy(), *stated, json.loads(own[b"gaps"])[0]["cause"]
    with path.open(newline="") as text:
        header, *rows = csv.reader(text)
    table, beside = np.array(rows, float), json.loads(path.with_suffix(".csv.json").read_text())
    stated = header[2][-2], 5000 / table[5000, 0], beside["label"], beside["gaps"][0]["cause"]
    return table[:, 2].astype(np.float32), *stated


@pytest.mark.parametrize("form", SUFFIXES)
def test_an_export_equals_the_recording(run, tmp_path, form):
    written = list(export_run(span_part(run), tmp_path / f"x{SUFFIXES[form]}", form))
    samples, *stated = with_its_own_library(written[0])
    assert np.array_equal(samples, CURRENT)
    assert stated == ["A", pytest.approx(5120 / 3, rel=1e-9), "healthy", "overrun"]

    recordings = [open_recording(path) for path in written]
    assert {n: i for each in recordings for n, i in each.sources.items()} == run.sources
    blocks = list(recordings[0].blocks("fast"))
    assert {block.stretch_start for block in blocks} == {0, 35 * 171}
    assert all(
        np.array_equal(b.samples, signal(FAST, b.first_sample, b.end_sample)) for b in blocks
    )


def test_a_csv_without_its_sidecar_still_has_its_rate_units_and_gap(run, tmp_path):
    export_run(span_part(run), tmp_path / "x.csv", "csv")
    (tmp_path / "x_fast.csv.json").unlink()
    recording = open_recording(tmp_path / "x_fast.csv")
    info = recording.sources["file"]
    assert [(c.name, c.unit) for c in info.channels] == [("z", "g"), ("i u", "A")]
    assert info.sample_rate_hz == pytest.approx(5120 / 3, rel=1e-8)
    assert {block.stretch_start for block in recording.blocks()} == {0, 35 * 171}


def test_a_span_of_chosen_channels(run, tmp_path, read):
    view = open_recording(run.path, ReadOptions(("tach",)))
    (description,) = export_run(span_part(view, 1.03, 2.5), tmp_path / "x.mat", "mat").values()
    assert np.array_equal(read(tmp_path / "x.mat")[1], signal(SLOW, 103, 250))
    assert ([step.step for step in description.steps], description.gaps) == ([1, 2], [])
    with pytest.raises(InputError, match="holds no samples"):
        export_run(span_part(view, 50, 60), tmp_path / "y.mat", "mat")


def test_damage_met_on_the_way_is_listed(run, tmp_path):
    path = shutil.copytree(run.path, tmp_path / "run")
    with (path / "000002.mcap").open("r+b") as file:
        file.seek(9000)
        file.write(bytes(3000))
    (description,) = export_run(span_part(open_run(path)), tmp_path / "x.h5", "hdf5").values()
    lost = [gap for gap in description.gaps if gap.source == "fast"]
    assert [gap.cause for gap in lost] == [DAMAGED, "overrun"]
    assert description.sources[0].samples == 6840 - sum(g.end_sample - g.first_sample for g in lost)


def test_per_step_files_and_their_manifest(run, tmp_path):
    copy = open_run(shutil.copytree(run.path, tmp_path / "run"))
    append_annotation(copy.path, Edit(step=2, label="=../broken", severity=0.5))
    export_steps(step_parts(copy), tmp_path / "out", "mat", "{label}_{speed_rpm:04d}")
    table = read_table(tmp_path / "out/manifest.csv")
    assert table.text("file") == ["healthy_0300.mat", "=.._broken_0600.mat"]
    assert table.text("label") == ["healthy", "=../broken"]
    assert (table.numbers("rpm"), table.numbers("measured_rpm")) == ([300, 600], [295, 590])
    second = loadmat(tmp_path / "out" / table.text("file")[1], simplify_cells=True)
    assert np.array_equal(second["z"], signal(FAST, 20 * 171, 30 * 171)[0])
    assert (second["severity"], second["load_percent"]) == (0.5, 30)


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("{label}", "two files would be called healthy.mat"),
        ("{run.__class__}", "no field"),
        ("{step:9999999}", "does not suit"),
        ("../{step}", "give a file's name"),
    ],
)
def test_bad_patterns_are_refused_before_anything_is_written(run, tmp_path, pattern, message):
    with pytest.raises(InputError, match=message):
        export_steps(step_parts(run), tmp_path, "mat", pattern)
    assert not list(tmp_path.iterdir())


def test_a_file_is_replaced_only_when_asked_and_only_by_a_whole_one(run, tmp_path):
    (out := tmp_path / "x.tdms").write_text("mine")
    with pytest.raises(InputError, match="already exists"):
        export_run(span_part(run), out, "tdms")

    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        export_run(span_part(run), out, "tdms", force=True, advance=interrupt)
    assert (list(tmp_path.iterdir()), out.read_text()) == ([out], "mine")
