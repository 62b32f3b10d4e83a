"""Universal files: the time responses among their data sets 58 and 58b."""

from pathlib import Path

import numpy as np
import pyuff

from daq_service.formats.readers.timing import rate_from_interval
from daq_service.formats.readers.tracks import FileContents, FormatError

_GENERAL_OR_TIME_RESPONSE = (0, 1)
_FREQUENCY = 18  # of the abscissa's kinds
_PRINTED_PRECISION = 5e-6  # the increment has six digits


def read_uff(path: Path, findings: FileContents) -> None:
    file = pyuff.UFF(str(path))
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
        even = stated["abscissa_spacing"] == 1
        findings.add_array(
            "",
            name,
            stated["data"],
            unit=_text(stated["ordinate_axis_units_lab"]),
            rate_hz=rate_from_interval(stated["abscissa_inc"], _PRINTED_PRECISION)
            if even
            else None,
        )


def _text(field: str) -> str | None:
    return None if field.strip().upper() in ("", "NONE") else field.strip()
