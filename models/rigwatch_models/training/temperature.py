"""Temperature scaling: makes a stated confidence match how often the model is right."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from rigwatch_models.arrays import Doubles, Flags, Indices

TEMPERATURES = (0.002, 1e5)


def temperature_of(logits: Doubles, labels: Indices) -> float:
    """The T for which softmax(logits / T) best fits rows that the model was not fitted to."""
    best = minimize_scalar(
        lambda log_temperature: cross_entropy(logits / np.exp(log_temperature), labels),
        bounds=np.log(TEMPERATURES),
        method="bounded",
        options={"xatol": 1e-3},
    )
    return float(np.exp(best.x))


def cross_entropy(logits: Doubles, labels: Indices) -> float:
    """The mean over rows, against Platt's targets.

    With n rows the target is (n + 1) / (n + 2), since a validation set without errors does
    not prove certainty.
    """
    rows, classes = logits.shape
    targets = np.full((rows, classes), 1 / (rows + 2) / (classes - 1))
    targets[np.arange(rows), labels] = (rows + 1) / (rows + 2)
    return -float((targets * log_softmax(logits, axis=1)).sum()) / len(logits)


def calibration_error(confidence: Doubles, right: Flags, bins: int = 10) -> float:
    """Expected calibration error: the mean gap between confidence and accuracy, bin by bin."""
    which = np.minimum((confidence * bins).astype(np.intp), bins - 1)
    return float(np.abs(np.bincount(which, weights=confidence - right)).sum() / len(right))
