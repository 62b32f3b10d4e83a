"""The thresholds for `unfamiliar` and for anomalies, set on windows held out of the fit."""

from dataclasses import replace

import numpy as np
from sklearn.utils.extmath import randomized_svd

from rigwatch_models.arrays import Doubles, Indices
from rigwatch_models.bundles.familiarity import Familiarity
from rigwatch_models.errors import ModelError
from rigwatch_models.training.examples import Examples
from rigwatch_models.training.options import Options
from rigwatch_models.training.splits import Column, Fold, codes, rows_by_code, validation_folds

QUANTILE = 0.99  # of the held-out scores
MARGIN = 1.25  # on top of that quantile
DIRECTIONS = 8
OVERLAPPING = 4  # windows that share samples with the one at a cut in time
SAME_SPEED = 0.05  # steps in speed smaller than this are slip
SAME_LOAD_PERCENT = 2.0
MOST_ROWS = 4000
MOST_ROWS_A_CLASS = 1000
CLASS_GROUPS = 10


def operating_points(examples: Examples, options: Options) -> Column | None:
    """A number for each row's `hold_out` value or else its speed and load; None if all agree."""
    if options.hold_out is not None:
        return examples.column(options.hold_out)
    speeds = _clusters(np.log(np.maximum(np.nan_to_num(examples.speeds_rpm), 1)), SAME_SPEED)
    loads = _clusters(np.nan_to_num(examples.loads_percent), SAME_LOAD_PERCENT)
    points = speeds * (loads.max() + 1) + loads
    return points if np.ptp(points) else None


def _clusters(values: Doubles, gap: float) -> Indices:
    distinct, which = np.unique(values, return_inverse=True)
    return np.asarray(np.cumsum(np.diff(distinct, prepend=distinct[0]) > gap)[which], np.intp)


def held_out_folds(
    examples: Examples, targets: Indices, points: Column | None, options: Options
) -> list[Fold]:
    folds = validation_folds(targets, examples.groups, 5, options.seed, points, OVERLAPPING)
    if not folds:
        raise ModelError(
            f"{len(examples)} example(s) are too few to hold any out; "
            "add recordings, or use a shorter --window"
        )
    return folds


def limit_over(held_out_scores: list[Doubles]) -> float:
    return max(MARGIN * float(np.quantile(np.concatenate(held_out_scores), QUANTILE)), 1e-6)


def fit_familiarity(
    examples: Examples, targets: Indices, folds: list[Fold]
) -> tuple[Familiarity, float]:
    """The measure of distance, and its limit."""
    described = examples.described()
    logged = np.asarray((described > 0).all(axis=0)) & (len(examples.front_end.shape) == 1)
    sampled = np.zeros(len(targets), bool)
    for rows in rows_by_code(targets):
        sampled[rows[:: 1 + len(rows) // MOST_ROWS_A_CLASS]] = True
    distances = []
    # Classes are held out a few at a time. With all of them gone from an operating point, the
    # rest might show no effect of speed or load, and the limit would come out far too wide.
    for fold in folds:
        for group in np.unique(targets[fold.test] % CLASS_GROUPS):
            held = targets % CLASS_GROUPS == group
            kept = ~held
            kept[fold.train] = True
            kept &= sampled
            measure = _familiarity(described[kept], targets[kept], logged)
            distances.append(measure.distance(described[fold.test[held[fold.test]]]))
    return _familiarity(described, targets, logged), limit_over(distances)


def _familiarity(described: Doubles, targets: Indices, logged: Column) -> Familiarity:
    width = described.shape[1]
    plain = Familiarity(logged, np.ones(width), np.empty((0, width)), np.empty((0, width)))
    x, classes = plain.place(described), codes(targets)
    means = np.array([x[rows].mean(axis=0) for rows in rows_by_code(classes)])
    residuals = (x - means[classes])[:: 1 + len(x) // MOST_ROWS]
    # A feature that is constant within each class still needs a scale.
    spread = np.hypot(residuals.std(axis=0), 0.05 * x.std(axis=0))
    spread[spread == 0] = 1
    count = min(DIRECTIONS, width // 2, len(residuals) // 2)
    directions = plain.directions
    if count:
        _, sizes, axes = randomized_svd(residuals / spread, count, random_state=0)
        deviations = np.maximum(sizes / np.sqrt(len(residuals)), 1)
        directions = axes * np.sqrt(1 - 1 / deviations)[:, None]
    scaled = replace(plain, spread=spread, directions=directions)
    return replace(scaled, centres=scaled.place(np.exp(means, where=logged, out=means)))
