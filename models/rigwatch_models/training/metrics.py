"""Figures of merit, from class numbers and scores. A figure that is undefined is NaN.

Plain NumPy: a search calls these thousands of times, and measuring a bundle needs no training
library.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rigwatch_models.arrays import Doubles, Flags, Indices


@dataclass(frozen=True, slots=True)
class SeverityError:
    windows: int
    mae: float
    medae: float
    mse: float


def severity_error(true: Doubles, estimated: Doubles) -> SeverityError | None:
    """Over the windows that have both severities."""
    error = np.abs(estimated - true)
    error = error[np.isfinite(error)]
    if not len(error):
        return None
    return SeverityError(
        len(error), float(error.mean()), float(np.median(error)), float((error**2).mean())
    )


def confusion_matrix(true: Indices, predicted: Indices, classes: int) -> Indices:
    """Counts; a row is a true class and a column a predicted one."""
    return np.bincount(true * classes + predicted, minlength=classes**2).reshape(classes, classes)


def precision_recall_f(confusion: Indices) -> tuple[Doubles, Doubles, Doubles]:
    """One value a class."""
    right, named, present = np.diag(confusion), confusion.sum(axis=0), confusion.sum(axis=1)
    with np.errstate(invalid="ignore"):
        return right / named, right / present, 2 * right / (named + present)


def roc_curve(positive: Flags, scores: Doubles) -> tuple[Doubles, Doubles]:
    """False and true positive rates from (0, 0) to (1, 1), a point for each distinct score."""
    order = np.argsort(-scores)
    ranked = scores[order]
    last = np.flatnonzero(np.append(ranked[1:] != ranked[:-1], True))
    hits = np.append(0, np.cumsum(positive[order])[last])
    misses = np.append(0, last + 1) - hits
    with np.errstate(invalid="ignore"):
        return misses / misses[-1], hits / hits[-1]


def area_under_roc(positive: Flags, scores: Doubles) -> float:
    false_rate, true_rate = roc_curve(positive, scores)
    return float(np.trapezoid(true_rate, false_rate))


def mean_of_defined(values: NDArray[Any] | list[float]) -> float:
    defined = np.asarray(values)[np.isfinite(values)]
    return float(defined.mean()) if len(defined) else float("nan")


def f_measure(true: Indices, predicted: Indices, classes: int, positive: int | None) -> float:
    """That of the positive class, or without one the mean over the classes."""
    by_class = precision_recall_f(confusion_matrix(true, predicted, classes))[2]
    return mean_of_defined(by_class) if positive is None else float(by_class[positive])


def mean_auc(true: Indices, scores: Doubles) -> float:
    """The mean over the classes of the area under the ROC curve of each against the rest."""
    return mean_of_defined(
        [area_under_roc(true == label, column) for label, column in enumerate(scores.T)]
    )
