"""Whatever a file states about rate, scale, names and time is used, or is said not to be."""

import json

import h5py
import numpy as np
import openpyxl
import pyarrow
import pytest
import pyuff
from nptdms import ChannelObject, TdmsWriter
from pyarrow import parquet
from scipy.io import savemat

from daq_service.errors import InputError
from daq_service.formats.readers.inspection import describe
from daq_service.formats.readers.reading import open_recording, reader_notes

COUNTS = np.random.default_rng(0).integers(-3000, 3000, 400).astype(np.int16)
X = np.round(COUNTS / 1000, 3)


def hdf5_attributes(path, stated):
    with h5py.File(path := path / "x.h5", "w") as file:
        file.create_dataset("acc", data=COUNTS).attrs.update(stated)
    return path


def hdf5_values(path, stated):
    with h5py.File(path := path / "x.h5", "w") as file:
        file.update({"acc": COUNTS, **stated})
    return path


def mat(path, stated):
    savemat(path / "x.mat", {"test": {"acc": COUNTS, **stated}})
    return path / "x.mat"


def npz(path, stated):
    np.savez(path / "x.npz", acc=COUNTS, **stated)
    return path / "x.npz"


def tdms(path, stated):
    return segments(path, (COUNTS, stated))


def text(path, stated):
    title = [f"{key}: {value}" for key, value in stated.items()]
    (path / "x.csv").write_text("\n".join([*title, "acc", *map(str, COUNTS)]))
    return path / "x.csv"


def parquet_file(path, stated):
    metadata = {"PANDAS_ATTRS": json.dumps(stated)}
    table = pyarrow.table({"acc": COUNTS}, metadata=metadata)
    parquet.write_table(table, path / "x.parquet", row_group_size=150)
    return path / "x.parquet"


def workbook(path, stated):
    book = openpyxl.Workbook()
    for row in stated.items():
        book.active.append(row)
    samples = book.create_sheet("samples")
    for value in ["acc", *COUNTS.tolist()]:
        samples.append([value])
    book.save(path / "x.xlsx")
    return path / "x.xlsx"


def segments(path, *parts):
    with TdmsWriter(str(path / "x.tdms")) as writer:
        for samples, properties in parts:
            writer.write_segment([ChannelObject("g", "acc", samples, properties)])
    return path / "x.tdms"


EVERY_FORMAT = pytest.mark.parametrize(
    "write", [hdf5_attributes, hdf5_values, mat, npz, tdms, text, parquet_file, workbook]
)


@EVERY_FORMAT
def test_a_rate_or_interval_in_any_unit(tmp_path_factory, read, write):
    for stated in (
        {"sample_rate_kHz": 25.6},
        {"SampleRate": "25.6 kS/s"},
        {"fs": 0.0256, "fs_unit": "MHz"},
        {"dt_us": 39.0625},
        {"sample_interval": "0.0390625 milliseconds"},
    ):
        path = write(tmp_path_factory.mktemp("x"), stated)
        assert read(path)[0].sample_rate_hz == 25_600, stated


@EVERY_FORMAT
def test_a_rate_in_an_unknown_unit_is_not_assumed(tmp_path, read, write):
    path = write(tmp_path, {"sample_rate": "64 per rev"})
    with pytest.raises(InputError, match="sample_rate = 64 per rev is not understood; give --rate"):
        read(path)
    assert read(path, rate_hz=1600)[0].sample_rate_hz == 1600


@EVERY_FORMAT
def test_a_stated_scale_and_offset_are_applied_once(tmp_path, read, write):
    path = write(tmp_path, {"fs": 100, "scale_factor": 0.001, "add_offset": -2, "units": "g"})
    for options in ({}, {"scale": 0.001, "unit": "g"}):
        info, samples = read(path, **options)
        assert info.channels[0].unit == "g"
        assert np.allclose(samples, X - 2, atol=1e-6)
    assert "multiplied by 0.001" in reader_notes(open_recording(path))[0]


