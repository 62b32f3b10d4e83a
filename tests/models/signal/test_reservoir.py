import numpy as np
import pytest

from rigwatch_models.signal.reservoir import LANE, RIDGE, WASHOUT, Reservoir, draw_weights


@pytest.mark.parametrize("leak", [1.0, 0.3])
def test_readout_is_the_ridge_fit_of_a_plain_loop(leak):
    weights = draw_weights(12, 0.9, seed=3).astype(float)
    x = np.random.default_rng(0).standard_normal(4 * LANE).cumsum() / 10
    rows, targets = [], []
    for lane in x.reshape(4, LANE):
        state = np.zeros(12)
        for step in range(1, LANE):
            state += leak * (np.tanh(weights @ [*state, 1, lane[step - 1]]) - state)
            if step >= WASHOUT:
                rows.append([*state, 1])
                targets.append(lane[step])
    rows = np.array(rows)
    expected = np.linalg.solve(rows.T @ rows + RIDGE * len(rows) * np.eye(13), rows.T @ targets)
    found = Reservoir(weights.astype(np.float32), leak).readouts(x[None].astype(np.float32))
    np.testing.assert_allclose(found[0], expected, atol=1e-3)


def test_weights_have_the_spectral_radius():
    recurrent = draw_weights(50, 1.25, seed=0)[:, :50]
    assert abs(np.linalg.eigvals(recurrent)).max() == pytest.approx(1.25, rel=1e-4)
