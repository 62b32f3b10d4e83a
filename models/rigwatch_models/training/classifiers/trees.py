"""Random forests that are validated on whole recordings, and the export of any set of trees."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from sklearn.tree import DecisionTreeClassifier

from rigwatch_models.arrays import Doubles, Indices
from rigwatch_models.training.classifiers.model import Learner, Model, Rows
from rigwatch_models.training.graph import TREE_DOMAIN, Graph
from rigwatch_models.training.splits import codes, rows_by_code

# A fitted scikit-learn tree, and what each of its nodes adds to each class: (nodes, classes).
ValuedTree = tuple[Any, Doubles]
# How a node finds a feature's threshold. Random ones give smoother boundaries.
Splitter = Literal["best", "random"]

# A tree sees about this many rows at most, which bounds the time to grow it and its size.
BAG_ROWS = 3000
# Further leaves only learn noise, and would make a bundle of 1000 trees 70 MB.
MOST_LEAVES = 200
# Bags draw from this many time spans of a class that has only one recording.
_SPANS = 5
# Added to each class's share of the votes: a class with no vote is still possible.
_SPARE_VOTE = 0.002


def sum_of_trees(trees: Sequence[ValuedTree], x: Doubles) -> Doubles:
    narrow = np.ascontiguousarray(x, dtype=np.float32)
    return np.asarray(sum(values[tree.tree_.apply(narrow)] for tree, values in trees))


def emit_sum_of_trees(trees: Sequence[ValuedTree], graph: Graph, x: str) -> str:
    nodes: dict[str, list[Any]] = {}

    def extend(**columns: NDArray[Any]) -> None:
        for name, column in columns.items():
            nodes.setdefault(name, []).extend(column.tolist())

    for number, (fitted, values) in enumerate(trees):
        tree = fitted.tree_
        leaf = tree.children_left < 0
        # Rounded down, a float32 threshold splits float32 values exactly as the float64 one does.
        limit = tree.threshold.astype(np.float32)
        limit = np.where(limit > tree.threshold, np.nextafter(limit, np.float32(-np.inf)), limit)
        counted = (values != 0) | (np.arange(values.shape[1]) == 0)  # no leaf may be empty
        node, target = np.nonzero(leaf[:, None] & counted)
        extend(
            nodes_treeids=np.full(len(leaf), number),
            nodes_nodeids=np.arange(len(leaf)),
            nodes_modes=np.where(leaf, "LEAF", "BRANCH_LEQ"),
            nodes_featureids=np.maximum(tree.feature, 0),
            nodes_values=limit,
            nodes_truenodeids=np.maximum(tree.children_left, 0),
            nodes_falsenodeids=np.maximum(tree.children_right, 0),
            target_treeids=np.full(len(node), number),
            target_nodeids=node,
            target_ids=target,
            target_weights=values[node, target],
        )
    classes = trees[0][1].shape[1]
    total = graph.op(
        "TreeEnsembleRegressor", graph.as_float32(x), domain=TREE_DOMAIN, n_targets=classes, **nodes
    )
    return graph.as_float64(total)


class Forest:
    """A forest that can go on growing, and knows its out-of-bag error at each size.

    scikit-learn's forest draws single rows. A window left out of the bag would then be scored by
    a tree that saw its neighbours, and the out-of-bag error would be near zero for any setting.
    """

    def __init__(
        self, rows: Rows, features_per_split: int | None = None, splitter: Splitter = "best"
    ) -> None:
        self._splitter = splitter
        self._labels = rows.labels
        self._x = np.ascontiguousarray(rows.x, dtype=np.float32)
        self._per_split = features_per_split or usual_per_split(rows.x.shape[1])
        self._random = np.random.RandomState(rows.seed)
        self._unit = _bag_units(rows)
        unit_labels = rows.labels[np.unique(self._unit, return_index=True)[1]]
        # Each place in a bag is filled from the units of one class, so that no class is missed.
        self._by_class = np.argsort(unit_labels, kind="stable")
        counts = np.bincount(unit_labels)
        self._first, self._count = np.repeat([np.cumsum(counts) - counts, counts], counts, axis=1)
        self._votes = np.zeros((len(rows), rows.classes))
        self._trees: list[ValuedTree] = []

    def grow(self, size: int) -> "Forest":
        while len(self._trees) < size:
            drawn = self._by_class[self._first + self._random.randint(self._count)]
            counts = np.bincount(drawn, minlength=len(drawn))[self._unit]
            self._trees.append(tree := self._tree(counts))
            self._votes[counts == 0] += sum_of_trees([tree], self._x[counts == 0])
        return self

    def out_of_bag(self) -> tuple[Doubles, Indices]:
        """Logits and labels of the rows that some tree has not seen."""
        voted = self._votes.any(axis=1)
        votes = self._votes[voted]
        shares = votes / votes.sum(axis=1, keepdims=True)
        return np.log(shares + _SPARE_VOTE), self._labels[voted]

    def error(self) -> float:
        logits, labels = self.out_of_bag()
        return float((logits.argmax(axis=1) != labels).mean()) if len(labels) else 1.0

    def importances(self) -> Doubles:
        return _importances(self._trees)

    def model_for_use(self, size: int) -> Model:
        """New trees that each see every recording, and so every operating point."""
        rows = len(self._labels)

        def counts() -> Indices:
            if self._splitter == "random":  # such trees differ enough without bags
                return np.ones(rows, dtype=np.intp)
            return np.bincount(self._random.randint(rows, size=rows), minlength=rows)

        trees = [self._tree(counts()) for _ in range(size)]

        def emit(graph: Graph, x: str) -> str:
            shares = graph.op("Div", emit_sum_of_trees(trees, graph, x), float(size))
            return graph.op("Log", graph.op("Add", shares, _SPARE_VOTE))

        return Model(
            lambda x: np.log(sum_of_trees(trees, x) / size + _SPARE_VOTE), emit, _importances(trees)
        )

    def _tree(self, counts: Indices) -> ValuedTree:
        weights = counts.astype(np.float64)
        if len(weights) > BAG_ROWS:
            # Large classes are thinned, and small ones stay whole.
            share_kept = np.maximum(BAG_ROWS / len(weights), 50 / np.bincount(self._labels))
            weights *= self._random.random(len(weights)) < share_kept[self._labels]
        tree = DecisionTreeClassifier(
            splitter=self._splitter,
            max_features=self._per_split,
            max_leaf_nodes=max(MOST_LEAVES, 4 * self._votes.shape[1]),
            random_state=self._random,
        ).fit(self._x, self._labels, sample_weight=weights, check_input=False)
        return tree, tree.tree_.value[:, 0].copy()


def _importances(trees: list[ValuedTree]) -> Doubles:
    return np.asarray(np.mean([tree.tree_.compute_feature_importances() for tree, _ in trees], 0))


def usual_per_split(features: int) -> int:
    return max(1, round(features**0.5))


def forest(trees: int, features_per_split: int | None = None) -> Learner:
    return lambda rows: Forest(rows, features_per_split).model_for_use(trees)


def _bag_units(rows: Rows) -> Indices:
    span = np.zeros_like(rows.groups)
    for own in rows_by_code(rows.labels):
        if np.ptp(rows.groups[own]) == 0:
            span[own] = np.arange(len(own)) * _SPANS // len(own)
    return codes(rows.groups * _SPANS + span)
