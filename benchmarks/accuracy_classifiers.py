"""The accuracy table's rows for the classifiers of feature matrices."""

import csv
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.accuracy_rows import Row, at_least, by_fold, evaluate
from daq_service.datasets.loading import load_examples
from daq_service.datasets.request import DatasetRequest
from rigwatch_models.training.methods import fit
from rigwatch_models.training.options import Options

GIDTEC = "`gidtec_bearing_features`"
TEP_FAULTS = ("01", "02", "04", "05")
# Method: target, and the mean of the published recalls.
TEP = {
    "mlp": (99, "99.95 %"),
    "fda": (99, "99.85 %"),
    "forest": (99, ""),
    "svm": (99, ""),
    "pnn": (80, "61 %"),
}
# The faults of each experiment with few labels. The healthy file joins them.
FEW_LABELS = {
    "fault type (0.021 in, 2 hp)": ("2", ("IR021", "B021", "OR021@6")),
    "ball fault size (1 hp)": ("1", ("B007", "B014", "B021")),
}


def _gidtec(datasets, method, *split):
    table = datasets / "gidtec_bearing_features" / "features.csv"
    return evaluate(table, "--label", "state", "--method", method, *split)


def gidtec_splits(datasets):
    rows = []
    for method, target, published in (("wpd-forest", 95, "91.6 %"), ("auto", 99, "")):
        figures = _gidtec(datasets, method, "--test-share", 0.3, "--folds", 10)
        mean = np.mean([fold["accuracy"] for fold in figures["folds"]])
        data = f"{GIDTEC}, 70/30, mean of 10 splits"
        rows.append(at_least(data, f"`{method}`", mean, target, published))
    return rows


def _held_out(data, figures, target=None):
    method = f"`{figures['subject']}`"
    return at_least(data, method, figures["accuracy"], target, remark=by_fold(figures))


def gidtec_speeds(datasets):
    figures = _gidtec(datasets, "auto", "--hold-out", "speed")
    return [_held_out(f"{GIDTEC}, each speed held out", figures, 95)]


def gidtec_loads(datasets):
    return [
        _held_out(f"{GIDTEC}, each load held out", _gidtec(datasets, method, "--hold-out", "load"))
        for method in ("wpd-forest", "auto")
    ]


def cwru_forest(datasets):
    figures = evaluate(
        *(datasets / "cwru" / "manifest.csv", "--method", "wpd-forest", "--no-levels"),
        *("--where", "label!=normal", "--hold-out", "load_hp=2"),
    )
    return [
        at_least("`cwru`, nine faults, load 2 held out", "`wpd-forest`", figures["accuracy"], 99)
    ]


def hit_auto(datasets):
    manifest = datasets / "hit_sm_mfs" / "manifest.csv"
    data = "`hit_sm_mfs`, 7 classes, each speed held out"
    command = (manifest, "--method", "auto", "--hold-out", "rpm", "--no-levels")
    return [
        _held_out(data, evaluate(*command), 95),
        *(
            replace(_held_out(data, evaluate(*command, *more.split())), method=f"`auto {more}`")
            for more in ("--set members=1", "--window 32768")
        ),
    ]


def _write_table(folder, header, rows):
    path = Path(folder) / "table.csv"
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def tep(datasets):
    """As published: trained on the long files' faulty rows, tested on the short files."""
    records = [
        [f"fault {fault}", side, *values]
        for side, suffix, first in (("train", "_te", 160), ("test", "", 10))
        for fault in TEP_FAULTS
        for values in np.loadtxt(datasets / "tep" / f"d{fault}{suffix}.dat")[first:].tolist()
    ]
    rows = []
    with TemporaryDirectory() as folder:
        table = _write_table(folder, ["label", "side", *(f"x{at}" for at in range(52))], records)
        for method, (target, published) in TEP.items():
            accuracy = evaluate(table, "--method", method, "--hold-out", "side=test")["accuracy"]
            rows.append(at_least("`tep`, 4 faults", f"`{method}`", accuracy, target, published))
    return rows


