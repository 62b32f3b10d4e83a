"""The installed package, in a folder where the user has a models.py and a config/ of their own."""

import signal
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.harness import missing, wait_for
from tests.system.rigs import query, started

ROOT = Path(__file__).parents[2]


def call(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel_from_sdist(folder):
    call(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT)
    return next(folder.glob("*.whl"))


def git_url(_):
    if not (ROOT / ".git").exists():
        missing("a git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("requirement", [wheel_from_sdist, git_url])
def test_the_installed_package_runs_the_demo(tmp_path, requirement):
    # A new environment that borrows this one's libraries, but not its link to the checkout.
    venv.create(tmp_path / "env", symlinks=True)
    python = tmp_path / "env" / "bin" / "python"
    (packages,) = tmp_path.glob("env/lib/python*/site-packages")
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    offline = ("--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed")
    call(python, "-m", "pip", "install", *offline, requirement(tmp_path), cwd=tmp_path)
    installed = {path.name for path in packages.iterdir() if path.suffix == ""}
    assert installed == {
        "daq_service",
        "rigwatch_drivers",
        "rigwatch_models",
        "rigwatch_simulators",
    }

    work = tmp_path / "work"
    (work / "config").mkdir(parents=True)
    for own in ("models.py", "config/__init__.py", "zmq.py"):
        (work / own).write_text("raise RuntimeError('the user\\'s own module was imported')")
    where = call(python, "-c", "import daq_service as d; d.open_run; print(d.__file__)", cwd=work)
    assert Path(where.strip()).is_relative_to(packages)

    with started("demo", command=[python.with_name("rigwatch")], cwd=work) as demo:
        scored = "SELECT 1 FROM estimates WHERE severity NOT NULL"
        wait_for(lambda: demo.poll() or query(work / "rigwatch-demo", scored), "a severity")
        demo.send_signal(signal.SIGINT)
        output = demo.communicate(timeout=60)[0]
    assert "stopped: Ctrl-C" in output, output
