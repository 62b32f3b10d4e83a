"""Three kinds of boosted trees, as members of an aggregate."""

import numpy as np
from scipy.special import softmax
from sklearn.ensemble import AdaBoostClassifier, GradientBoostingClassifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from rigwatch_models.training.classifiers.discriminants import two_sided
from rigwatch_models.training.classifiers.model import Model, Rows
from rigwatch_models.training.classifiers.trees import (
    BAG_ROWS,
    ValuedTree,
    emit_sum_of_trees,
    sum_of_trees,
    usual_per_split,
)

ROUNDS = 50
DEPTH = 3
RATE = 0.2


def gradient_boosting(rows: Rows) -> Model:
    rows = rows.thinned(BAG_ROWS)
    fitted = GradientBoostingClassifier(
        n_estimators=ROUNDS,
        learning_rate=RATE,
        max_depth=DEPTH,
        max_features=_per_split(rows),
        init="zero",
        random_state=rows.seed,
    ).fit(rows.x, rows.labels)
    targets = two_sided(np.eye(fitted.estimators_.shape[1]))
    trees = [
        (tree, RATE * tree.tree_.value[:, 0] * target)
        for stage in fitted.estimators_
        for tree, target in zip(stage, targets, strict=True)
    ]
    return Model(
        lambda x: two_sided(fitted.decision_function(x).reshape(len(x), -1)),
        lambda graph, x: emit_sum_of_trees(trees, graph, x),
    )


def adaboost(rows: Rows) -> Model:
    rows = rows.thinned(BAG_ROWS)
    weak = DecisionTreeClassifier(max_depth=DEPTH, max_features=_per_split(rows))
    booster = AdaBoostClassifier(weak, n_estimators=ROUNDS, random_state=rows.seed)
    try:
        booster.fit(rows.x, rows.labels)
    except ValueError:  # the first tree did no better than chance, so there is nothing to boost
        return _summed([(weak.fit(rows.x, rows.labels), weak.tree_.value[:, 0])])
    weights = booster.estimator_weights_ / booster.estimator_weights_.sum()
    return _summed(
        [
            (tree, weight * np.eye(rows.classes)[tree.tree_.value[:, 0].argmax(axis=1)])
            for tree, weight in zip(booster.estimators_, weights, strict=False)  # it may end early
        ]
    )


def logitboost(rows: Rows) -> Model:
    """Newton steps on the likelihood, each a weighted regression tree (Friedman et al., 2000)."""
    rows = rows.thinned(BAG_ROWS)
    classes, random = rows.classes, np.random.RandomState(rows.seed)
    x, wanted = rows.x.astype(np.float32), np.eye(classes)[rows.labels]
    logits = np.zeros_like(wanted)
    trees: list[ValuedTree] = []
    for _ in range(ROUNDS):
        probabilities = softmax(logits, axis=1)
        weights = np.maximum(probabilities * (1 - probabilities), 1e-8)
        responses = np.clip((wanted - probabilities) / weights, -4, 4)
        for label in range(classes == 2, classes):  # two classes would grow one tree twice
            tree = DecisionTreeRegressor(
                max_depth=DEPTH - 1, max_features=_per_split(rows), random_state=random
            ).fit(x, responses[:, label].copy(), weights[:, label].copy(), check_input=False)
            trees.append((tree, RATE * tree.tree_.value[:, 0] * np.eye(classes)[label]))
            logits += sum_of_trees(trees[-1:], rows.x)
    return _summed(trees)


def _summed(trees: list[ValuedTree]) -> Model:
    return Model(
        lambda x: sum_of_trees(trees, x), lambda graph, x: emit_sum_of_trees(trees, graph, x)
    )


def _per_split(rows: Rows) -> int:
    """Uses all features if there are few, and a sample if there are hundreds."""
    features = rows.x.shape[1]
    return min(features, max(16, usual_per_split(features)))