def few_labels(datasets):
    """100 windows of 1024 samples a class, 10 of them labelled; the mean of 10 draws."""
    rows = []
    for experiment, (load, faults) in FEW_LABELS.items():
        data = f"`cwru` {experiment}, 10 labels a class, **within one recording**"
        for front_end, target in (("wavelet-energies", 98), ("samples", None)):
            where = (f"label=normal,{','.join(faults)}", f"load_hp=0,{load}")
            request = DatasetRequest(front_end, where=where, window=1024, hop=512)
            examples = load_examples([datasets / "cwru" / "manifest.csv"], request)
            at_load = examples.column("load_hp") == load
            # Only the healthy file is so short that its windows must overlap.
            chosen = [np.flatnonzero(examples.labels == "normal")[:100]] + [
                np.flatnonzero(at_load & (examples.labels == fault))[:200:2] for fault in faults
            ]
            examples = examples.take(np.concatenate(chosen))
            accuracy = np.mean([_with_ten_labels(examples, seed) for seed in range(10)])
            method = "`ile-cskm`" + ("" if target else " on raw windows")
            published = "" if target else "about 98 %"
            rows.append(at_least(data, method, accuracy, target, published))
    return rows


def _with_ten_labels(examples, seed):
    hidden = np.random.default_rng(seed).permuted(np.tile(np.arange(100) >= 10, (4, 1)), axis=1)
    hidden = hidden.ravel()
    few = replace(examples, labels=np.where(hidden, "", examples.labels))
    answers = fit("ile-cskm", few, Options(seed=seed)).predict(examples.take(hidden))
    return (answers.labels == examples.labels[hidden]).mean()


def _unbalanced(datasets, *runs):
    """The published tables, of ten vibration channels, are private. This one stands in for them."""

    def read(name):
        return np.loadtxt(datasets / "tep" / f"{name}.dat")

    parts = [("normal", "train", read("d00_te")), ("normal", "test", read("d00").T)]
    for fault in TEP_FAULTS:
        parts.append(("faulty", "train", read(f"d{fault}_te")[160::20]))
        parts.append(("faulty", "test", read(f"d{fault}")[10::20]))
    records = [[label, side, *row] for label, side, rows in parts for row in rows[:, :10].tolist()]
    with TemporaryDirectory() as folder:
        table = _write_table(folder, ["label", "side", *(f"x{at}" for at in range(10))], records)
        return [evaluate(table, "--hold-out", "side=test", "--method", *run) for run in runs]


def _f_row(method, figures, published=""):
    data = "`tep`, first ten variables, 960 normal rows against 160 faulty; tested on other files"
    (faulty,) = (each for each in figures["classes"] if each["label"] == "faulty")
    return Row(data, method, f"F {faulty['f']:.3f}, AUC {faulty['auc']:.3f}", published=published)


def aggregate(datasets):
    together, alone = _unbalanced(datasets, ["aggregate"], ["aggregate", "--set", "members=1"])
    return [
        _f_row("`aggregate`", together, "F 0.904, on other data"),
        _f_row("its best member", alone),
    ]


def mlp_search(datasets):
    one_layer = ["mlp-search", "--set", "layers=1", "--set", "units=10", "--set", "trainer=lm"]
    searched, fixed, plain = _unbalanced(datasets, ["mlp-search"], one_layer, ["mlp"])
    return [
        _f_row("`mlp-search`", searched, "F 0.827, on other data"),
        _f_row("one layer of ten units, Levenberg-Marquardt", fixed, "F 0.775, on other data"),
        _f_row("one layer of ten units, `mlp`", plain),
    ]


MEASUREMENTS = {
    "gidtec-splits": gidtec_splits,
    "gidtec-speeds": gidtec_speeds,
    "gidtec-loads": gidtec_loads,
    "cwru-forest": cwru_forest,
    "hit-auto": hit_auto,
    "tep": tep,
    "few-labels": few_labels,
    "aggregate": aggregate,
    "mlp-search": mlp_search,
}