@EVERY_FORMAT
def test_counts_with_a_gain_are_not_taken_for_g(tmp_path, read, write):
    path = write(tmp_path, {"fs": 100, "gain": 1000, "units": "g"})
    info, samples = read(path)
    assert (info.channels[0].unit, samples[0].tolist()) == (None, COUNTS.tolist())
    assert "gain = 1000 is not applied" in reader_notes(open_recording(path))[0]


def test_each_column_of_a_matrix_has_its_own_name_unit_and_scale(tmp_path, read):
    with h5py.File(tmp_path / "x.h5", "w") as file:
        stated = {"channel_names": ["z", "u"], "units": ["g", "A"], "scale": [0.001, 0.002]}
        file.create_dataset("data", data=np.c_[COUNTS, COUNTS]).attrs.update(stated)
        file.create_dataset("sample_rate", data=25.6).attrs["units"] = "kHz"
    info, samples = read(tmp_path / "x.h5")
    assert [(c.name, c.unit) for c in info.channels] == [("z", "g"), ("u", "A")]
    assert info.sample_rate_hz == 25_600
    assert np.allclose(samples, [X, 2 * X])
    assert read(tmp_path / "x.h5", channels=("data:2",))[0].channels[0].name == "u"


def test_uff_takes_the_unit_of_its_abscissa(tmp_path, read):
    stated = dict.fromkeys(("rsp_node", "rsp_dir", "ref_node", "ref_dir", "func_type"), 1)
    stated |= {"type": 58, "binary": 0, "id1": "acc", "data": X, "x": np.arange(400) / 25.6}
    stated |= {"abscissa_spacing": 1, "abscissa_spec_data_type": 17, "orddenom_spec_data_type": 0}
    stated |= {"abscissa_axis_units_lab": "ms", "ordinate_axis_units_lab": "m/s?"}
    pyuff.UFF(str(path := tmp_path / "x.any")).write_sets(stated, "add")
    path.write_bytes(path.read_bytes().replace(b"m/s?", "m/s²".encode("cp1252")))
    info, _ = read(path)
    assert (info.sample_rate_hz, info.channels[0].unit) == (25_600, "m/s²")


@pytest.mark.parametrize("heading", ["Time (milliseconds)", "time_msec", "TimeMs", "X [ms]"])
def test_a_time_column_with_its_unit_in_words(tmp_path, read, heading):
    table = np.c_[np.arange(400) / 25.6, X]
    np.savetxt(tmp_path / "x.csv", table, "%.6f", ",", header=f"{heading},acc", comments="")
    assert read(tmp_path / "x.csv")[0].sample_rate_hz == 25_600
    np.savetxt(tmp_path / "x.csv", table, "%.6f", ",", header="X Unit: ms\nt,acc", comments="")
    assert read(tmp_path / "x.csv")[0].sample_rate_hz == 25_600
    np.savetxt(tmp_path / "x.csv", table, "%.6f", ",", header="Time (ticks),acc", comments="")
    with pytest.raises(InputError, match="ticks, which is not a known unit of time"):
        read(tmp_path / "x.csv")


def test_times_that_jitter_give_their_mean_rate(tmp_path):
    noise = np.random.default_rng(0).normal(size=20_000)
    times = np.cumsum(1 + 0.008 * noise) / 1000
    np.savez(tmp_path / "x.npz", time_s=times, acc=noise)
    recording = open_recording(tmp_path / "x.npz")
    mean_hz = 1 / np.diff(times).mean()
    assert recording.sources["file"].sample_rate_hz == pytest.approx(mean_hz, rel=1e-4)
    assert "jitters by 0.8 %" in reader_notes(recording)[0]
    np.savez(tmp_path / "y.npz", time_s=np.cumsum(1 + 0.03 * noise) / 1000, acc=noise)
    with pytest.raises(InputError, match="uneven"):
        open_recording(tmp_path / "y.npz")


