import os
import socket
import sys

import pytest

from daq_service.processes.locks import RigHeldError, hold_rig
from daq_service.processes.systemd import notify_systemd
from daq_service.settings.rig import Rig
from tests.harness import free_port


def drive_rig(folder, data, **link):
    drive = {"driver": "fc302", "max_speed_rpm": 1500, **link}
    return Rig.from_document({"name": data, "data_dir": data, "drive": drive}, folder / "rig.yaml")


def test_one_drive_is_one_rig_whatever_the_data_folder_or_the_spelling(tmp_path):
    port = free_port()
    first = drive_rig(tmp_path, "a", tcp=f"127.0.0.1:{port}")
    second = drive_rig(tmp_path, "b", tcp=f"localhost:{port}")
    with hold_rig(first):
        with pytest.raises(RigHeldError, match="holds the drive") as refusal, hold_rig(second):
            pass
        assert refusal.value.pid == (os.getpid() if sys.platform == "linux" else None)
        with hold_rig(drive_rig(tmp_path, "b", tcp=f"127.0.0.1:{free_port()}")):
            pass
    with hold_rig(second):
        pass


def test_a_serial_port_is_known_through_its_udev_link(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "ttyUSB0")
    first, second = (
        drive_rig(tmp_path, name, serial={"port": str(tmp_path / name)})
        for name in ("link", "ttyUSB0")
    )
    with hold_rig(first), pytest.raises(RigHeldError, match="holds the drive"), hold_rig(second):
        pass


def test_one_data_folder_has_one_daemon(rig):
    with hold_rig(rig), pytest.raises(RigHeldError, match="holds the folder"), hold_rig(rig):
        pass


def test_systemd_hears_the_watchdog(monkeypatch):
    name = f"rigwatch-test-{os.getpid()}"
    monkeypatch.setenv("NOTIFY_SOCKET", f"@{name}")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0{name}")
        for _ in range(2000):  # far more than its queue holds: the sender must not wait
            notify_systemd("WATCHDOG=1")
        assert systemd.recv(100) == b"WATCHDOG=1"


def test_the_lock_names_are_those_of_every_release(tmp_path):
    """So that an old and a new daemon exclude each other."""
    channels = {"v": {"type": "voltage", "input": "cDAQ1Mod1/ai0"}}
    source = {"driver": "nidaqmx", "sample_rate_hz": 100, "channels": channels}
    volts = {"volts_at_0_percent": 0, "volts_at_100_percent": 10, "safe_volts": 0}
    load = {"driver": "nidaqmx", "output": "Dev1/ao0", "grpc": "LocalHost:1", **volts}
    rig = drive_rig(tmp_path, "a", tcp="[::1]:502").with_keys(sources={"s": source}, load=load)
    assert rig.resources() == [
        "the drive at 127.0.0.1:502",
        "the output dev1/ao0 at 127.0.0.1:1",
        "the inputs of cdaq1mod1 at this computer",
        f"the folder {tmp_path / 'a'}",
    ]
