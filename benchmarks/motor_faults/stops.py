"""The ways to stop the motor. Each fails the trial if it reports that it failed."""

from benchmarks.motor_faults.actions import Action
from benchmarks.motor_faults.scene import Scene

ANSWER_S = 10.0
COMMAND_S = 60.0


def post_stop(scene: Scene, headers: dict[str, str]) -> None:
    response = scene.request("POST", "/api/stop", ANSWER_S, headers=headers, json={})
    assert response.status_code == 200, f"the stop got {response.status_code}: {response.text}"


COMMAND_LINE: dict[str, Action] = {
    "rigwatch stop": lambda scene: scene.daemon.cli("stop", timeout=COMMAND_S),
    "safe-state": lambda scene: scene.daemon.cli("safe-state", scene.daemon.rig, timeout=COMMAND_S),
}
HTTP: dict[str, Action] = {
    "HTTP with the token": lambda scene: post_stop(scene, scene.authorised),
    "HTTP without the token": lambda scene: post_stop(scene, {}),
}
SIGNALS: dict[str, Action] = {
    "Ctrl-C": lambda scene: scene.daemon.press(b"\x03"),
    "SIGTERM": lambda scene: scene.daemon.process.terminate(),
}
HANG_UP = "the closed terminal"  # which must end the service with no further help
STOPS = COMMAND_LINE | HTTP | SIGNALS | {HANG_UP: lambda _: None}
