import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.harness import missing

# Fixtures that the tests of several packages share.
pytest_plugins = ["tests.example_rig", "tests.stalls", "tests.trained", "tests.web.fixtures"]

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def datasets():
    """The folder of public recordings."""
    folder = os.environ.get("RIGWATCH_DATASETS")
    if not folder:
        missing("the public recordings: set RIGWATCH_DATASETS to their folder")
    return Path(folder).resolve()


@pytest.fixture(scope="session", autouse=True)
def own_folders(tmp_path_factory):
    """Nothing is written in the home folder."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("RIGWATCH_CACHE", "RIGWATCH_SERVICES", "RIGWATCH_STATE"):
            patch.setenv(name, str(tmp_path_factory.mktemp("home")))
        yield


@pytest.fixture(autouse=True)
def own_services(tmp_path_factory, monkeypatch):
    """A bare `rigwatch stop` in a test must find that test's services alone, and a drive on
    a port that is used again must not inherit a latch."""
    monkeypatch.setenv("RIGWATCH_STATE", str(tmp_path_factory.mktemp("state")))
    monkeypatch.setenv("RIGWATCH_SERVICES", str(tmp_path_factory.mktemp("services")))
