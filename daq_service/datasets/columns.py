"""The columns that describe examples, in manifests, tables and runs alike."""

import re

import numpy as np
from numpy.typing import NDArray

from daq_service.datasets.request import DatasetRequest, numbers, selected
from daq_service.errors import InputError
from daq_service.formats.delimited import Table
from daq_service.formats.delimited.cells import is_number
from rigwatch_models.arrays import Texts
from rigwatch_models.bundles.spec import SignalSpec
from rigwatch_models.errors import ModelError
from rigwatch_models.training.examples import Examples, FeatureStore, known_column
from rigwatch_models.training.splits import codes

MAX_LABEL = 200
_CONDITIONS = ("rpm", "measured_rpm", "speed_rpm", "load_percent")
NUMBERS = ("severity", *_CONDITIONS, "sample_rate_hz", "scale", "start_s", "end_s")
KNOWN = (*NUMBERS, "file", "label", "channel", "unit", "family", "fault_type", "severity_unit")
_SEVERITY = re.compile(r"severity[\s_]*[(\[](.{1,20})[)\]]", re.IGNORECASE)


def severity_heading(table: Table) -> re.Match[str] | None:
    """Such as `Severity (in)`, unless a column is called just that."""
    plain = any(name.casefold() == "severity" for name in table.names)
    return None if plain else next(filter(None, map(_SEVERITY.fullmatch, table.names)), None)


def text_columns(table: Table, names: list[str]) -> dict[str, Texts]:
    """Known columns get their usual spelling, and numbers a decimal point."""
    usual = {found: name for name in KNOWN if (found := table.find(name))}
    columns = {}
    # A severity may have any unit, such as inches or teeth, so its heading may too.
    if heading := severity_heading(table):
        usual[heading.string] = "severity"
        if heading.string in names and not table.find("severity_unit"):
            columns["severity_unit"] = np.full(len(table), heading[1].strip())
    for name in names:
        cells = table.text(name)
        if usual.get(name) in NUMBERS:
            values = table.quantity(usual[name], name, blank_ok=True)
            cells = ["" if np.isnan(value) else f"{value:.15g}" for value in values]
        elif table.decimal == ",":
            cells = [cell.replace(",", ".") if is_number(cell) else cell for cell in cells]
        columns[usual.get(name, name)] = np.array(cells, dtype=str)
    return columns


def label_column(table: Table, request: DatasetRequest) -> str:
    """As the table spells it. A number stands for a column's place."""
    wanted = request.label or "label"
    if found := table.find(wanted):
        return found
    if wanted.isdecimal() and 1 <= int(wanted) <= len(table.names):
        return table.names[int(wanted) - 1]
    try:
        return known_column(wanted, list(table.names))
    except ModelError as error:
        raise InputError(
            f"{table.path}: {error}; name the column to predict with --label"
        ) from None


def chosen_rows(
    table: Table, names: list[str], request: DatasetRequest
) -> tuple[NDArray[np.intp], Texts, dict[str, Texts]]:
    """The rows that `where` selects, with their labels and their cells in the named columns."""
    columns = text_columns(table, names)
    (labels,) = text_columns(table, [label_column(table, request)]).values()
    rows = selected(columns, request.where, str(table.path)).nonzero()[0]
    if len(blank := rows[labels[rows] == ""]) and not request.unlabelled:
        raise InputError(
            f"{table.path}:{table.lines[blank[0]]}: the label is empty; "
            "correct it, or leave the row out with --where"
        )
    return rows, labels[rows], {name: values[rows] for name, values in columns.items()}


def described_by(
    columns: dict[str, Texts],
    labels: Texts,
    signal: SignalSpec,
    feature_store: FeatureStore,
    groups: Texts,
    fingerprints: Texts,
) -> Examples:
    """One example for each row of the feature store."""

    def first_of(*names: str) -> Texts:
        return next((columns[name] for name in names if name in columns), np.full(len(labels), ""))

    spelt: dict[str, str] = {}
    for label in np.unique(labels).tolist():
        if len(label) > MAX_LABEL:
            raise InputError(
                f"{groups[labels == label][0]}: its label is over {MAX_LABEL} characters; "
                "shorten it"
            )
        if (other := spelt.setdefault(label.casefold(), label)) != label:
            raise InputError(
                f"{groups[labels == other][0]}: the label {other!r} is also spelt {label!r}; "
                "use one spelling, or tell the classes apart by more than case"
            )
    severities = numbers(first_of("severity"))
    if not np.array_equal(labels, first_of("label")):
        # Severities belong to the `label` column. With another label, each class must have one.
        pairs = np.unique([codes(labels), codes(severities)], axis=1)
        if pairs.shape[1] > len(np.unique(labels)):
            severities = np.full(len(labels), np.nan)
    return Examples(
        signal,
        feature_store,
        np.arange(len(labels)),
        labels,
        severities,
        numbers(first_of("rpm", "speed_rpm")),
        numbers(first_of("load_percent")),
        first_of("family", "fault_type"),
        groups,
        fingerprints,
        columns,
    )
