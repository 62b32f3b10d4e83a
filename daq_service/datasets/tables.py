"""A feature table as a data set: one row for each example."""

import hashlib
from dataclasses import replace

import numpy as np

from daq_service.datasets.columns import (
    KNOWN,
    chosen_rows,
    described_by,
    label_column,
    severity_heading,
)
from daq_service.datasets.request import DatasetRequest, parse_condition
from daq_service.errors import InputError
from daq_service.formats.delimited import Table
from rigwatch_models.arrays import Floats, Texts
from rigwatch_models.bundles.bundle import Bundle
from rigwatch_models.bundles.spec import FrontEndSpec, SignalSpec
from rigwatch_models.training.examples import Examples, FeatureStore, known_column

# Rows that agree in all of these that the table has come from one recording.
GROUPING = ("file", "group", "recording", "run", "step")
# These say where a row came from. As features they would reveal the label.
DESCRIBING = (
    *KNOWN,
    *GROUPING,
    *("repeat", "repetition", "speed", "load", "specimen", "split", "fold"),
    *("id", "index", "row", "sample", "window", "time", "timestamp", "date"),
)
COUNTER_ROWS = 10  # a run of consecutive integers this long is a counter


def table_examples(tables: list[Table], request: DatasetRequest, like: Bundle | None) -> Examples:
    names = like.spec.front_end.columns if like else _feature_names(tables[0], request)
    parts = [_read(table, names, request) for table in tables]
    features = np.concatenate([part[0] for part in parts])
    labels = np.concatenate([part[1] for part in parts])
    shared = [name for name in parts[0][2] if all(name in part[2] for part in parts)]
    columns = {name: np.concatenate([part[2][name] for part in parts]) for name in shared}
    hashes = np.array([hashlib.sha256(row.tobytes()).hexdigest()[:12] for row in features])
    grouping = [values.tolist() for name, values in columns.items() if name.casefold() in GROUPING]
    # Without such columns a row is its own group, which its copies share.
    groups = np.array([" ".join(cells) for cells in zip(*grouping, strict=True)] or hashes)
    examples = described_by(
        columns,
        labels,
        SignalSpec(front_end=FrontEndSpec(kind="table", columns=names)),
        FeatureStore((features,), np.zeros(1, np.intp), len(names)),
        groups,
        hashes,
    )
    remark = f"{len(names)} columns are features; these are not: {', '.join(shared[:20])}"
    return replace(examples, remarks=() if like else (remark,))


def _feature_names(table: Table, request: DatasetRequest) -> tuple[str, ...]:
    asked = [*request.not_features, *(parse_condition(each)[0] for each in request.where)]
    others = {table.find(name) or known_column(name, list(table.names)) for name in asked}
    others |= {label_column(table, request), *filter(None, map(table.find, DESCRIBING))}
    if heading := severity_heading(table):
        others.add(heading.string)
    names = tuple(name for name in table.names if name not in others and _measured(table, name))
    if not names:
        raise InputError(
            f"{table.path}: no column of numbers to learn from; "
            "a manifest needs a `file` column, a feature table numbers beside its label"
        )
    return names


def _measured(table: Table, name: str) -> bool:
    """Numbers, and not a row counter."""
    if not table.is_numeric(name):
        return False
    return len(table) < COUNTER_ROWS or not (np.diff(table.numbers(name, blank_ok=True)) == 1).all()


def _read(
    table: Table, names: tuple[str, ...], request: DatasetRequest
) -> tuple[Floats, Texts, dict[str, Texts]]:
    """The features, labels and other columns of the rows that `where` selects."""
    held = set(table.names)
    found = [name if name in held else table.find(name) or "" for name in names]
    if "" in found:
        raise InputError(
            f"{table.path}: the feature {names[found.index('')]!r} is missing; add that column"
        )
    used = set(found)
    rows, labels, columns = chosen_rows(table, [n for n in table.names if n not in used], request)
    with np.errstate(over="ignore"):
        features = np.array([table.numbers(name, blank_ok=True) for name in found], np.float32)
    features = np.ascontiguousarray(features.T[rows])
    if len(faults := np.argwhere(~np.isfinite(features))):
        row, column = faults[0]
        raise InputError(
            f"{table.path}:{table.lines[rows[row]]}: {found[column]} is empty or too large; "
            "fill it in, remove the row, or leave the column out with --ignore"
        )
    return features, labels, columns
