"""`simulate dataset`, `simulate serve` and `doctor`, and a schedule over a serial line."""

import json
import subprocess
import sys
from contextlib import contextmanager
from unittest.mock import Mock

import numpy as np
import pytest
import yaml

from daq_service.operations.probing import probe
from daq_service.recording.run import open_run
from daq_service.simulators.bench import CHANNELS, Bench
from rigwatch_drivers.ni import probe as ni_probe
from tests.harness import RIGWATCH, free_port, rigwatch, wait_for

LIMITS = {"vibration_rms_g": 5, "current_rms_a": 8}


def write_rig(folder, sections):
    path = folder / "rig.yaml"
    path.write_text(
        yaml.safe_dump({"name": "bench", "limits": LIMITS, "web": {"port": 0}} | sections)
    )
    return path


def unserved_sections():
    with Bench() as bench:
        sections = bench.sections
    sections["drive"]["tcp"] = f"127.0.0.1:{free_port()}"
    return sections


@contextmanager
def serving(*arguments):
    command = [*RIGWATCH, "simulate", "serve", "--json", *map(str, arguments)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as process:

        def tell(line, until):
            print(line, file=process.stdin, flush=True)
            return next(e for e in map(json.loads, process.stdout) if e["event"] == until)

        try:
            tell("", until="listening")
            yield tell
        finally:
            process.terminate()
    assert process.returncode == 0


def doctor(*arguments, expect):
    return json.loads(rigwatch("doctor", *arguments, "--json", expect=expect).stdout)


def test_a_dataset_reads_back_as_labelled_runs(tmp_path):
    options = (
        "--label P1 --label P10 --speed-rpm 480,900 --load-percent 30 --seconds 0.5 --currents"
    )
    done = rigwatch("simulate", "dataset", tmp_path, *options.split(), "--json")
    levels = []
    for written, label in zip(json.loads(done.stdout), [("P1", 0), ("P10", 100)], strict=True):
        run = open_run(tmp_path / "runs" / written["run"])
        assert run.end.outcome == "completed" and run.gaps() == []
        assert [(s.step, s.repeat, s.speed_rpm) for s in run.steps()] == [
            (1, 1, 480),
            (2, 1, 900),
            (3, 2, 480),
            (4, 2, 900),
        ]
        assert {(s.label, s.severity) for s in run.steps()} == {label}
        assert run.sources["chassis"].simulated
        last = [b for b in run.blocks() if b.conditions.step == 4 and b.conditions.recorded]
        samples = np.hstack([block.samples for block in last])
        assert samples.shape == (4, 25_600)
        levels.append(samples[0].std())
    assert levels[1] > 1.5 * levels[0]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--speed-rpm 480;900", "separated by commas"),
        ("--label P11", "P10"),
        ("--seconds 3600 --repeats 1000 --accelerometers 64", "GB is free"),
    ],
)
def test_a_dataset_that_cannot_be_made_writes_nothing(tmp_path, options, cause):
    assert cause in rigwatch("simulate", "dataset", tmp_path, *options.split(), expect=2).stderr
    assert list(tmp_path.iterdir()) == []


def test_doctor_lists_a_healthy_bench_and_changes_nothing(tmp_path):
    with Bench() as bench:
        found = doctor(write_rig(tmp_path, bench.sections), expect=0)
        assert (bench.control_words, bench.ni.tasks) == ([], {})
        assert {frame[7] for frame in bench.drive.received} == {3}  # nothing but reads
        assert not bench.ni.devices["cdaq1"].reserved
        listed = rigwatch("doctor", "--grpc", bench.sections["load"]["grpc"]).stdout
    devices = {device["name"]: device for device in found["devices"]}
    assert devices["cDAQ1Mod1"]["channels"] == [f"cDAQ1Mod1/ai{k}" for k in range(4)]
    assert devices["drive"]["product"].startswith("FC-302")
    assert "Dev1/ao1" in listed and "No fault found" in listed


def test_doctor_connects_once_to_a_server_that_several_sections_use(tmp_path, monkeypatch):
    monkeypatch.setattr(ni_probe, "Connection", connect := Mock(wraps=ni_probe.Connection))
    second = {"channels": {"torque": {"type": "voltage", "input": "Dev1/ai0"}}}
    with Bench(sources={"chassis": {}, "usb": second}) as bench:
        rig = write_rig(tmp_path, bench.sections)
        bench.inject("ni_stall")
        (fault,) = probe(rig).faults
    assert "does not answer" in fault and connect.call_count == 1


def test_doctor_does_not_blame_terminal_27_for_a_coast_from_the_bus(tmp_path):
    with Bench(sources={}) as bench:
        bench.set_parameter("8-04", 0)
        bench.drive.registers.answer(bytes.fromhex("06 C34F 0434"))
        found = doctor(write_rig(tmp_path, bench.sections), expect=1)
    assert ["8-04" in fault for fault in found["faults"]] == [True]
    assert "coasting" in found["notes"][-1]


