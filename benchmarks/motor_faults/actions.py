"""The faults, the users' commands and the edits that a trial mixes."""

import json
import resource
import shutil
import socket
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from urllib.parse import urlsplit

import psutil

from benchmarks.motor_faults.scene import Scene
from daq_service.client.connection import Client
from daq_service.control.messages import COMMAND_LIFE_S
from tests.system.rigs import processes, started, write_rig
from tests.system.safety.daemon import POINT

Action = Callable[[Scene], object]

IDLE_CONNECTIONS = 1100
# No stop can reach a device through these, so they end by themselves, often during the stop.
LINK_FAULTS = ("cut_link", "garbled_link", "lost_replies", "power_off", "ni_stall", "ni_unplugged")
MACHINE_FAULTS = (
    *("noisy_link", "any_frame_feeds_timeout", "terminal_27", "terminal_37", "alarm=13", "jam"),
    *("ignore_stop", "ni_lag", "ni_overrun", "vibration=20", "overcurrent=4"),
    *("dead_sensor=gearbox_z", "unplugged_sensor=gearbox_z", "disk_stall", "disk_error"),
)


def break_link(scene: Scene) -> None:
    fault = scene.random.choice(LINK_FAULTS)
    scene.daemon.inject(fault)
    scene.after(scene.random.uniform(0.2, 1.5), lambda: scene.daemon.bench.clear(fault))


def signal_to(process: psutil.Process, action: str) -> None:
    with suppress(psutil.NoSuchProcess):
        getattr(process, action)()


def freeze(scene: Scene, process: psutil.Process, *, briefly: bool) -> None:
    signal_to(process, "suspend")
    thaw = partial(signal_to, process, "resume")
    if briefly:
        scene.after(scene.random.uniform(0.2, 3.5), thaw)
    else:
        scene.undo.callback(thaw)


def kill_workers(scene: Scene) -> None:
    for child in scene.service.children() if scene.service.is_running() else ():
        if child.pid in scene.pids["worker_pids"]:
            signal_to(child, "kill")


def press_ctrl_s(scene: Scene) -> None:
    scene.daemon.press(b"\x13")
    scene.undo.callback(scene.daemon.press, b"\x11")


def open_idle_connections(scene: Scene) -> None:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    for _ in range(IDLE_CONNECTIONS):
        connection = scene.undo.enter_context(socket.socket())
        connection.setblocking(False)
        connection.connect_ex(("127.0.0.1", urlsplit(scene.pids["url"]).port))


def lock_database(scene: Scene) -> None:
    for path in scene.daemon.folder.glob("data*/rigwatch.db"):  # the folder may have been renamed
        database = scene.undo.enter_context(closing(sqlite3.connect(path, timeout=5)))
        with suppress(sqlite3.OperationalError):  # a frozen service has locked it already
            database.execute("BEGIN EXCLUSIVE")


def serve_a_simulator_too(scene: Scene) -> None:
    (folder := scene.daemon.folder / "second").mkdir()
    scene.undo.callback(shutil.rmtree, folder)
    drive = {"driver": "simulator", "max_speed_rpm": 1500}
    rig = write_rig(folder, drive=drive, monitors=[], workers=1)
    second = scene.undo.enter_context(started("serve", rig, env=scene.daemon.environment))
    scene.undo.callback(second.communicate, timeout=60)
    scene.undo.callback(second.terminate)
    processes(folder / "data")


FAULTS: dict[str, Action] = {
    "link fault": break_link,
    "machine fault": lambda scene: scene.daemon.inject(scene.random.choice(MACHINE_FAULTS)),
    "service killed": lambda scene: signal_to(scene.service, "kill"),
    "service frozen": lambda scene: freeze(scene, scene.service, briefly=False),
    "service frozen briefly": lambda scene: freeze(scene, scene.service, briefly=True),
    "acquisition killed": lambda scene: signal_to(scene.acquisition, "kill"),
    "acquisition frozen": lambda scene: freeze(scene, scene.acquisition, briefly=False),
    "acquisition frozen briefly": lambda scene: freeze(scene, scene.acquisition, briefly=True),
    "worker killed": kill_workers,
    "Ctrl-S": press_ctrl_s,
    "terminal closed": lambda scene: scene.daemon.hang_up(),
    "idle connections": open_idle_connections,
    "database locked": lock_database,
    "second service": serve_a_simulator_too,
}


def set_speed(scene: Scene) -> None:
    speed_rpm = scene.random.randrange(300, 1201, 50)
    scene.fastest_set_rpm = max(scene.fastest_set_rpm, speed_rpm)
    scene.command(lambda user: user.set(speed_rpm, 30), speed_rpm)


def set_load(scene: Scene) -> None:
    load_percent = scene.random.randrange(10, 61)
    scene.command(lambda user: user.set(load_percent=load_percent))


def start(scene: Scene) -> None:
    scene.command(lambda user: user.start({"steps": [POINT]}), POINT["speed_rpm"])


def resume(scene: Scene) -> None:
    scene.command(Client.resume, max(POINT["speed_rpm"], scene.fastest_set_rpm))


def pause_and_resume(scene: Scene) -> None:
    scene.command(Client.pause, 0)
    time.sleep(scene.random.uniform(0.2, 1.0))
    resume(scene)


def send_stale(scene: Scene) -> None:
    time.sleep(max(scene.first_stamp.taken_s + COMMAND_LIFE_S - time.monotonic(), 0))
    scene.send_late(scene.first_stamp)


COMMANDS: dict[str, Action] = {
    "set speed": set_speed,
    "set load": set_load,
    "start": start,
    "pause": lambda scene: scene.command(Client.pause, 0),
    "resume": resume,
    "pause and resume": pause_and_resume,
    "reset": lambda scene: scene.command(Client.reset),
    "ack": lambda scene: scene.command(Client.acknowledge),
    "reload": lambda scene: scene.command(Client.reload),
    "status": lambda scene: scene.command(Client.status),
    "stale command": send_stale,
}


def rewrite_rig(scene: Scene, text: str) -> None:
    scene.undo.callback(scene.daemon.rig.write_text, scene.daemon.rig.read_text())
    scene.daemon.rig.write_text(text)
    scene.command(Client.reload)


def slip_in_yaml(scene: Scene) -> None:
    lines = [f"{key}: {json.dumps(value)}" for key, value in scene.document.items()]
    slip = scene.random.choice(["notes: [open", "\tworkers: 1", 'notes: "open', "alarsm: {}"])
    lines.insert(scene.random.randint(0, len(lines)), slip)
    rewrite_rig(scene, "\n".join(lines) + "\n")


def tighten_limit(scene: Scene) -> None:
    limit = scene.random.choice([{"vibration_rms_g": 0.05}, {"max_speed_rpm": 800}])
    rewrite_rig(scene, json.dumps(scene.document | {"limits": scene.document["limits"] | limit}))


def delete_token(scene: Scene) -> None:
    token = scene.daemon.data / "token"
    token.unlink()
    scene.undo.callback(token.write_text, scene.token)
    scene.undo.callback(token.touch, 0o600)


def rename_data_folder(scene: Scene) -> None:
    scene.daemon.data.rename(scene.daemon.folder / f"data-{time.monotonic_ns()}")


EDITS: dict[str, Action] = {
    "YAML slip": slip_in_yaml,
    "limit tightened": tighten_limit,
    "token deleted": delete_token,
    "data folder renamed": rename_data_folder,
}
