"""`aggregate`: the best subset of eleven classifiers, under the best of three rules."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from math import comb
from typing import get_args

import numpy as np
from scipy.special import softmax

from rigwatch_models.arrays import Doubles
from rigwatch_models.training.classifiers import boosting
from rigwatch_models.training.classifiers.discriminants import fisher, logistic, naive_bayes
from rigwatch_models.training.classifiers.kernels import parzen, support_vectors
from rigwatch_models.training.classifiers.model import Choice, Learner, Model, Rows
from rigwatch_models.training.classifiers.network import perceptron
from rigwatch_models.training.classifiers.preprocessing import transformed
from rigwatch_models.training.classifiers.ranking import (
    FIGURES,
    Candidate,
    LearningProblem,
    Ranking,
)
from rigwatch_models.training.classifiers.trees import forest
from rigwatch_models.training.graph import Graph
from rigwatch_models.training.notes import TextTable
from rigwatch_models.training.options import CombinationRule
from rigwatch_models.training.splits import random_folds

VOTE_FLOOR = 0.1
# Keeps a logarithm finite where no member gave a class any chance.
_LEAST = 1e-6


def members(features: int) -> dict[str, Learner]:
    return {
        "naive Bayes": naive_bayes,
        "discriminant": fisher(0.01, own_covariance=False),
        "logistic": logistic,
        "mlp": perceptron(),
        "svm": support_vectors(),
        "pnn": parzen(0.2),
        "bagged trees": forest(30, min(features, 64)),
        "forest": forest(100),
        "gradient boosting": boosting.gradient_boosting,
        "AdaBoost": boosting.adaboost,
        "LogitBoost": boosting.logitboost,
    }


def combine(rule: CombinationRule, stacked: Doubles, positive: int | None) -> Doubles:
    """(members, rows, classes) to (rows, classes).

    With two classes the rule applies to the positive one, and the other gets the rest.
    """
    if rule == "median":
        ordered, count = np.sort(stacked, axis=0), len(stacked)
        combined = (ordered[(count - 1) // 2] + ordered[count // 2]) / 2
    elif rule == "vote":
        combined = (stacked * (stacked >= VOTE_FLOOR)).mean(axis=0)
    else:
        combined = stacked.mean(axis=0)
    if positive is not None:
        combined[:, 1 - positive] = 1 - combined[:, positive]
    combined += _LEAST
    return np.asarray(combined / combined.sum(axis=1, keepdims=True))


def enter_combination(
    ranking: Ranking, rule: CombinationRule, subset: list[Candidate]
) -> Candidate:
    """Rank a combination from its members' stored probabilities, with no further fitting."""
    positive = ranking.problem.positive

    def learn(rows: Rows) -> Model:
        return _combined(rule, [member.fit(rows) for member in subset], positive)

    name = f"{rule} of " + "; ".join(member.name for member in subset)
    stacked = np.array([member.probabilities for member in subset])
    return ranking.enter(name, learn, np.log(combine(rule, stacked, positive)))


def _combined(rule: CombinationRule, models: Sequence[Model], positive: int | None) -> Model:
    def logits(x: Doubles) -> Doubles:
        stacked = np.array([softmax(model.logits(x), axis=1) for model in models])
        return np.log(combine(rule, stacked, positive))

    def emit(graph: Graph, x: str) -> str:
        each = [graph.op("Softmax", model.emit(graph, x), axis=1) for model in models]
        stacked = graph.op(
            "Concat", *(graph.op("Unsqueeze", one, np.array([0])) for one in each), axis=0
        )
        if rule == "median":
            ordered = graph.op("TopK", stacked, np.array([count := len(models)]), axis=0)
            stacked = graph.op("Gather", ordered, np.array([(count - 1) // 2, count // 2]), axis=0)
        elif rule == "vote":
            stacked = graph.op("Where", graph.op("Less", stacked, VOTE_FLOOR), 0.0, stacked)
        combined = graph.op("ReduceMean", stacked, axes=[0], keepdims=0)
        if positive is not None:
            own, other = np.eye(2)[[positive, 1 - positive]]
            combined = graph.affine(combined, np.outer(own, own - other), other)
        return graph.op("Log", graph.op("Add", combined, _LEAST))

    return Model(logits, emit)


def search_aggregates(problem: LearningProblem) -> Choice:
    rows, options = problem.rows, problem.options
    searched, unseen = rows, np.arange(0)
    if options.test_share:
        (split,) = random_folds(rows.labels, rows.groups, options.test_share, 1, rows.seed)
        # The search needs each class, in two rows at least.
        if np.bincount(rows.labels[split.train], minlength=rows.classes).min() > 1:
            searched, unseen = rows.take(split.train), split.test
    ranking = Ranking(replace(problem, rows=searched))
    for name, learner in members(rows.x.shape[1]).items():
        ranking.add(name, transformed(problem.transform, learner))
    singles = ranking.ranked()
    rules = (options.rule,) if options.rule else get_args(CombinationRule)
    for rule in rules:
        enter_combination(ranking, rule, _best_subset(ranking, rule, singles))
    winner = next(entry for entry in ranking.ranked() if entry.name.startswith(rules))
    subsets = sum(comb(len(singles), size + 1) for size in range(options.members or len(singles)))
    notes = [ranking.note(f"Members, and the best of {subsets} subsets for each rule")]
    if len(unseen):
        cells = []
        for prefix, entry in (("", winner), ("best member: ", singles[0])):
            probabilities = softmax(entry.fit(searched).logits(rows.x[unseen]), axis=1)
            cells.append((prefix + entry.name, *problem.cells(rows.labels[unseen], probabilities)))
        title = f"On {len(unseen)} rows that the search never saw"
        notes.append(TextTable(title, ("classifier", *FIGURES), cells))
    return Choice(winner.fit(rows), winner.name, notes)


def _best_subset(
    ranking: Ranking, rule: CombinationRule, singles: list[Candidate]
) -> list[Candidate]:
    """Of equally good subsets, the smallest with the least squared error of its probabilities."""
    problem, labels = ranking.problem, ranking.labels
    stacked = np.array([entry.probabilities for entry in singles])
    wanted = np.eye(stacked.shape[2])[labels]

    def loss(subset: tuple[int, ...]) -> tuple[float, float]:
        combined = combine(rule, stacked[list(subset)], problem.positive)
        squared = float(((combined - wanted) ** 2).mean())
        return round(problem.loss(labels, combined), 9), round(squared, 4)

    sizes = range(1, (problem.options.members or len(singles)) + 1)
    subsets = (subset for size in sizes for subset in combinations(range(len(singles)), size))
    return [singles[member] for member in min(subsets, key=loss)]
