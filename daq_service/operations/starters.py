"""Rebuilds the starter bundles from the simulator. `make models` runs this."""

import os
import subprocess
import sys
from tempfile import TemporaryDirectory

from daq_service.settings.bundles import STARTERS

CAMPAIGN = (
    *("--speed-rpm", "480,600,720,900", "--load-percent", "0,30,60"),
    *("--accelerometers", "4", "--repeats", "2", "--seconds", "1.5"),
)
METHODS = {"gear-severity": "wpd-dcnn", "gear-anomaly": "esn-vae"}


def main() -> None:
    with TemporaryDirectory() as scratch:

        def rigwatch(*arguments: str) -> None:
            command = [sys.executable, "-m", "daq_service", *arguments]
            subprocess.run(command, check=True, env={**os.environ, "RIGWATCH_CACHE": scratch})

        rigwatch("simulate", "dataset", scratch, *CAMPAIGN)
        for name, method in METHODS.items():
            out = ("--out", str(STARTERS / name), "--force", "--severity-unit", "%")
            rigwatch("train", scratch, "--method", method, "--hop", "8192", *out)


if __name__ == "__main__":
    main()
