"""An echo state network that turns a window into the weights that predict its next sample.

A reservoir forgets its start within a few dozen samples, so a window is cut into lanes that run
side by side from rest. That makes each step a matrix product and a single window cheap. Each window
gets products of its own, so its batch cannot change its rounding.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rigwatch_models.arrays import Floats

LANE = 256  # samples
WASHOUT = 32  # states at the start of a lane that the readout ignores
RIDGE = 1e-2  # per sample
# For an input of unit variance. Driven harder, the units saturate and weak impacts are lost.
INPUT_SCALE, BIAS_SCALE = 0.05, 0.15
CACHED_FLOATS = 2**15  # states worked on at once


def draw_weights(units: int, spectral_radius: float, seed: int) -> Floats:
    """(units, units + 2): recurrent weights, then those of the bias and of the input."""
    random = np.random.default_rng(seed)
    recurrent = random.standard_normal((units, units))
    recurrent *= spectral_radius / np.abs(np.linalg.eigvals(recurrent)).max()
    driving = random.uniform(-1, 1, (units, 2)) * (BIAS_SCALE, INPUT_SCALE)
    return np.hstack([recurrent, driving]).astype(np.float32)


@dataclass(frozen=True)
class Reservoir:
    weights: Floats
    leak: float = 1.0  # the share of a state that each step replaces

    def run(self, lanes: Floats) -> Iterator[Floats]:
        """Feed (windows, steps, lanes). Yields (windows, units + 2, lanes) after each step.

        The rows are the state, a 1, and the sample that comes next. The array is reused.
        """
        windows, steps, width = lanes.shape
        units = len(self.weights)
        now, after = np.zeros((2, windows, units + 2, width), np.float32)
        now[:, units] = after[:, units] = 1
        now[:, -1] = lanes[:, 0]
        for step in range(1, steps):
            state = after[:, :units]
            np.matmul(self.weights, now, out=state)
            np.tanh(state, out=state)
            if self.leak != 1:
                state -= now[:, :units]
                state *= np.float32(self.leak)
                state += now[:, :units]
            after[:, -1] = lanes[:, step]
            now, after = after, now
            yield now

    def readouts(self, signals: Floats) -> Floats:
        """(windows, n) samples to (windows, units + 1) ridge weights, the intercept last."""
        width = max(1, signals.shape[1] // LANE)
        steps = signals.shape[1] // width
        lanes = signals[:, : width * steps].reshape(-1, width, steps).swapaxes(1, 2)
        at_once = max(1, CACHED_FLOATS // (len(self.weights) * width))
        parts = [self._fit(lanes[i : i + at_once].copy()) for i in range(0, len(lanes), at_once)]
        return np.concatenate(parts)

    def _fit(self, lanes: Floats) -> Floats:
        windows, steps, width = lanes.shape
        size = len(self.weights) + 1
        # One product gives both sides of the normal equations: the target is the last row.
        moments, product = np.zeros((2, windows, size, size + 1), np.float32)
        for step, rows in enumerate(self.run(lanes), start=1):
            if step >= WASHOUT:
                moments += np.matmul(rows[:, :size], rows.swapaxes(1, 2), out=product)
        mean = moments.astype(np.float64) / ((steps - WASHOUT) * width)
        solved = np.linalg.solve(mean[..., :size] + RIDGE * np.eye(size), mean[..., size:])
        return solved[..., 0].astype(np.float32)
