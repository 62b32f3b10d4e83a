"""Parquet files, read one group of rows at a time."""

import json
from bisect import bisect_right
from functools import lru_cache
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
from pyarrow import parquet, types

from daq_service.formats.delimited.cells import split_unit
from daq_service.formats.delimited.rows import decoded
from daq_service.formats.readers.tracks import (
    FileContents,
    ReadRange,
    Stated,
    Track,
    Values,
    as_stated,
    time_track,
)


def read_parquet(path: Path, findings: FileContents) -> None:
    file = parquet.ParquetFile(findings.files.enter_context(path.open("rb")))
    stated = _metadata(file.metadata.metadata)
    attributes = json.loads(str(stated.get("PANDAS_ATTRS", "{}")))
    stated |= {key: value for key, each in attributes.items() if (value := as_stated(each))}
    findings.values.update({("", key): value for key, value in stated.items()})
    length = file.metadata.num_rows
    for field in file.schema_arrow if length else ():
        kind, own = field.type, _metadata(field.metadata)
        heading = "index" if field.name.startswith("__index_level_") else field.name
        name, unit = (heading, None) if "unit" in own else split_unit(heading)
        if types.is_timestamp(kind) or types.is_duration(kind):
            findings.add(time_track("", length, _reader(file, field.name)))
        elif types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind):
            findings.add(Track(name, length, _reader(file, field.name), unit=unit, stated=own))
        else:
            findings.notes.append(f"{name} is left out: it holds {kind}, not numbers")


def _metadata(pairs: dict[bytes, bytes] | None) -> dict[str, Stated]:
    return {decoded(key): decoded(value) for key, value in (pairs or {}).items()}


def _reader(file: Any, name: str) -> ReadRange:
    sizes = (file.metadata.row_group(index).num_rows for index in range(file.num_row_groups))
    starts = [0, *accumulate(sizes)]

    @lru_cache(maxsize=1)
    def group(index: int) -> Values:
        values: Values = file.read_row_group(index, [name]).column(0).to_numpy()  # null is NaN
        return values.astype(np.float64) if values.dtype.kind == "O" else values

    def read(first: int, end: int) -> Values:
        held = range(bisect_right(starts, first) - 1, bisect_right(starts, end - 1))
        return np.concatenate([group(i)[max(first - starts[i], 0) : end - starts[i]] for i in held])

    return read