def test_doctor_names_every_fault_at_once(tmp_path):
    with Bench() as bench:
        bench.set_parameter("8-04", 0)
        bench.inject("hand")
        bench.inject("alarm", 9)
        bench.inject("ni_unplugged", "Dev1")
        channels = {
            "iepe": CHANNELS["gearbox_z"] | {"input": "cDAQ1Mod2/ai1"},
            "beyond": {"type": "voltage", "input": "cDAQ1Mod2/ai9"},
            "absent": {"type": "voltage", "input": "cDAQ1Mod7/ai0"},
            "wide": CHANNELS["current_u"] | {"input": "cDAQ1Mod1/ai1", "range_v": 10},
            "wired": {"type": "voltage", "input": "cDAQ1Mod2/ai2", "terminal": "rse"},
        }
        bench.sections["sources"]["chassis"] |= {"channels": channels, "sample_rate_hz": 60_000}
        faults = doctor(write_rig(tmp_path, bench.sections), expect=1)["faults"]
    causes = ["cannot power an IEPE", "no cDAQ1Mod2/ai9", "no device cDAQ1Mod7", "lower range_v"]
    causes += ["terminal to differential", "at most 51200", "reconnect it", "8-04", "Auto On"]
    causes += ["inverter overloaded"]
    assert [cause for cause in causes if not any(cause in fault for fault in faults)] == []
    assert len(faults) == len(causes)


def test_served_devices_answer_the_real_drivers_and_take_faults(tmp_path):
    rig = write_rig(tmp_path, unserved_sections())
    with serving(rig, "--parameter", "8-53=3", "--fault", "terminal_27") as tell:
        assert "did you mean ni_stall" in tell("inject ni_stal", until="error")["text"]
        assert "name one of" in tell("inject dead_sensor=nobody", until="error")["text"]
        tell("inject ni_unplugged=cDAQ1", until="injected")
        faults = " ".join(doctor(rig, expect=1)["faults"])
        assert all(cause in faults for cause in ("8-53", "terminal 27", "-201003"))
        tell("inject jam@0-0.1", until="cleared")
    faults = doctor(rig, expect=1)["faults"]
    assert "cannot be reached" in faults[0] and "cannot connect" in faults[1]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_served_serial_port_comes_and_goes_and_replaces_no_file(tmp_path):
    port = tmp_path / "drive"
    line = {"port": str(port), "parity": "none"}
    drive = {"driver": "fc302", "serial": line, "max_speed_rpm": 1800, "reply_timeout_s": 1.5}
    rig = write_rig(tmp_path, {"drive": drive})
    with serving(rig, "--factory-settings"):
        assert len(doctor(rig, expect=1)["faults"]) == 5
    assert not port.is_symlink()
    port.write_text("mine")
    assert "exists" in rigwatch("simulate", "serve", rig, expect=2).stderr
    assert port.read_text() == "mine"


def test_serving_refuses_what_it_cannot_stand_in_for(tmp_path):
    sections = unserved_sections()
    rig = write_rig(tmp_path, sections)
    assert (
        "takes a number"
        in rigwatch("simulate", "serve", rig, "--fault", "alarm=x", expect=2).stderr
    )
    sections["drive"]["tcp"] = "drive.invalid:502"
    rig = write_rig(tmp_path, sections)
    assert "only on loopback" in rigwatch("simulate", "serve", rig, expect=2).stderr


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
@pytest.mark.parametrize("echo", [False, True])
def test_a_schedule_runs_over_a_serial_line(tmp_path, echo):
    steps = [
        {"speed_rpm": 750, "load_percent": 20, "settle_s": 0.5, "record_s": 0.5},
        {"speed_rpm": 300, "load_percent": 0, "settle_s": 0.5, "record_s": 0.5},
    ]
    schedule = tmp_path / "schedule.yaml"
    schedule.write_text(yaml.safe_dump({"name": "serial", "steps": steps}))
    with Bench(link="serial") as bench:
        bench.set_parameter("8-03", 20)
        if echo:
            bench.inject("echo")
        rigwatch("run", write_rig(tmp_path, bench.sections), schedule)
        wait_for(lambda: bench.speed_rpm == 0)
        frames = {frame.hex(" ").upper() for frame in bench.drive.received}
        assert {"01 06 C3 59 20 00 7C 5D", "01 06 C3 4F 04 7C 87 78"} <= frames
        assert (bench.control_words[-1][1], bench.brake_volts) == (0x043C, 0)
    runs = [open_run(path) for path in (tmp_path / "data" / "runs").iterdir() if path.is_dir()]
    (run,) = [run for run in runs if run.header.kind == "schedule"]
    assert run.end.outcome == "completed"
    assert [(step.speed_rpm, step.completed) for step in run.steps()] == [(750, True), (300, True)]
