"""What benchmarks.commands gives the commands to work on. Every signal is the simulator's."""

import time
from pathlib import Path

import numpy as np
import pyuff
import yaml
from scipy.io import savemat, wavfile

from benchmarks.launch import rigwatch
from daq_service import open_run
from daq_service.recording.records import RunEnd, RunHeader
from daq_service.scoring.results import Row
from daq_service.settings.rig import Rig
from daq_service.store.database import Store
from daq_service.store.history import History
from rigwatch_models.monitor import Result

RATE_HZ = 51_200
RPM = 900
CHANNEL = "accel_1"
HOUR_NS = 3600 * 10**9
INDICATORS = ("rms_g", "peak_g", "crest_factor", "kurtosis", "velocity_mm_s")
LVM_HEADER = (
    "LabVIEW Measurement\t\nSeparator\tTab\nX_Columns\tNo\n***End_of_Header***\t\n\t\n"
    f"Channels\t1\t\nDelta_X\t{1 / RATE_HZ}\t\n***End_of_Header***\t\nX_Value\t{CHANNEL}\tComment"
)


def simulate(data: Path, seconds: float, *options: object) -> Path:
    """Labelled runs of one accelerometer, with `seconds` at each point. Returns the first."""
    rigwatch("simulate", "dataset", data, "--seconds", seconds, "--load-percent", 30, *options)
    return min((data / "runs").iterdir())


def damaged_run(data: Path, seconds: float, repeats: int = 1) -> Path:
    return simulate(data, seconds, "--label", "P5", "--speed-rpm", RPM, "--repeats", repeats)


def foreign_files(run: Path, folder: Path) -> dict[str, Path]:
    """The run's samples for each reader, and as a folder of one-second snapshots."""
    suffixes = ("tdms", "h5", "csv", "mat", "lvm", "uff", "wav", "npy", "npz")
    files = {f".{suffix}": folder / f"signal.{suffix}" for suffix in suffixes}
    for suffix in (".tdms", ".h5", ".csv"):
        rigwatch("runs", "export", run, "--out", files[suffix])
    samples = open_run(run).read(CHANNEL)
    savemat(files[".mat"], {CHANNEL: samples})
    np.save(files[".npy"], samples)
    np.savez(files[".npz"], samples)
    wavfile.write(files[".wav"], RATE_HZ, samples)
    files[".lvm"].write_text(LVM_HEADER + "".join(f"\n\t{x:.6f}" for x in samples.tolist()) + "\n")
    place = {"rsp_node": 1, "rsp_dir": 1, "ref_node": 1, "ref_dir": 1}
    kinds = {"type": 58, "binary": 1, "func_type": 1, "abscissa_spacing": 1}
    kinds |= {
        "abscissa_spec_data_type": 17,
        "ordinate_spec_data_type": 12,
        "orddenom_spec_data_type": 0,
    }
    values = {"data": samples.astype(float), "x": np.arange(len(samples)) / RATE_HZ}
    pyuff.UFF(str(files[".uff"])).write_sets(place | kinds | values, "add")
    files["snapshots"] = snapshots = folder / "snapshots"
    snapshots.mkdir()
    for second in range(len(samples) // RATE_HZ):
        np.save(snapshots / f"{second}.npy", samples[second * RATE_HZ :][:RATE_HZ])
    return files


def archive(run: Path, folder: Path, files: int) -> Path:
    """Short files that are named R{repeat}P{label}.mat."""
    folder.mkdir()
    samples = open_run(run).read(CHANNEL, 0, 0.5)
    for number in range(files):
        savemat(folder / f"R{number // 10}P{number % 10}.mat", {CHANNEL: np.roll(samples, number)})
    return folder


def long_schedule(path: Path, steps: int) -> Path:
    points = [
        {"speed_rpm": 480 + step % 400, "load_percent": step % 60, "settle_s": 1, "record_s": 2}
        for step in range(steps)
    ]
    path.write_text(yaml.safe_dump({"name": path.stem, "steps": points}))
    return path


def past_runs(rig: Rig, runs: int) -> float:
    """A run an hour, with one window of every monitor. Returns when the middle one began, in s."""
    levels = Result(indicators=dict.fromkeys(INDICATORS, 1.5))
    monitors = [(channel, "indicators@0", "indicators", levels) for channel in rig.channel_kinds]
    monitors += [
        ("gearbox_z", "gear-severity@0", "bundle", Result("ok", "P5", 0.9, 40.0)),
        ("gearbox_z", "gear-anomaly@0", "bundle", Result(anomaly_score=2.0)),
    ]
    first_ns, rows = time.time_ns() - runs * HOUR_NS, []
    with Store(rig.database_url) as store:
        for number in range(runs):
            run_id, at_ns = f"past-{number}", first_ns + number * HOUR_NS
            header = RunHeader(run_id, "schedule", rig.name, at_ns, specimen=f"p{number // 10}")
            store.write_records(run_id, [header, RunEnd(at_ns + 10**9, "completed")])
            rows += [
                Row(run_id, channel, model, 0, kind, at_ns, RPM, 30, 1, 1, None, result)
                for channel, model, kind, result in monitors
            ]
        store.write(rows)
        store.refresh([series["id"] for series in History(store).series()])
    return (first_ns + runs // 2 * HOUR_NS) / 1e9
