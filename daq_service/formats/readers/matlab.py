"""MAT files. Version 7.3 is HDF5 and is streamed; the earlier ones can only be loaded whole."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy.io.matlab import loadmat, matfile_version

from daq_service.formats.readers.structs import apply_struct_fields
from daq_service.formats.readers.tracks import FileContents

_VERSION_7_3 = 2


def read_mat(path: Path, findings: FileContents) -> None:
    with path.open("rb") as file:
        if matfile_version(file)[0] == _VERSION_7_3:
            from daq_service.formats.readers.hdf5 import read_mat_7_3

            read_mat_7_3(path, findings)
            return
        variables = loadmat(file)
    for name, value in variables.items():
        if not name.startswith("__"):
            _add(findings, "", name, value, 0)
    apply_struct_fields(findings)


def _add(findings: FileContents, group: str, name: str, value: Any, depth: int) -> None:
    findings.visit(depth)
    if not isinstance(value, np.ndarray):
        return  # sparse
    if type(value).__name__ == "MatlabOpaque":
        findings.notes.append("a table, timetable or other object is left out; save plain arrays")
    elif value.dtype.names:
        for index, element in enumerate(value.ravel("F"), 1):
            inner = f"{group}{name}({index})." if value.size > 1 else f"{group}{name}."
            for field in value.dtype.names:
                _add(findings, inner, field, element[field], depth + 1)
    elif value.dtype.kind == "O":
        for index, element in enumerate(value.ravel("F"), 1):
            _add(findings, group, f"{name}{{{index}}}", element, depth + 1)
    else:
        findings.add_array(group, name, value)
