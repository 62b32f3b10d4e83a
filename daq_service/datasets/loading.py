"""From what a user names as DATASET to examples."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from daq_service.datasets.manifests import listed_file, manifest_spans
from daq_service.datasets.request import DatasetRequest, selected
from daq_service.datasets.runs import run_spans, runs_in
from daq_service.datasets.signals import signal_examples
from daq_service.datasets.spans import LabelledSpan
from daq_service.datasets.tables import table_examples
from daq_service.errors import InputError
from daq_service.formats.delimited import Table, read_table
from rigwatch_models.bundles.bundle import Bundle
from rigwatch_models.training.examples import Examples, known_column
from rigwatch_models.training.options import OnProgress, silent

_RECORDINGS = (".mat", ".tdms", ".wav", ".flac", ".npy", ".h5", ".hdf5", ".uff", ".lvm", ".mcap")


def load_examples(
    paths: Sequence[Path],
    request: DatasetRequest,
    like: Bundle | None = None,
    progress: OnProgress = silent,
) -> Examples:
    """`like` gives the rate, windows and features of a trained model, in place of the request's."""
    if like is not None:
        request = replace(request, front_end=like.spec.front_end.kind)
    runs, tables = _sort(paths, request)
    manifests = [table for table in tables if _is_manifest(table, request)]
    if len(manifests) < len(tables):
        if runs or manifests:
            raise InputError("a feature table cannot be mixed with recordings; give one kind")
        if like is not None and request.front_end != "table":
            raise InputError(
                f"{tables[0].path}: this has no `file` column that names recordings, and "
                f"{like.folder} reads signals; give runs or a manifest"
            )
        return table_examples(tables, request, like)
    if request.front_end == "table":
        raise InputError(f"{paths[0]}: these are recordings, not features; give a feature table")

    inputs = len(like.spec.inputs) if like else None
    spans = [span for table in manifests for span in manifest_spans(table, request, inputs)]
    remarks: list[str] = []
    if runs:
        steps, remarks = run_spans(runs, request, inputs)
        spans += _chosen_steps(steps, request, str(paths[0]))
    examples = signal_examples(spans, request, like, progress)
    return replace(examples, remarks=(*remarks, *examples.remarks))


def _sort(paths: Sequence[Path], request: DatasetRequest) -> tuple[list[Path], list[Table]]:
    runs, tables = [], []
    for path in {path.resolve(): path for path in paths}.values():
        if not path.exists():
            raise InputError(f"{path}: no such file or folder; give runs, a manifest or a table")
        if path.is_dir() and (found := runs_in(path)):
            runs += found
            continue
        if path.suffix.casefold() in _RECORDINGS:
            raise InputError(
                f"{path}: a recording has no label; list it in a manifest with the columns file "
                "and label, by hand or with `rigwatch manifest`"
            )
        listing = path / "manifest.csv" if path.is_dir() else path
        if not listing.exists():
            raise InputError(
                f"{path}: it holds no runs and no manifest.csv; "
                "list its files with `rigwatch manifest`"
            )
        headings = [name for name in ("file", request.label or "label") if not name.isdecimal()]
        tables.append(read_table(listing, expect=headings))
    return list({run.resolve(): run for run in runs}.values()), tables


def _is_manifest(table: Table, request: DatasetRequest) -> bool:
    """A feature table may have a `file` column too, to say which rows belong together."""
    if (name := table.find("file")) is None or request.front_end == "table":
        return False
    return request.label is None or any(listed_file(table, c).exists() for c in table.text(name))


def _chosen_steps(
    steps: list[LabelledSpan], request: DatasetRequest, name: str
) -> list[LabelledSpan]:
    columns = {key: np.array([step.columns[key] for step in steps]) for key in steps[0].columns}
    label = known_column(request.label or "label", list(columns))
    chosen = selected(columns, request.where, name)
    steps = [replace(steps[i], label=steps[i].columns[label]) for i in chosen.nonzero()[0]]
    if blank := [step for step in steps if not step.label]:
        raise InputError(
            f"{blank[0].name}: it has no {label}; add it with `rigwatch runs annotate`"
        )
    return steps
