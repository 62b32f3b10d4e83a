"""NumPy files. An .npy file is a plain array on disk, and is read piece by piece."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from daq_service.formats.readers.tracks import FileContents, Values


class _Mapped:
    """An array in a file. Mapping it anew for each read keeps the file out of our memory."""

    def __init__(self, path: Path, array: Any) -> None:
        self.dtype, self.shape, self.ndim = array.dtype, array.shape, array.ndim
        order: Any = "F" if np.isfortran(array) else "C"
        self._map = partial(np.memmap, path, array.dtype, "r", array.offset, array.shape, order)

    def __getitem__(self, where: Any) -> Values:
        return np.array(self._map()[where])


def read_npy(path: Path, findings: FileContents) -> None:
    array = np.load(path, mmap_mode="r", allow_pickle=False)
    for name in array.dtype.names or ():
        findings.add_array("", name, array[name])
    findings.add_array("", "", _Mapped(path, array))


def read_npz(path: Path, findings: FileContents) -> None:
    with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
        for name in archive:
            findings.add_array("", name, archive[name])
