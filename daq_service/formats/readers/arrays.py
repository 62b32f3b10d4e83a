"""WAV and NumPy files. Both are plain arrays on disk, and are read piece by piece."""

import math
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from daq_service.formats.readers.tracks import Columns, FileContents, Track, Values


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


def read_wav(path: Path, findings: FileContents) -> None:
    """Whole numbers are scaled so that full scale is 1."""
    from scipy.io import wavfile

    with warnings.catch_warnings(record=True) as complaints:
        warnings.simplefilter("always")
        try:
            rate, array = wavfile.read(path, mmap=True)
        except ValueError:  # 24-bit samples cannot be mapped, nor can a file that is cut short
            rate, array = wavfile.read(path)
    if any("EOF" in str(complaint.message) for complaint in complaints):
        findings.notes.append("the file is cut short; its last samples are missing")
    samples = _Mapped(path, array) if isinstance(array, np.memmap) else array
    count = math.prod(array.shape[1:])
    full_scale = 1 if array.dtype.kind == "f" else 2 ** (8 * array.dtype.itemsize - 1)
    zero = full_scale if array.dtype.kind == "u" else 0
    columns = Columns(lambda a, b: (samples[a:b].reshape(-1, count) - float(zero)) / full_scale)
    for index in range(count):
        name = f"channel{index + 1}" if count > 1 else "mono"
        findings.add(Track(name, len(array), columns.reader(index), rate_hz=float(rate) or None))
