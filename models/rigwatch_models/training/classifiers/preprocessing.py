"""What a classifier sees of the features: some columns, their logarithms, a scaling.

All of it is learnt from the training rows and exported with the model.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from rigwatch_models.arrays import Doubles, Indices
from rigwatch_models.training.classifiers.model import Learner, Model, Rows
from rigwatch_models.training.graph import Graph
from rigwatch_models.training.options import Transform

Scaling = Literal["standard", "range", "quartiles"]

# `db7_00` or `gearbox_z:db7_00`: one band of one channel's wavelet packet tree.
_BAND = re.compile(r"(?P<tree>(?:.*\W)?(?P<wavelet>haar|dmey|(?:db|sym|coif|bior|rbio)[\d.]+))_\d+")


def band_columns(names: Sequence[str], by: Literal["tree", "wavelet"]) -> dict[str, list[int]]:
    """The columns that hold wavelet energies."""
    found: dict[str, list[int]] = {}
    for column, name in enumerate(names):
        if match := _BAND.fullmatch(name):
            found.setdefault(match[by], []).append(column)
    return found


def useful_transforms(rows: Rows) -> list[Transform]:
    """Those that differ on these features, the usual choice first."""
    if band_columns(rows.names, "tree"):
        return ["log", "shape"]
    return ["none", "log"] if _magnitudes(rows).any() else ["none"]


def on_columns(columns: Indices, learner: Learner) -> Learner:
    def learn(rows: Rows) -> Model:
        names = tuple(rows.names[column] for column in columns)
        model = learner(
            replace(rows, x=rows.x[:, columns], unlabelled=rows.unlabelled[:, columns], names=names)
        )
        importances = None
        if model.importances is not None:
            importances = np.zeros(len(rows.names))
            importances[columns] = model.importances
        return Model(
            lambda x: model.logits(x[:, columns]),
            lambda graph, x: model.emit(graph, graph.op("Gather", x, columns, axis=1)),
            importances,
        )

    return learn


def transformed(transform: Transform, learner: Learner) -> Learner:
    """`log` takes logarithms of magnitudes. `shape` then removes each wavelet tree's level."""

    def learn(rows: Rows) -> Model:
        logged = _magnitudes(rows)
        floor = np.where(logged, 1e-9 * np.median(rows.x, axis=0), 1.0)
        trees = list(band_columns(rows.names, "tree").values()) if transform == "shape" else []
        member = np.zeros((len(trees), len(logged)))
        for tree, columns in enumerate(trees):
            member[tree, columns] = 1
        mean = member.T / member.sum(axis=1)

        def apply(x: Doubles) -> Doubles:
            x = np.where(logged, np.log(np.maximum(x, floor)), x)
            return np.asarray(x - x @ mean @ member)

        def emit(graph: Graph, x: str) -> str:
            x = graph.op("Where", logged, graph.op("Log", graph.op("Max", x, floor)), x)
            if trees:
                x = graph.op("Sub", x, graph.op("MatMul", graph.op("MatMul", x, mean), member))
            return x

        model = learner(replace(rows, x=apply(rows.x), unlabelled=apply(rows.unlabelled)))
        return Model(
            lambda x: model.logits(apply(x)),
            lambda graph, x: model.emit(graph, emit(graph, x)),
            model.importances,
        )

    return learner if transform == "none" else learn


def scaled(learner: Learner, scaling: Scaling = "standard") -> Learner:
    def learn(rows: Rows) -> Model:
        centre, gain = _centre_and_gain(rows.x, scaling)
        model = learner(
            replace(rows, x=(rows.x - centre) * gain, unlabelled=(rows.unlabelled - centre) * gain)
        )
        return Model(
            lambda x: model.logits((x - centre) * gain),
            lambda graph, x: model.emit(graph, graph.op("Mul", graph.op("Sub", x, centre), gain)),
            model.importances,
        )

    return learn


def _centre_and_gain(x: Doubles, scaling: Scaling) -> tuple[Doubles, Doubles]:
    centre, spread = x.mean(axis=0), x.std(axis=0)
    varies = spread > 1e-12 * np.abs(centre)
    if scaling == "range":
        spread = np.ptp(x, axis=0) / 2
        centre = x.min(axis=0) + spread
    elif scaling == "quartiles":
        low, centre, high = np.percentile(x, [25, 50, 75], axis=0)
        spread = np.where(high > low, high - low, spread)
    # A column that was constant in training is ignored, whatever it holds later.
    return centre, np.divide(1, spread, out=np.zeros_like(spread), where=varies)


def _magnitudes(rows: Rows) -> NDArray[np.bool_]:
    """Columns that have a logarithm: positive ones, and energies with a few empty bands."""
    lowest = rows.x.min(axis=0)
    usable = lowest > 0
    for columns in band_columns(rows.names, "tree").values():
        usable[columns] = (lowest[columns] >= 0) & (np.median(rows.x[:, columns], axis=0) > 0)
    return np.asarray(usable)
