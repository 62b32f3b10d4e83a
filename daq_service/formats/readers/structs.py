"""MATLAB structs that keep a signal's name, time axis or unit in fields beside its samples."""

import re
from dataclasses import replace

from daq_service.formats.readers.tracks import FileContents, Stated, Track

_SAMPLES = re.compile(r"(data|values?|samples|signal|y)(:\d+)?", re.IGNORECASE)
_NAMES = ("name", "channel_name", "channelname", "signal_name", "signalname")
_AXIS = re.compile(r"((?:.*\.)?)X(\(\d+\))?\.")  # dSPACE: X holds the times of Y, by Raster
_CELL = re.compile(r"(.*)\{\d+\}")
# Simcenter Testlab: where it states something, and the name that this has in other files.
_TESTLAB = {
    ("x_values.", "increment"): "dt",
    ("x_values.quantity.", "label"): "dt_unit",
    ("y_values.quantity.", "label"): "unit",
    ("y_values.quantity.unit_transformation.", "factor"): "scale",
    ("y_values.quantity.unit_transformation.", "offset"): "offset",
}


def apply_struct_fields(findings: FileContents) -> None:
    cells: dict[tuple[str, str], list[float | str]] = {}
    fields: dict[str, dict[str, Stated]] = {}
    for (group, name), value in list(findings.values.items()):
        fields.setdefault(group, {})[name.casefold()] = value
        if (cell := _CELL.fullmatch(name)) and not isinstance(value, tuple):
            cells.setdefault((group, cell[1]), []).append(value)
        for (ending, key), usual in _TESTLAB.items():
            if name == key and group.endswith(ending):
                findings.values[group.removesuffix(ending), usual] = value
    findings.values.update({key: tuple(values) for key, values in cells.items()})
    findings.tracks = [_named(track, fields.get(track.group, {})) for track in findings.tracks]


def _named(track: Track, fields: dict[str, Stated]) -> Track:
    samples = _SAMPLES.fullmatch(track.name.removeprefix(track.group))
    if not (track.group and samples):
        return track
    texts = {key: value.strip() for key, value in fields.items() if isinstance(value, str)}
    track = replace(track, raster=texts.get("raster"))
    if track.raster and (axis := _AXIS.fullmatch(track.group)):
        unit = texts.get("unit") or None
        return replace(track, name=f"{axis[1]}time", group=axis[1], unit=unit)
    simulink = re.search(r"signals(\(\d+\))?\.$", track.group)  # elsewhere a label is a class
    name = next(filter(None, map(texts.get, (*_NAMES, "label") if simulink else _NAMES)), None)
    if not name:
        return track
    stated = {key: value for key, value in texts.items() if key in ("unit", "units")}
    return replace(track, name=name + (samples[2] or ""), alias=track.name, stated=stated)