def test_tdms_bursts_are_stretches_at_their_own_times(tmp_path):
    start = np.datetime64("2024-01-01T10:00:00", "us")
    times = [start + np.timedelta64(ms, "ms") for ms in (0, 201, 600_000)]
    path = segments(tmp_path, *((X, {"wf_increment": 5e-4, "wf_start_time": t}) for t in times))
    firsts = [b for b in open_recording(path).blocks() if b.first_sample == b.stretch_start]
    assert [block.first_sample for block in firsts] == [0, 1_200_000]
    assert [np.datetime64(block.time_ns, "ns") for block in firsts] == times[::2]
    assert [(gap.first_sample, gap.end_sample) for gap in describe(path).gaps] == [(800, 1_200_000)]


@pytest.mark.parametrize(
    ("change", "message"),
    [({"wf_increment": 2.5e-4}, "rate from 2000 Hz to 4000 Hz"), ({"unit_string": "V"}, "g to V")],
)
def test_a_tdms_channel_that_changes_is_refused(tmp_path, read, change, message):
    with pytest.raises(InputError, match=f"{message} after sample 400"):
        read(segments(tmp_path, (X, {"wf_increment": 5e-4, "unit_string": "g"}), (X, change)))


def test_mat_structs_name_their_signals_and_time_axes(tmp_path, read):
    def structs(*rows):
        return np.array(list(rows), [(name, object) for name in ("Name", "Data", "Raster")])

    axes = structs(("", np.arange(400) / 4000, "slow"), ("", np.arange(400) / 64_000, "fast"))
    signals = structs(("vibration", X, "fast"), ("speed", X + 1500, "slow"))
    savemat(path := tmp_path / "x.mat", {"run": {"X": axes, "Y": signals}})
    found = [(c.name, c.sample_rate_hz) for c in describe(path).channels]
    assert found == [("vibration", 64_000), ("speed", 4000)]
    assert read(path, channels=("run.Y(2).Data",))[0].channels[0].name == "speed"

    y_values = {"values": X, "quantity": {"label": "g"}}
    savemat(path, {"Signal": {"x_values": {"increment": 1 / 25_600}, "y_values": y_values}})
    info, _ = read(path)
    assert (info.sample_rate_hz, info.channels[0].unit) == (25_600, "g")


@pytest.mark.parametrize(
    ("header", "step", "names"),
    [
        ("x-axis,1,2\nsecond,Volt,Volt", 0.001, ["1", "2"]),
        ("X,CH1,CH2,Start,Increment,\nSequence,Volt,Volt,-0.1,1e-03", 1, ["CH1", "CH2"]),
        ("X,CH1,CH2,\nSecond,Volt,Volt,", 0.001, ["CH1", "CH2"]),
    ],
)
def test_an_oscilloscope_keeps_its_names_units_and_rate(tmp_path, read, header, step, names):
    table = np.c_[np.arange(400) * step, X, X]
    np.savetxt(tmp_path / "x.csv", table, "%g", ",", ",\n", header, comments="")
    info, _ = read(tmp_path / "x.csv")
    assert [(c.name, c.unit) for c in info.channels] == [(name, "V") for name in names]
    assert info.sample_rate_hz == 1000


def test_a_title_block_is_not_misread(tmp_path, read):
    def saved(title):
        np.savetxt(tmp_path / "x.csv", np.c_[X, X], "%g", ",", header=f"{title}\na,b", comments="")
        return tmp_path / "x.csv"

    info, samples = read(saved("# fs=1000 Hz (nominal), scale=2"))
    assert ([c.name for c in info.channels], info.sample_rate_hz) == (["a", "b"], 1000)
    assert np.allclose(samples, 2 * X)
    assert describe(saved("Speed: 1500 rpm\nMax speed: 3000 rpm")).speed_rpm == 1500
    assert read(saved("Sample rate: 12.800 kHz"))[0].sample_rate_hz == 12_800
    for rate in ("12.800", "12,800"):
        with pytest.raises(InputError, match=f"{rate} Hz' is not understood"):
            read(saved(f"Sample rate: {rate} Hz"))
