"""WAV and NumPy files. Both are plain arrays on disk, and are read piece by piece."""

import math
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from daq_service.formats.readers.tracks import Columns, FileContents, Track, Values


@dataclass(frozen=True, slots=True)
class _Mapped:
    """An array in a file. Mapping it anew for each read keeps the file out of our memory."""

    path: Path
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    offset: int
    fortran: bool

    @classmethod
    def of(cls, path: Path, array: Any) -> Any:
        if not isinstance(array, np.memmap):
            return array
        return cls(path, array.dtype, array.shape, array.offset, bool(np.isfortran(array)))

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __getitem__(self, where: Any) -> Values:
        order: Any = "F" if self.fortran else "C"
        return np.array(
            np.memmap(self.path, self.dtype, "r", self.offset, self.shape, order)[where]
        )


def read_npy(path: Path, findings: FileContents) -> None:
    array = np.load(path, mmap_mode="r", allow_pickle=False)
    for name in array.dtype.names or ():
        findings.add_array("", name, array[name])
    findings.add_array("", "", _Mapped.of(path, array))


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
    samples, count = _Mapped.of(path, array), math.prod(array.shape[1:])
    full_scale = 1 if array.dtype.kind == "f" else 2 ** (8 * array.dtype.itemsize - 1)
    zero = full_scale if array.dtype.kind == "u" else 0
    columns = Columns(lambda a, b: (samples[a:b].reshape(-1, count) - float(zero)) / full_scale)
    for index in range(count):
        name = f"channel{index + 1}" if count > 1 else "mono"
        findings.add(Track(name, len(array), columns.reader(index), rate_hz=float(rate) or None))
