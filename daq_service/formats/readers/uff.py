"""Universal files: the time responses among their data sets 58 and 58b."""

import re
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pyuff

from daq_service.formats.delimited.rows import decoded
from daq_service.formats.delimited.units import seconds_in
from daq_service.formats.readers.statements import rate_from_interval
from daq_service.formats.readers.tracks import FileContents, FormatError

_GENERAL_OR_TIME_RESPONSE = (0, 1)
_FREQUENCY = 18  # of the abscissa's kinds
_PRINTED_PRECISION = 5e-6  # the increment has six digits
_HEADER = re.compile(rb" {4}-1 *\r?\n {4}58(?:[^\n]*\n){12}")


def read_uff(path: Path, findings: FileContents) -> None:
    with tempfile.TemporaryDirectory() as folder:
        # pyuff takes the names and units as UTF-8, whatever they were written in.
        copy = Path(folder) / "copy.uff"
        copy.write_bytes(_HEADER.sub(lambda text: decoded(text[0]).encode(), path.read_bytes()))
        _add_sets(pyuff.UFF(str(copy)), findings)


def _add_sets(file: Any, findings: FileContents) -> None:
    for index in np.flatnonzero(np.asarray(file.get_set_types()) == 58):
        stated = file.read_sets(int(index))
        name = _text(stated["id1"]) or _text(stated["rsp_ent_name"]) or f"set{index + 1}"
        timed = stated["abscissa_spec_data_type"] != _FREQUENCY
        if not timed or stated["func_type"] not in _GENERAL_OR_TIME_RESPONSE:
            findings.notes.append(f"{name} is left out: it is not a time response")
            continue
        if len(stated["data"]) != stated["num_pts"]:
            raise FormatError(
                f"{name} holds {len(stated['data'])} of its {stated['num_pts']} samples; "
                "copy the file again"
            )
        time_unit = _text(stated["abscissa_axis_units_lab"]) or "s"
        seconds, rate, doubt = seconds_in(time_unit), None, None
        if not seconds:
            doubt = f"its abscissa is in {time_unit}, which is not a known unit of time"
        elif stated["abscissa_spacing"] == 1:
            rate = rate_from_interval(stated["abscissa_inc"] * seconds, _PRINTED_PRECISION)
        else:
            findings.add_array("", "time", stated["x"], unit=time_unit, raster=str(index))
        unit = _text(stated["ordinate_axis_units_lab"])
        findings.add_array(
            "", name, stated["data"], unit=unit, rate_hz=rate, rate_doubt=doubt, raster=str(index)
        )


def _text(field: str) -> str | None:
    return None if field.strip().upper() in ("", "NONE") else field.strip()
