"""A stop from elsewhere cancels the questions that are open in terminals."""

from daq_service.client.connection import Client
from tests.system.safety.test_new_driver import folder, write  # noqa: F401
from tests.system.test_prompts import ASKED, TURN, terminal


def test_run_asks_again_and_resume_is_refused(folder):  # noqa: F811
    write("parts.yaml", steps=[{"prompt": "Fit P1"}, {"prompt": "Fit P2"}, TURN])
    with terminal("run", "rig.yaml", "parts.yaml", "--yes") as run:
        run.shows(ASKED)
        with terminal("resume") as resume:
            resume.shows("[y/N]")
            Client().stop(keep_place=True)
            assert "Fit P1" in run.shows(ASKED)
            resume.type("y\n")
            resume.shows("changed since you looked (a stop was given)")
            assert resume.wait() == 1
        run.type("\n")
        assert "Fit P2" in run.shows(ASKED)
        run.type("stop\n")
        assert run.wait() == 1
