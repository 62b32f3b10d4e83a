"""The four trainers of `mlp-search`. Each yields the weights after every epoch."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice

import numpy as np
from scipy.linalg import cho_solve, cholesky
from scipy.linalg.lapack import dtrtri

from rigwatch_models.arrays import Doubles
from rigwatch_models.training.classifiers.model import Learner, Model, Rows
from rigwatch_models.training.classifiers.network import Objective, network_model
from rigwatch_models.training.classifiers.preprocessing import scaled
from rigwatch_models.training.options import Trainer
from rigwatch_models.training.splits import validation_folds

PATIENCE = 6
# A second-order epoch solves a system as large as the rows or the weights, whichever are fewer.
LARGEST_SYSTEM = 1500


def levenberg_marquardt(
    objective: Objective, weights: Doubles, bayesian: bool = False
) -> Iterator[Doubles]:
    """With `bayesian`, MacKay's evidence rule sets a weight decay after each epoch."""
    damping, decay = 1.0, 0.01 if bayesian else 0.0
    of_rows = len(objective.labels) < len(weights)
    for epoch in range(1000):
        jacobian = objective.jacobian(weights)
        gram = jacobian.gram(of_rows)
        identity = np.eye(len(gram))
        if bayesian and epoch >= 3:  # the rule holds near a minimum only
            inverse_root = dtrtri(cholesky(gram + decay * identity, check_finite=False))[0]
            determined = len(gram) - decay * (inverse_root**2).sum()
            decay = float(np.clip(determined / (weights @ weights), 1e-4, 1.0))
        gradient = jacobian.transposed_times(jacobian.residuals) + decay * weights
        before = objective.loss(weights) + decay / 2 * weights @ weights
        while True:
            ridge = damping + decay
            factor = cholesky(gram + ridge * identity, check_finite=False), False
            if of_rows:  # Woodbury's identity
                by_row = cho_solve(factor, jacobian.times(objective.layers(gradient)))
                trial = weights - (gradient - jacobian.transposed_times(by_row)) / ridge
            else:
                trial = weights - cho_solve(factor, gradient)
            after = objective.loss(trial) + decay / 2 * trial @ trial
            if after < before:
                break
            damping *= 4
            if damping > 1e8:
                return
        weights, damping = trial, max(damping / 3, 1e-6)
        yield weights
        if before - after < 1e-4 * before or after < 1e-4 * len(objective.labels):
            return


def resilient_backpropagation(objective: Objective, weights: Doubles) -> Iterator[Doubles]:
    import torch  # takes seconds, and the other trainers do not need it

    tensor = torch.tensor(weights)
    optimiser = torch.optim.Rprop([tensor], step_sizes=(1e-6, 1.0))
    while True:
        tensor.grad = torch.from_numpy(objective.gradient(tensor.numpy()))
        optimiser.step()
        yield tensor.numpy().copy()


def scaled_conjugate_gradients(objective: Objective, weights: Doubles) -> Iterator[Doubles]:
    """Moller's method: a damped curvature estimate takes the place of the line search."""
    loss, descent = objective.loss(weights), -objective.gradient(weights)
    direction, damping = descent, 1e-6
    while descent @ descent > 1e-12 and damping < 1e12:
        length, slope = float(direction @ direction), float(direction @ descent)
        probe = 5e-5 / np.sqrt(length)
        change = objective.gradient(weights + probe * direction) + descent
        curvature = float(direction @ change / probe)
        if curvature + damping * length <= 0:
            damping = -2 * curvature / length
        curvature += damping * length
        trial = weights + slope / curvature * direction
        trial_loss = objective.loss(trial)
        agreement = 2 * curvature * (loss - trial_loss) / slope**2  # 1 on a true quadratic
        if agreement > 0.75:
            damping /= 4
        elif agreement < 0.25:
            damping += curvature * (1 - agreement) / length
        if agreement > 0:
            previous, descent = descent, -objective.gradient(trial)
            direction = descent + descent @ (descent - previous) / slope * direction
            if direction @ descent <= 0:
                direction = descent
            weights, loss = trial, trial_loss
            yield weights


# The trainer, and its limit of epochs.
TRAINERS: dict[Trainer, tuple[Callable[[Objective, Doubles], Iterator[Doubles]], int]] = {
    "lm": (levenberg_marquardt, 40),
    "bayes": (partial(levenberg_marquardt, bayesian=True), 40),
    "rprop": (resilient_backpropagation, 300),
    "scg": (scaled_conjugate_gradients, 300),
}


def trained_network(hidden: tuple[int, ...], trainer: Trainer) -> Learner:
    """A ninth of the groups decides when to stop, except under Bayesian regularisation."""

    def learn(rows: Rows) -> Model:
        widths = (rows.x.shape[1], *hidden, rows.classes)
        weights = Objective(widths, rows.x, rows.labels).initial(rows.seed)
        if trainer in ("lm", "bayes") and len(weights) > LARGEST_SYSTEM:
            rows = rows.thinned(LARGEST_SYSTEM)
        steps, limit = TRAINERS[trainer]
        folds = validation_folds(rows.labels, rows.groups, 9, rows.seed)
        if trainer == "bayes" or not folds:
            objective = Objective(widths, rows.x, rows.labels)
            weights = [weights, *islice(steps(objective, weights), limit)][-1]
        else:
            objective, validation = (
                Objective(widths, rows.x[side], rows.labels[side])
                for side in (folds[0].train, folds[0].test)
            )
            weights = stopped_early(islice(steps(objective, weights), limit), weights, validation)
        return network_model(objective.layers(weights))

    return scaled(learn, "range")


def stopped_early(epochs: Iterator[Doubles], best: Doubles, validation: Objective) -> Doubles:
    """The best weights for the validation rows, once PATIENCE epochs in a row were no better."""
    least, bad_epochs = np.inf, 0
    for weights in epochs:
        if (loss := validation.loss(weights)) < least:
            best, least, bad_epochs = weights, loss, 0
        elif (bad_epochs := bad_epochs + 1) == PATIENCE:
            break
    return best
