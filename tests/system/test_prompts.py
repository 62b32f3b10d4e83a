"""Answers typed in a terminal, on a drive that counts as real."""

import os
import select
import subprocess
from contextlib import contextmanager
from types import SimpleNamespace

from daq_service.client.connection import Client
from tests.harness import RIGWATCH, wait_for
from tests.system.safety.test_new_driver import folder, write  # noqa: F401

ASKED = "Press Enter"
TURN = {"speed_rpm": 120, "record_s": 3600}


@contextmanager
def terminal(*arguments):
    ours, theirs = os.openpty()
    unread = bytearray()

    def shows(text):
        """Waits for the text, and returns all that was shown up to it since the last call."""

        def read():
            if text.encode() not in unread and select.select([ours], [], [], 0)[0]:
                unread.extend(os.read(ours, 65536))
            return text.encode() in unread

        wait_for(read, text)
        shown, _, unread[:] = unread.partition(text.encode())
        return shown.decode(errors="replace")

    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen([*RIGWATCH, *arguments], **streams) as process:
        os.close(theirs)
        try:
            yield SimpleNamespace(
                shows=shows, type=lambda keys: os.write(ours, keys.encode()), wait=process.wait
            )
        finally:
            process.terminate()
            os.close(ours)


def test_only_a_yes_to_the_prompt_on_the_screen_goes_on(folder):  # noqa: F811
    write("parts.yaml", steps=[*({"prompt": f"Fit P{n}"} for n in (1, 2, 3)), TURN])
    motor = folder / "motor"

    with terminal("run", "rig.yaml", "parts.yaml", "--yes") as run:
        assert "Fit P1" in run.shows(ASKED)
        for keys in ("n\n", "wait\n", " \n", " \x04"):
            run.type(keys)
            assert "Fit P1" in run.shows(ASKED)
        run.type("\x04")  # the end of the input

        with terminal("resume") as resume:
            assert "Fit P1" in resume.shows("[y/N]")
            Client().resume(confirmed=True)
            assert "Fit P2" in run.shows(ASKED)
            resume.type("y\n")
            resume.shows("changed since you looked (prompt: Fit P2)")
            assert resume.wait() == 1

        run.type("yes\n")
        assert "Fit P3" in run.shows(ASKED)
        run.type("q\n")
        run.shows("the operator quit at a prompt")
        assert float(motor.read_text()) == 0

    with terminal("run", "rig.yaml", "parts.yaml") as run:
        assert 'discards the place in the test "parts"' in run.shows("[y/N]")
        run.type("y\n")
        run.shows(ASKED)
        run.type("stop\n")
        run.shows("stopped: stopped by the operator")
        assert run.wait() == 1
