"""HDF5 files, and the MAT files that are built on them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py

from daq_service.formats.readers.structs import apply_struct_fields
from daq_service.formats.readers.tracks import LONGEST_STATED_LIST, FileContents, Stated, as_stated


def read_hdf5(path: Path, findings: FileContents) -> None:
    _add_group(findings, "", _open(path, findings), 0)


def read_mat_7_3(path: Path, findings: FileContents) -> None:
    for name, item in _members(_open(path, findings), findings):
        if not name.startswith("#"):
            _add_variable(findings, "", name, item, 0)
    apply_struct_fields(findings)


def _open(path: Path, findings: FileContents) -> Any:
    # Locking fails on read-only shares, and on a file that another program holds open.
    return findings.files.enter_context(h5py.File(path, "r", locking=False))


def _members(group: Any, findings: FileContents) -> Iterator[tuple[str, Any]]:
    """Only what the file itself holds: a link could lead to any file on this machine."""
    for name in group:
        link = group.get(name, getlink=True)
        item = group[name] if isinstance(link, h5py.HardLink) else None
        elsewhere = isinstance(item, h5py.Dataset) and (item.external or item.is_virtual)
        if elsewhere or isinstance(link, h5py.ExternalLink):
            findings.notes.append(f"{name} is left out: it is stored in another file")
        elif isinstance(item, h5py.Dataset | h5py.Group):
            yield name, item


def _attributes(item: Any) -> dict[str, Stated]:
    values = ((key, as_stated(stored)) for key, stored in item.attrs.items())
    return {key: value for key, value in values if value is not None}


def _add_group(findings: FileContents, prefix: str, group: Any, depth: int) -> None:
    findings.values.update({(prefix, key): value for key, value in _attributes(group).items()})
    for name, item in _members(group, findings):
        findings.visit(depth)
        if isinstance(item, h5py.Group):
            _add_group(findings, f"{prefix}{name}/", item, depth + 1)
            continue
        stated = _attributes(item)
        if h5py.check_string_dtype(item.dtype) and 0 < (item.size or 0) <= LONGEST_STATED_LIST:
            findings.values[prefix, name] = as_stated(item[()]) or ""
        elif item.dtype.names:
            # A table's attributes are shared by its columns, of which one may be time.
            findings.values.update({(f"{prefix}{name}/", k): v for k, v in stated.items()})
            for field in item.dtype.names:
                findings.add_array(f"{prefix}{name}/", field, item.fields(field))
        elif not item.size:
            findings.notes.append(f"{prefix}{name} is empty")
        else:
            findings.add_array(prefix, name, item, stated=stated)


def _add_variable(findings: FileContents, group: str, name: str, item: Any, depth: int) -> None:
    findings.visit(depth)
    attributes = _attributes(item)
    kind = attributes.get("MATLAB_class")
    if "MATLAB_object_decode" in attributes:
        findings.notes.append(f"{group}{name} is a {kind} and is left out; save plain arrays")
    elif attributes.keys() & {"MATLAB_empty", "MATLAB_sparse"} or kind == "logical":
        return
    elif isinstance(item, h5py.Group):
        for field, member in _members(item, findings):
            if "MATLAB_class" in member.attrs or not _holds_references(member):
                _add_variable(findings, f"{group}{name}.", field, member, depth + 1)
                continue
            for index, element in enumerate(_referenced(member), 1):  # of an array of structs
                _add_variable(findings, f"{group}{name}({index}).", field, element, depth + 1)
    elif _holds_references(item):
        for index, element in enumerate(_referenced(item), 1):
            _add_variable(findings, group, f"{name}{{{index}}}", element, depth + 1)
    elif kind == "char":
        findings.values[group, name] = (
            item[()].astype("<u2").tobytes().decode("utf-16-le", "replace")
        )
    else:
        findings.add_array(group, name, item)


def _holds_references(item: Any) -> bool:
    return isinstance(item, h5py.Dataset) and h5py.check_ref_dtype(item.dtype) is not None


def _referenced(dataset: Any) -> Iterator[Any]:
    return (dataset.file[reference] for reference in dataset[()].flat)
