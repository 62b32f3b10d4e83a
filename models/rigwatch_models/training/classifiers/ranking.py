"""Compares learners on the same grouped folds of the training rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np
from scipy.special import softmax

from rigwatch_models.arrays import Doubles, Indices
from rigwatch_models.training.classifiers.calibration import Calibration, calibrate
from rigwatch_models.training.classifiers.model import Choice, Learner, Model, Rows
from rigwatch_models.training.classifiers.preprocessing import useful_transforms
from rigwatch_models.training.metrics import f_measure, mean_auc
from rigwatch_models.training.notes import TextTable, decimal, percent
from rigwatch_models.training.options import Criterion, Options, Transform
from rigwatch_models.training.splits import Fold, validation_folds
from rigwatch_models.training.temperature import cross_entropy

# Candidates are compared on this many rows at most; the winner is fitted to all of them.
SEARCH_ROWS = 2000
FIGURES = ("error", "F", "AUC", "log-loss")


@dataclass(frozen=True, slots=True)
class LearningProblem:
    """What a method is given, and the figures by which its candidates are compared."""

    rows: Rows
    options: Options
    criterion: Criterion
    positive: int | None  # the class that F describes, when there are two

    def transforms(self, rows: Rows) -> list[Transform]:
        """Those to compare on these rows, the usual choice first."""
        return [self.options.transform] if self.options.transform else useful_transforms(rows)

    @property
    def transform(self) -> Transform:
        """For the methods that do not compare transforms."""
        return self.transforms(self.rows)[0]

    @property
    def shift(self) -> Doubles:
        """Added to the logits, it names the positive class from the probability `threshold` on."""
        shift, threshold = np.zeros(self.rows.classes), self.options.threshold
        if self.positive is not None:
            shift[self.positive] = np.log((1 - threshold) / threshold)
        return shift

    def figure(self, criterion: Criterion, labels: Indices, probabilities: Doubles) -> float:
        if criterion == "auc":
            return mean_auc(labels, probabilities)
        if criterion == "log-loss":
            return cross_entropy(np.log(probabilities + 1e-300), labels)
        named = (probabilities * np.exp(self.shift)).argmax(axis=1)
        if criterion == "f":
            return f_measure(labels, named, probabilities.shape[1], self.positive)
        return float((named != labels).mean())

    def loss(self, labels: Indices, probabilities: Doubles) -> float:
        """The criterion, in a form where less is better."""
        figure = self.figure(self.criterion, labels, probabilities)
        return float(np.nan_to_num(1 - figure if self.criterion in ("f", "auc") else figure, nan=1))

    def cells(self, labels: Indices, probabilities: Doubles) -> tuple[str, ...]:
        """Under the headings FIGURES."""
        error, *others = (self.figure(each, labels, probabilities) for each in get_args(Criterion))
        return percent(error), *map(decimal, others)


@dataclass(frozen=True, slots=True)
class Candidate:
    name: str
    learner: Learner
    calibration: Calibration
    probabilities: Doubles  # calibrated, of the validated rows
    loss: tuple[float, float]  # the criterion, then cross-entropy to settle ties

    def fit(self, rows: Rows) -> Model:
        return self.calibration.applied_to(self.learner(rows))


class Ranking:
    def __init__(self, problem: LearningProblem, folds: int = 5, limit: int = SEARCH_ROWS) -> None:
        self.problem = problem
        self._rows = rows = problem.rows.thinned(limit)
        self.folds = validation_folds(
            rows.labels, rows.groups, problem.options.folds or folds, rows.seed, rows.conditions
        )
        validated = np.concatenate([fold.test for fold in self.folds])
        self.labels = rows.labels[validated]
        self.entries: dict[str, Candidate] = {}

    def add(self, name: str, learner: Learner) -> Candidate:
        if name not in self.entries:
            self.enter(name, learner, np.vstack([self._validate(learner, f) for f in self.folds]))
        return self.entries[name]

    def enter(self, name: str, learner: Learner, logits: Doubles) -> Candidate:
        """Add a candidate whose logits on the validated rows are known."""
        calibration = calibrate(logits, self.labels)
        logits = calibration(logits)
        probabilities = softmax(logits, axis=1)
        criterion = round(self.problem.loss(self.labels, probabilities), 9)
        loss = criterion, cross_entropy(logits, self.labels)
        self.entries[name] = Candidate(name, learner, calibration, probabilities, loss)
        return self.entries[name]

    def ranked(self) -> list[Candidate]:
        return sorted(self.entries.values(), key=lambda entry: entry.loss)

    def note(self, title: str) -> TextTable:
        problem, labels = self.problem, self.labels
        folds = f"{len(self.folds)} grouped fold{'s' if len(self.folds) > 1 else ''}"
        return TextTable(
            f"{title}, by {problem.criterion} on {folds} of the training data",
            ("candidate", *FIGURES),
            [(each.name, *problem.cells(labels, each.probabilities)) for each in self.ranked()],
        )

    def choose(self, title: str, earlier: Sequence[TextTable] = ()) -> Choice:
        best = self.ranked()[0]
        return Choice(best.fit(self.problem.rows), best.name, (*earlier, self.note(title)))

    def _validate(self, learner: Learner, fold: Fold) -> Doubles:
        train, x = self._rows.take(fold.train), self._rows.x[fold.test]
        # Only groups that mix classes can leave a fold without one of them.
        present, labels = np.unique(train.labels, return_inverse=True)
        known = np.zeros((len(x), 1))
        if len(present) > 1:
            known = learner(replace(train, labels=labels)).logits(x)
        logits = np.repeat(known.min(axis=1, keepdims=True) - 1, self._rows.classes, axis=1)
        logits[:, present] = known
        return logits
