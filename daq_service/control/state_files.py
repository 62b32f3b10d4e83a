"""Where the latch and the resume point of a rig are kept.

Those of a real drive belong to the drive, so they are in a folder of the whole computer, and the
data folder has only a copy. A simulated drive ends with its process, and uses the data folder.
"""

import hashlib
import os
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from daq_service.settings.rig import Rig

INSTALLED_FOLDER = Path("/var/lib/rigwatch-drives")  # made by the installer
COMMON_FOLDER = Path("/var/tmp/rigwatch-drives")  # every user can make it, and a reboot keeps it
WINDOWS_USERS = "*S-1-5-32-545"  # the group Users, in every language


@dataclass(frozen=True, slots=True)
class StateFiles:
    shared: tuple[Path, ...]  # one for each name of a real drive
    local: Path  # in the data folder
    released: Path  # version 0.1.0 had one for all rigs of a data folder; it is only read

    @classmethod
    def of(cls, rig: Rig) -> "StateFiles":
        names = rig.drive.resources() if rig.drive and rig.drive.is_real else []
        keys = [hashlib.sha256(name.encode(errors="replace")).hexdigest()[:16] for name in names]
        local = keys[-1] if keys else "simulator" if rig.drive else "no-drive"
        return cls(
            tuple(shared_folder() / f"{key}.json" for key in keys),
            rig.data_dir / f"control-{local}.json",
            rig.data_dir / "control.json",
        )


def shared_folder() -> Path:
    if chosen := os.environ.get("RIGWATCH_STATE"):
        return Path(chosen)
    if sys.platform == "win32":
        return Path(os.environ.get("PROGRAMDATA", r"C:\ProgramData"), "rigwatch-drives")
    return INSTALLED_FOLDER if os.path.lexists(INSTALLED_FOLDER) else COMMON_FOLDER


def make_shared_folder(folder: Path) -> None:
    """A new folder is opened to all users, because each must be able to replace another's file."""
    with suppress(FileExistsError):
        folder.mkdir(parents=True)
        if sys.platform == "win32":
            program = Path(os.environ["SYSTEMROOT"], "System32", "icacls.exe")
            grant = f"{WINDOWS_USERS}:(OI)(CI)M"
            subprocess.run([program, folder, "/grant", grant], capture_output=True, check=False)
        else:
            folder.chmod(0o777)
