"""Detectors that learn from healthy windows alone. Their scores are positive, and high is odd."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial.distance import cdist
from scipy.special import logsumexp
from sklearn.covariance import ledoit_wolf
from sklearn.svm import OneClassSVM
from torch import Tensor, nn

from rigwatch_models.arrays import Doubles, Floats
from rigwatch_models.training.descent import descend, seeded
from rigwatch_models.training.graphs import build_graph

LATENT = 20
HIDDEN = 64
STEPS = 400
BATCH = 64
MOST_SVM_ROWS = 4000  # its fit grows with their square


@dataclass(frozen=True)
class Whitening:
    """Standardises features and removes their correlation, as far as the rows can show it."""

    mean: Floats
    matrix: Floats

    @classmethod
    def fit(cls, x: Floats) -> "Whitening":
        mean, spread = x.mean(axis=0), x.std(axis=0, dtype=np.float64)
        spread[spread == 0] = 1
        variances, axes = np.linalg.eigh(ledoit_wolf((x - mean) / spread)[0])
        matrix = axes / np.sqrt(np.maximum(variances, 1e-4)) @ axes.T / spread[:, None]
        return cls(mean, matrix.astype(np.float32))

    def __call__(self, x: Floats) -> Floats:
        return (x - self.mean) @ self.matrix

    def graph(self, lines: list[str], weights: dict[str, Floats]) -> bytes:
        """`lines` lead from `white` to `output`."""
        first = ["centred = Sub (features, mean)", "white = MatMul (centred, whitening)"]
        weights = {"mean": self.mean, "whitening": self.matrix, **weights}
        return build_graph(first + lines, self.mean.shape, 1, weights)


class Autoencoder(nn.Module):
    """A variational autoencoder with a Gaussian decoder.

    The score is the negative evidence lower bound, less its constant, with the posterior's mean
    decoded in place of a draw, so that a window always gets the same score.
    """

    def __init__(self, x: Floats, seed: int) -> None:
        super().__init__()
        self.whitening = Whitening.fit(x)
        rows = torch.from_numpy(self.whitening(x))
        with seeded(seed):
            self.encoder = nn.Linear(x.shape[1], HIDDEN)
            self.centre = nn.Linear(HIDDEN, LATENT)
            self.log_variance = nn.Linear(HIDDEN, LATENT)
            self.decoder = nn.Linear(LATENT, HIDDEN)
            self.rebuild = nn.Linear(HIDDEN, x.shape[1])
            self.log_noise = nn.Parameter(torch.zeros(x.shape[1]))

            def loss() -> Tensor:
                batch = rows[torch.randint(len(rows), (BATCH,))]
                return self._cost(batch, drawn=True).mean() + self.log_noise.sum()

            descend(self.parameters(), loss, STEPS, 5e-3)

    def _cost(self, white: Tensor, drawn: bool) -> Tensor:
        hidden = self.encoder(white).tanh()
        latent, log_variance = self.centre(hidden), self.log_variance(hidden)
        divergence = (latent**2 + log_variance.exp() - log_variance - 1).sum(dim=1)
        if drawn:
            latent = latent + torch.randn_like(latent) * (log_variance / 2).exp()
        error = (white - self.rebuild(self.decoder(latent).tanh())) / self.log_noise.exp()
        cost: Tensor = ((error**2).sum(dim=1) + divergence) / 2
        return cost

    def scores(self, x: Floats) -> Doubles:
        with seeded(0), torch.no_grad():
            return self._cost(torch.from_numpy(self.whitening(x)), drawn=False).double().numpy()

    def to_onnx(self) -> bytes:
        def linear(layer: str, source: str) -> str:
            return f"{layer} = Gemm <transB = 1> ({source}, {layer}_weight, {layer}_bias)"

        lines = [
            linear("encoder", "white"),
            "hidden = Tanh (encoder)",
            linear("centre", "hidden"),
            linear("log_variance", "hidden"),
            linear("decoder", "centre"),
            "decoded = Tanh (decoder)",
            linear("rebuild", "decoded"),
            "miss = Sub (white, rebuild)",
            "noise = Exp (log_noise)",
            "error = Div (miss, noise)",
            "both = Concat <axis = 1> (error, centre)",
            "squares = ReduceSumSquare <axes = [1]> (both)",
            "variance = Exp (log_variance)",
            "excess = Sub (variance, log_variance)",
            "terms = Sub (excess, one)",
            "spread = ReduceL1 <axes = [1]> (terms)",
            "twice = Add (squares, spread)",
            "output = Mul (twice, half)",
        ]
        weights = {key.replace(".", "_"): value.numpy() for key, value in self.state_dict().items()}
        constants = {"one": np.ones(1, np.float32), "half": np.full(1, 0.5, np.float32)}
        return self.whitening.graph(lines, weights | constants)


class SupportVectors:
    """A one-class SVM with a Gaussian kernel.

    The score is minus the log of its kernel sum. That ranks windows as its decision function does,
    and goes on rising where that flattens out.
    """

    def __init__(self, x: Floats, seed: int) -> None:
        self.whitening = Whitening.fit(x)
        white = self.whitening(np.random.default_rng(seed).permutation(x)[:MOST_SVM_ROWS])
        self._gamma = np.float32(1 / x.shape[1])
        machine = OneClassSVM(gamma=float(self._gamma), nu=0.1).fit(white)
        self._vectors = machine.support_vectors_
        self._log_weights = np.log(machine.dual_coef_[0] / machine.dual_coef_.sum())

    def scores(self, x: Floats) -> Doubles:
        squares = cdist(self.whitening(x), self._vectors, "sqeuclidean")
        return np.asarray(-logsumexp(self._log_weights - self._gamma * squares, axis=1))

    def to_onnx(self) -> bytes:
        lines = [
            "cross = Gemm <transB = 1> (white, vectors, offsets)",
            "nearness = ReduceLogSumExp <axes = [1]> (cross)",
            "square = ReduceSumSquare <axes = [1]> (white)",
            "distance = Mul (square, gamma)",
            "output = Sub (distance, nearness)",
        ]
        weights = {
            "vectors": 2 * self._gamma * self._vectors,
            "offsets": self._log_weights - self._gamma * (self._vectors**2).sum(axis=1),
            "gamma": np.full(1, self._gamma),
        }
        return self.whitening.graph(lines, weights)
