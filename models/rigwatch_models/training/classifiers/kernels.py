"""Classifiers that compare a row with stored training rows."""

from itertools import combinations

import numpy as np
from scipy.special import log_expit, logsumexp
from sklearn.metrics.pairwise import euclidean_distances, rbf_kernel
from sklearn.svm import SVC

from rigwatch_models.arrays import Doubles
from rigwatch_models.training.classifiers.model import Learner, Model, Rows
from rigwatch_models.training.classifiers.preprocessing import scaled
from rigwatch_models.training.graph import Graph
from rigwatch_models.training.splits import rows_by_code

# Bounds the fit, which grows with the square of the rows, and the cost of scoring a window.
STORED_ROWS = 4000
# The log-odds of a row on the margin. The temperature corrects the overall scale.
_MARGIN_LOGIT = 4.0


def parzen(width: float) -> Learner:
    """The probabilistic neural network: a Gaussian on each training row, summed by class.

    `width` is the Gaussian's, in interquartile ranges per square root of the feature count.
    """

    def learn(rows: Rows) -> Model:
        rows = rows.thinned(STORED_ROWS)
        patterns = [rows.x[own] for own in rows_by_code(rows.labels)]
        factor = -0.5 / (width**2 * rows.x.shape[1])

        def logits(x: Doubles) -> Doubles:
            return np.column_stack(
                [
                    logsumexp(factor * euclidean_distances(x, own, squared=True), axis=1)
                    for own in patterns
                ]
            )

        def emit(graph: Graph, x: str) -> str:
            exponents = [
                graph.op("Mul", graph.squared_distances(x, own), factor) for own in patterns
            ]
            sums = [graph.op("ReduceLogSumExp", each, axes=[1]) for each in exponents]
            return graph.op("Concat", *sums, axis=1)

        return Model(logits, emit)

    return scaled(learn, "quartiles")


def support_vectors(cost: float = 10.0, sharpness: float = 1.0) -> Learner:
    """A machine for each pair of classes, with the kernel exp(-sharpness |a - b|^2 / features).

    A class's logit is the log-probability of being chosen in all of its pairs.
    """

    def learn(rows: Rows) -> Model:
        rows = rows.thinned(STORED_ROWS)
        gamma = sharpness / rows.x.shape[1]
        # One matrix product gives the kernel several times faster than libsvm's own loops.
        fitted = SVC(C=cost, kernel="precomputed", decision_function_shape="ovo")
        fitted.fit(rbf_kernel(rows.x, gamma=gamma), rows.labels)
        pairs = np.array(list(combinations(range(rows.classes), 2)))
        first, second = np.eye(rows.classes)[pairs.T]
        # Positive for the first of a pair, except that scikit-learn flips the sign for two classes.
        steepness = -_MARGIN_LOGIT if rows.classes == 2 else _MARGIN_LOGIT

        def logits(x: Doubles) -> Doubles:
            margins = fitted.decision_function(rbf_kernel(x, rows.x, gamma=gamma))
            margins = steepness * margins.reshape(len(x), -1)
            return np.asarray(log_expit(margins) @ first + log_expit(-margins) @ second)

        def emit(graph: Graph, x: str) -> str:
            owner = rows.labels[fitted.support_]
            weights = np.column_stack(
                [
                    (owner == a) * fitted.dual_coef_[b - 1] + (owner == b) * fitted.dual_coef_[a]
                    for a, b in pairs
                ]
            )
            distances = graph.squared_distances(x, rows.x[fitted.support_])
            kernel = graph.op("Exp", graph.op("Mul", distances, -gamma))
            margins = graph.affine(kernel, steepness * weights, steepness * fitted.intercept_)
            # log expit(m) = min(m, 0) - log(1 + exp(-|m|)), and log expit(-m) is m less.
            tail = graph.op("Exp", graph.op("Neg", graph.op("Abs", margins)))
            wins = graph.op(
                "Sub", graph.op("Min", margins, 0.0), graph.op("Log", graph.op("Add", tail, 1.0))
            )
            return graph.affine(wins, first + second, graph.op("MatMul", margins, -second))

        return Model(logits, emit)

    return scaled(learn)
