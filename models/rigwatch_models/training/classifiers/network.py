"""A perceptron with tanh layers and a softmax output, and the derivatives its trainers need."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.special import log_softmax
from sklearn.neural_network import MLPClassifier

from rigwatch_models.arrays import Doubles, Indices
from rigwatch_models.training.classifiers.discriminants import two_sided
from rigwatch_models.training.classifiers.model import Learner, Model, Rows
from rigwatch_models.training.classifiers.preprocessing import scaled
from rigwatch_models.training.graph import Graph

# (inputs + 1, outputs) each; the last row is the bias.
Layers = list[Doubles]


def perceptron(hidden: tuple[int, ...] = (10,)) -> Learner:
    def learn(rows: Rows) -> Model:
        fitted = MLPClassifier(
            hidden, "tanh", solver="lbfgs", alpha=0.01, max_iter=300, random_state=rows.seed
        ).fit(rows.x, rows.labels)
        layers = [np.vstack(pair) for pair in zip(fitted.coefs_, fitted.intercepts_, strict=True)]
        return network_model([*layers[:-1], two_sided(layers[-1])])

    return scaled(learn, "range")


def network_model(layers: Layers) -> Model:
    def emit(graph: Graph, x: str) -> str:
        for layer in layers[:-1]:
            x = graph.op("Tanh", graph.affine(x, layer[:-1], layer[-1]))
        return graph.affine(x, layers[-1][:-1], layers[-1][-1])

    return Model(lambda x: _activations(layers, x)[-1], emit)


def _activations(layers: Layers, x: Doubles) -> list[Doubles]:
    """Each layer's input, then the logits."""
    seen = [x]
    for layer in layers[:-1]:
        seen.append(np.tanh(seen[-1] @ layer[:-1] + layer[-1]))
    return [*seen, seen[-1] @ layers[-1][:-1] + layers[-1][-1]]


@dataclass(frozen=True, slots=True)
class Jacobian:
    """Of the residuals by the weights, as factors: a row's part for a layer is input x delta."""

    residuals: Doubles  # (rows,)
    inputs: list[Doubles]  # (rows, inputs + 1) for each layer
    deltas: list[Doubles]  # (rows, outputs)

    def times(self, layers: Layers) -> Doubles:
        parts = zip(self.inputs, layers, self.deltas, strict=True)
        return np.asarray(sum((seen @ layer * delta).sum(axis=1) for seen, layer, delta in parts))

    def transposed_times(self, by_row: Doubles) -> Doubles:
        parts = zip(self.inputs, self.deltas, strict=True)
        return np.concatenate([(seen.T @ (delta.T * by_row).T).ravel() for seen, delta in parts])

    def gram(self, of_rows: bool) -> Doubles:
        """J J' or J' J. They share their eigenvalues, so the smaller one serves."""
        parts = list(zip(self.inputs, self.deltas, strict=True))
        if of_rows:
            return np.asarray(sum((seen @ seen.T) * (delta @ delta.T) for seen, delta in parts))
        dense = np.hstack(
            [(seen[:, :, None] * delta[:, None]).reshape(len(seen), -1) for seen, delta in parts]
        )
        return np.asarray(dense.T @ dense)


@dataclass(frozen=True, slots=True)
class Objective:
    """The summed cross-entropy of some rows, as a function of one vector of weights.

    It is half the sum of the squares of one residual a row, sqrt(-2 log p(true class)), which
    lets least-squares methods minimise it.
    """

    widths: tuple[int, ...]  # inputs, hidden layers, classes
    x: Doubles
    labels: Indices

    def initial(self, seed: int) -> Doubles:
        generator = np.random.default_rng(seed)
        return np.concatenate(
            [
                generator.normal(0, (inputs + 1) ** -0.5, (inputs + 1) * outputs)
                for inputs, outputs in pairwise(self.widths)
            ]
        )

    def layers(self, weights: Doubles) -> Layers:
        layers, at = [], 0
        for inputs, outputs in pairwise(self.widths):
            layers.append(weights[at : (at := at + (inputs + 1) * outputs)].reshape(-1, outputs))
        return layers

    def loss(self, weights: Doubles) -> float:
        logs = log_softmax(_activations(self.layers(weights), self.x)[-1], axis=1)
        return -float(logs[np.arange(len(logs)), self.labels].sum())

    def gradient(self, weights: Doubles) -> Doubles:
        jacobian = self.jacobian(weights)
        return jacobian.transposed_times(jacobian.residuals)

    def jacobian(self, weights: Doubles) -> Jacobian:
        layers = self.layers(weights)
        *inputs, logits = _activations(layers, self.x)
        logs, true = log_softmax(logits, axis=1), (np.arange(len(logits)), self.labels)
        residuals = np.sqrt(-2 * logs[true] + 1e-12)
        delta = np.exp(logs)
        delta[true] -= 1
        deltas = [delta / residuals[:, None]]
        for layer, seen in zip(layers[:0:-1], inputs[:0:-1], strict=True):
            deltas.insert(0, deltas[0] @ layer[:-1].T * (1 - seen**2))
        ones = np.ones((len(logits), 1))
        return Jacobian(residuals, [np.hstack([seen, ones]) for seen in inputs], deltas)
