"""The classifiers by name, behind one interface."""

import warnings
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning

from rigwatch_models.arrays import Doubles, Indices
from rigwatch_models.errors import ModelError
from rigwatch_models.training.classifiers import tuning
from rigwatch_models.training.classifiers.aggregate import search_aggregates
from rigwatch_models.training.classifiers.forest_search import plain_forest, wavelet_forest
from rigwatch_models.training.classifiers.model import Choice, Rows, evenly
from rigwatch_models.training.classifiers.network_search import search_networks
from rigwatch_models.training.classifiers.options import ClassifierOptions, Criterion
from rigwatch_models.training.classifiers.ranking import LearningProblem, Scorer
from rigwatch_models.training.graph import Graph
from rigwatch_models.training.splits import Column, codes

__all__ = ["CLASSIFIERS", "Classifier", "ClassifierOptions", "make_classifier"]

_SIDES = {"transform", "positive", "threshold"}
_RANKED = _SIDES | {"criterion", "folds"}

# The method, and the options that it reads.
CLASSIFIERS: dict[str, tuple[Callable[[LearningProblem], Choice], set[str]]] = {
    "wpd-forest": (wavelet_forest, _SIDES | {"trees"}),
    "mlp": (tuning.mlp, _RANKED | {"layers", "units"}),
    "pnn": (tuning.pnn, _RANKED),
    "fda": (tuning.fda, _RANKED),
    "forest": (plain_forest, _SIDES | {"trees"}),
    "svm": (tuning.svm, _RANKED),
    "aggregate": (search_aggregates, _RANKED | {"rule", "members", "test_share"}),
    "mlp-search": (search_networks, _RANKED | {"layers", "units", "trainer"}),
    "ile-cskm": (tuning.ile_cskm, _RANKED | {"neighbours", "pull", "labels_per_class"}),
    "auto": (tuning.auto, _RANKED | {"trees", "members"}),
}

# A recording's windows are right or wrong together, so an error count over a few recordings is a
# coin toss between unlike learners. Log-loss also sees how narrowly each was right.
_CRITERIA: dict[str, Criterion] = {"aggregate": "f", "auto": "log-loss"}

EXPORT_TOLERANCE = 1e-3
MOST_CLASSES = 200
# Rows scored at a time: kernel methods hold a matrix of these by their stored rows.
_BATCH = 1024
# Of more features than this, neighbours share one measure of importance.
_PROBES = 320


