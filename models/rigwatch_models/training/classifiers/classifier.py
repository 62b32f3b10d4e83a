"""Runs the search of one classifier method, and holds the model that it chose."""

import warnings
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning

from rigwatch_models.arrays import Doubles, Indices
from rigwatch_models.errors import ModelError
from rigwatch_models.training.classifiers.model import Choice, Rows, evenly
from rigwatch_models.training.classifiers.ranking import LearningProblem, Scorer
from rigwatch_models.training.graph import Graph, checked_export
from rigwatch_models.training.options import Criterion, Options
from rigwatch_models.training.splits import Column, codes

Search = Callable[[LearningProblem], Choice]

# Rows scored at a time: kernel methods hold a matrix of these by their stored rows.
_BATCH = 1024
# With more features than this, neighbouring features share one measure of importance.
_PROBES = 320


class Classifier:
    def __init__(self, search: Search, criterion: Criterion, options: Options) -> None:
        """`criterion` applies unless the options name another."""
        self._search, self._options = search, options
        self._criterion = options.criterion or criterion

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
            self._options.seed % 2**32,
        )
        classes = list(classes or map(str, range(rows.classes)))
        _check(rows)
        scorer = Scorer(self._criterion, self._positive(rows, classes), self._options.threshold)
        # Checking its arguments costs scikit-learn more than growing a small tree.
        with warnings.catch_warnings(), config_context(skip_parameter_validation=True):
            # Iterations are capped on purpose, and validation measures the result.
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.filterwarnings("ignore", "The number of unique classes")
            choice = self._search(LearningProblem(rows, self._options, scorer))
        self._model = choice.model.shifted(scorer.shift(rows.classes))
        self._sample, self._classes = x[evenly(len(x), 256)], rows.classes
        self.notes = list(choice.notes)
        self.chosen = choice.description
        if scorer.positive is not None:
            self.chosen += f"; the positive class is {classes[scorer.positive]}"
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

        A forest's are its impurity decreases. For other models it is how far their logits move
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

    def to_onnx(self) -> bytes:
        graph, shape = Graph(), self._sample.shape[1:]
        probabilities = graph.op("Softmax", self._model.emit(graph, graph.features), axis=1)
        network = graph.finish(probabilities, shape, self._classes)
        return checked_export(network, self.probabilities, self._sample, shape)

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


def _widened(features: NDArray[Any]) -> Doubles:
    """The values as the exported model will get them: rounded to float32."""
    with np.errstate(over="ignore"):
        return np.asarray(features, dtype=np.float32).astype(np.float64)


def _check(rows: Rows) -> None:
    if not (finite := np.isfinite(np.vstack([rows.x, rows.unlabelled])).all(axis=0)).all():
        raise ModelError(
            f"the feature {rows.names[finite.argmin()]} is missing or infinite in some rows; "
            "fix or remove them"
        )
    if rows.classes == len(rows):
        raise ModelError(
            f"there are {rows.classes} classes in {len(rows)} rows; a classifier needs repeated "
            "examples, so check which column holds the label"
        )
    if not np.ptp(rows.x, axis=0).any():
        raise ModelError("all rows have the same features; check the channel or the columns")
