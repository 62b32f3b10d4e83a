import csv
import gzip
import json
import wave

import h5py
import numpy as np
import pytest
import pyuff
from nptdms import ChannelObject, TdmsFile, TdmsWriter
from scipy.io import loadmat, savemat

from daq_service.errors import InputError
from daq_service.formats.readers.inspection import describe
from daq_service.formats.readers.reading import ReadOptions, open_recording
from tests.harness import rigwatch

X = np.random.default_rng(0).normal(size=(2, 3000)).astype(np.float32)
FOLDERS = "cwru gearbox_spectraquest hit_sm_mfs ims_test2 itsc_motor_current tep formats"


@pytest.mark.parametrize("folder", FOLDERS.split())
def test_public_files_read_with_the_rate_and_length_in_their_manifest(datasets, read, folder):
    with (datasets / folder / "manifest.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["n_samples"]]
    for row in rows:
        path, rate = datasets / folder / row["file"], float(row.get("sample_rate_hz") or 0)
        if path.name == "testfile3.mat":  # its manifest counts all four columns of each h
            _, samples = read(path, channels=("raw1(5).h:*",), rate_hz=1)
            assert samples.size == int(row["n_samples"])
            continue
        stated = folder == "formats" and rate
        info, samples = read(path, rate_hz=None if stated else rate or 1)
        assert samples.shape[1] == int(row["n_samples"]), path
        assert info.sample_rate_hz == pytest.approx(rate or 1, abs=0.005), path
        if row.get("channels"):
            assert [channel.name for channel in info.channels] == row["channels"].split(";")
    assert len(rows) > 7


def test_public_files_give_their_own_libraries_values(datasets, read):
    folder = datasets / "formats"
    tdms = TdmsFile.read(folder / "raw1.tdms")["Layer Data"]["First  Channel"][:]
    assert np.allclose(read(folder / "raw1.tdms", channels=("first channel",))[1], tdms)
    uff = pyuff.UFF(str(folder / "Sample_UFF58b_bin.uff")).read_sets()["data"]
    assert np.allclose(read(folder / "Sample_UFF58_ascii.uff")[1], uff, atol=1e-6)
    info, lvm = read(folder / "short.lvm")
    assert ([c.unit for c in info.channels], lvm[1, 0]) == (
        ["Newtons", "m/s^2"],
        np.float32(1.204792),
    )
    assert np.allclose(read(folder / "F0000CH1.CSV")[1][0, :3], [-0.12, -0.12, -0.14])
    options = ReadOptions(("*_DE_time",), 12_000)
    block = next(open_recording(datasets / "cwru/105.mat", options).blocks())
    assert np.allclose(
        block.samples[0], loadmat(datasets / "cwru/105.mat")["X105_DE_time"][:1200, 0]
    )
    assert block.conditions.speed_rpm == 1797


def write_mat(path):
    bearing = {"gs": X[0], "sr": 4000, "rate": 25.0, "teeth": [30, 45]}
    savemat(path, {"test": {"bearing": bearing, "name": "x"}, "rpm": 1500})
    return ["test.bearing.gs"]


def write_mat_with_times(path):
    savemat(path, {"t": np.arange(3000) / 4000, "data": X})
    return ["data:1", "data:2"]


def write_hdf5(path):
    with h5py.File(path, "w") as file:
        file.attrs["Sampling Rate"] = 4000
        file["rig/acc"], file["rig/gain"] = X.T, 3.0
        file["elsewhere"] = h5py.ExternalLink("other.h5", "/")
    return ["rig/acc:1", "rig/acc:2"]


def write_records(path):
    with h5py.File(path, "w") as file:
        file["log"] = np.rec.fromarrays([np.arange(3000) / 4000, *X], names="time,x,y")
    return ["log/x", "log/y"]


def write_tdms(path):
    times = np.datetime64("2024-01-01") + np.arange(3000) * np.timedelta64(250, "us")
    with TdmsWriter(str(path)) as writer:
        writer.write_segment([ChannelObject("g", "x", X[0]), ChannelObject("g", "when", times)])
    return ["g/x"]


def write_npy(path):
    np.save(path, np.asfortranarray(np.c_[np.arange(3000) / 4000, X.T]))
    return ["column2", "column3"]


def write_npz(path):
    np.savez(path, x=X[0], fs=4000)
    return ["x"]


WRITERS = [
    (write_mat, "mat"),
    (write_mat_with_times, "mat"),
    (write_hdf5, "h5"),
    (write_records, "hdf5"),
    (write_tdms, "tdms"),
    (write_npy, "npy"),
    (write_npz, "npz"),
]


@pytest.mark.parametrize(("write", "suffix"), WRITERS)
def test_scalars_and_times_give_the_rate_and_are_not_channels(tmp_path, read, write, suffix):
    names = write(path := tmp_path / f"x.{suffix}")
    packed = tmp_path / f"x.{suffix.upper()}.gz"
    packed.write_bytes(gzip.compress(path.read_bytes()))
    for each in (path, packed):
        info, samples = read(each)
        assert ([c.name for c in info.channels], info.sample_rate_hz) == (names, 4000)
        assert np.array_equal(samples, X[: len(names)])
    part = [block.samples for block in open_recording(path).blocks("file", 700, 1300)]
    assert np.array_equal(np.hstack(part), X[: len(names), 700:1300])
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(("write", "suffix"), WRITERS)
def test_a_file_that_is_cut_short_gets_a_message(tmp_path, read, write, suffix):
    write(path := tmp_path / f"x.{suffix}")
    path.write_bytes(path.read_bytes()[:150])
    with pytest.raises(InputError, match=f"x.{suffix}: "):
        read(path)


@pytest.mark.parametrize("width", [1, 2, 3, 4])
def test_wav_full_scale_is_one_at_every_depth(tmp_path, read, width):
    half = 2 ** (8 * width - 2)
    values = [v + 128 * (width == 1) for v in (half, -half, 0, half)]
    with wave.open(str(tmp_path / "x.wav"), "wb") as file:
        file.setparams((2, width, 8000, 0, "NONE", ""))
        file.writeframes(b"".join(v.to_bytes(width, "little", signed=width > 1) for v in values))
    info, samples = read(tmp_path / "x.wav")
    assert (info.sample_rate_hz, samples.tolist()) == (8000, [[0.5, 0], [-0.5, 0.5]])


def test_lvm_bursts_are_stretches_and_no_pickle_is_touched(tmp_path):
    text = "LabVIEW Measurement\t\nSeparator\tTab\nX_Columns\tNo\n***End_of_Header***\t\n"
    for second in ("00,0", "00,1", "05,0"):
        text += (
            f"\t\nChannels\t1\t\nTime\t09:00:{second}\t\nDelta_X\t0,001\t\n***End_of_Header***\t\n"
        )
        text += "X_Value\tx\tComment\n" + "\t1,5\n" * 100
    (tmp_path / "x.lvm").write_text(text)
    (tmp_path / "x.lvm.pkl").write_text("not a pickle")
    blocks = list(open_recording(tmp_path / "x.lvm").blocks())
    assert [(b.first_sample, b.end_sample) for b in blocks] == [(0, 200), (5000, 5100)]
    assert (blocks[0].samples == 1.5).all()
    assert (tmp_path / "x.lvm.pkl").read_text() == "not a pickle"


def test_pickled_arrays_and_loops_are_refused(tmp_path):
    np.save(tmp_path / "x.npy", np.array([{}], object))
    with pytest.raises(InputError, match="objects"):
        open_recording(tmp_path / "x.npy")
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file["a/loop"] = file.create_group("a")
    with pytest.raises(InputError, match="nested over 32 deep"):
        open_recording(tmp_path / "x.h5")


def test_channels_are_chosen_by_name_leaf_or_pattern(tmp_path, read):
    savemat(
        path := tmp_path / "x.mat", {"a": {"acc": X[0], "cur": X[1]}, "b": {"acc": X[1]}, "fs": 9}
    )
    info, samples = read(path, channels=("CUR", "a.acc"), scale=2.0, unit="A")
    assert [(c.name, c.kind) for c in info.channels] == [("a.cur", "current"), ("a.acc", "current")]
    assert np.array_equal(samples, 2 * X[::-1])
    assert len(read(path, channels=("*acc",))[1]) == 2
    for name, message in (("acc", "fits a.acc, b.acc"), ("a.accc", "did you mean a.acc")):
        with pytest.raises(InputError, match=message):
            read(path, channels=(name,))


def test_only_the_star_is_special_in_a_pattern(tmp_path, read):
    np.savez(path := tmp_path / "x.npz", **{"a[1]x": X[0], "a1x": X[0], "a?x": X[1]})
    for pattern, name in (("a[1]*x", "a[1]x"), ("a?*", "a?x")):
        info, _ = read(path, channels=(pattern,), rate_hz=1)
        assert [channel.name for channel in info.channels] == [name]


def test_snapshots_replay_in_order_each_as_a_stretch(tmp_path):
    for number in (10, 2, 1):
        savemat(tmp_path / f"s{number}.mat", {f"v{number}": np.full(300, number), "fs": 100})
    (tmp_path / "manifest.csv").write_text("file\ns1.mat\n")
    folder = open_recording(tmp_path)
    starts = {(block.stretch_start, block.samples[0, 0]) for block in folder.blocks()}
    assert starts == {(0, 1), (300, 2), (600, 10)}
    assert [(b.first_sample, b.end_sample) for b in folder.blocks("file", 590, 610)] == [
        (590, 600),
        (600, 610),
    ]
    assert folder.file_at("file", 600) == "s10.mat"
    assert "3 files" in describe(tmp_path).notes[-1]
    savemat(tmp_path / "s3.mat", {"v": np.zeros(300), "fs": 200})
    with pytest.raises(InputError, match=r"s3\.mat.*200 Hz.*s1\.mat"):
        list(open_recording(tmp_path).blocks())


def test_inspect_describes_a_file_and_names_a_nan(tmp_path, read):
    savemat(path := tmp_path / "x.mat", {"good": np.ones(50), "bad": np.r_[np.ones(6), np.nan]})
    good = json.loads(rigwatch("inspect", path, "--json", "--channel", "good").stdout)["channels"]
    assert [(c["name"], c["unit"], c["samples"], c["sample_rate_hz"], c["rms"]) for c in good] == [
        ("good", None, 50, None, 1)
    ]
    assert "sample 7 of bad is NaN" in rigwatch("inspect", path, expect=2).stderr
    with pytest.raises(InputError, match="sample 7 of bad is NaN"):
        read(path, channels=("bad",), rate_hz=1)