class Classifier:
    def __init__(self, name: str, options: ClassifierOptions, seed: int) -> None:
        self._name, self._options, self._seed = name, options, seed

    def fit(
        self,
        features: NDArray[Any],
        labels: Indices,
        groups: Column,
        names: Sequence[str] | None = None,
        conditions: Column | None = None,
        unlabelled: NDArray[Any] | None = None,
        classes: Sequence[str] | None = None,
    ) -> "Classifier":
        """Search, fit and calibrate, on these rows alone.

        `features` is (rows, features) with the given `names`; `labels` count from 0 and stand for
        `classes`. Validation leaves out `conditions` where it can, and whole `groups` otherwise.
        """
        x = _widened(features)
        rows = Rows(
            x,
            np.asarray(labels, dtype=np.intp),
            codes(groups),
            None if conditions is None else codes(conditions),
            tuple(names or map(str, range(x.shape[1]))),
            x[:0] if unlabelled is None else _widened(unlabelled),
            self._seed % 2**32,
        )
        classes = list(classes or map(str, range(rows.classes)))
        _check(rows, classes)
        criterion = self._options.criterion or _CRITERIA.get(self._name, "error")
        judge = Scorer(criterion, self._positive(rows, classes), self._options.threshold)
        # Checking its arguments costs scikit-learn more than growing a small tree.
        with warnings.catch_warnings(), config_context(skip_parameter_validation=True):
            # Iterations are capped on purpose, and validation judges the result.
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.filterwarnings("ignore", "The number of unique classes")
            choice = CLASSIFIERS[self._name][0](LearningProblem(rows, self._options, judge))
        self._model = choice.model.shifted(judge.shift(rows.classes))
        self._sample, self._classes = x[evenly(len(x), 256)], rows.classes
        self.notes = list(choice.notes)
        self.chosen = choice.description
        if judge.positive is not None:
            self.chosen += f"; the positive class is {classes[judge.positive]}"
        return self

    def probabilities(self, features: NDArray[Any]) -> Doubles:
        """(rows, classes)"""
        found = np.empty((len(features), self._classes))
        for at in range(0, len(features), _BATCH):
            logits = self._model.logits(_widened(features[at : at + _BATCH]))
            found[at : at + _BATCH] = softmax(logits, axis=1)
        return found

    @cached_property
    def importances(self) -> Doubles:
        """(features,), summing to 1.

        A forest's are its impurity decreases. Other models are asked how far their logits move
        when one feature is taken from another row.
        """
        found = self._model.importances
        if found is None:
            x = self._sample[evenly(len(self._sample), 32)]
            other, before = np.random.default_rng(0).permutation(x), self._model.logits(x)
            block = np.arange(x.shape[1]) * min(x.shape[1], _PROBES) // x.shape[1]
            swaps = block == np.unique(block)[:, None, None]
            moves = [
                self._model.logits(np.where(some, other, x).reshape(-1, x.shape[1]))
                for some in np.array_split(swaps, -(-len(swaps) * len(x) // _BATCH))
            ]
            moved = np.vstack(moves).reshape(-1, *before.shape) - before
            found = moved.std(axis=2).mean(axis=1)[block]
        return found / (found.sum() or 1.0)

    def to_onnx(self) -> onnx.ModelProto:
        """`features` (n, features) to `probabilities` (n, classes), both float32."""
        graph = Graph()
        probabilities = graph.op("Softmax", self._model.emit(graph, graph.features), axis=1)
        exported = graph.finish(probabilities, self._sample.shape[1], self._classes)
        # Rows between two training rows reach the class boundaries, where a fault would show.
        x = np.vstack([self._sample, (self._sample + self._sample[::-1]) / 2]).astype(np.float32)
        session = onnxruntime.InferenceSession(exported.SerializeToString())
        gap = np.abs(session.run(None, {"features": x})[0] - self.probabilities(x)).max()
        if not gap <= EXPORT_TOLERANCE:
            raise ModelError(
                f"the exported {self._name} differs from the trained one by {gap:.2g} in "
                "probability; train with another --seed or --method"
            )
        return exported

    def _positive(self, rows: Rows, classes: list[str]) -> int | None:
        wanted = self._options.positive
        if rows.classes != 2:
            if given := self._options.model_fields_set & {"positive", "threshold"}:
                raise ModelError(
                    f"--set {min(given)} needs two classes, and there are {rows.classes}; "
                    "leave it out"
                )
            return None
        if wanted is None:
            first, second = np.bincount(rows.labels)
            return int(second <= first)
        if wanted not in classes:
            raise ModelError(f"--set positive={wanted}: no such class; use {' or '.join(classes)}")
        return classes.index(wanted)


def make_classifier(
    name: str, options: ClassifierOptions | None = None, seed: int = 0
) -> Classifier:
    if name not in CLASSIFIERS:
        raise ModelError(f"there is no classifier {name}; use one of {', '.join(CLASSIFIERS)}")
    options, read = options or ClassifierOptions(), CLASSIFIERS[name][1]
    if unread := options.model_fields_set - read:
        raise ModelError(
            f"--set {min(unread)} means nothing to {name}, which takes {', '.join(sorted(read))}"
        )
    return Classifier(name, options, seed)


def _widened(features: NDArray[Any]) -> Doubles:
    """The values as the exported model will get them: rounded to float32."""
    with np.errstate(over="ignore"):
        return np.asarray(features, dtype=np.float32).astype(np.float64)


def _check(rows: Rows, classes: list[str]) -> None:
    if not (finite := np.isfinite(np.vstack([rows.x, rows.unlabelled])).all(axis=0)).all():
        raise ModelError(
            f"the feature {rows.names[finite.argmin()]} is missing or infinite in some rows; "
            "mend or remove them"
        )
    if rows.classes < 2:
        raise ModelError(
            f"a classifier needs two classes, and there is only {classes[0]}; add recordings of "
            "another state, or learn this one alone with --method esn-vae"
        )
    if rows.classes > MOST_CLASSES or rows.classes == len(rows):
        raise ModelError(
            f"there are {rows.classes} classes in {len(rows)} rows; a classifier takes up to "
            f"{MOST_CLASSES} and needs repeated examples, so check which column holds the label"
        )
    if not np.ptp(rows.x, axis=0).any():
        raise ModelError("all rows have the same features; check the channel or the columns")
