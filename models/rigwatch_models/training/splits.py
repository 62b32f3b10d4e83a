"""Splits that keep a recording's windows together.

A *group* is one file, one recorded step or one row of a table. Its windows resemble each other far
more than they resemble a new recording, so a split that separates them overstates accuracy.
Within a group, rows are in time order.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rigwatch_models.arrays import Indices

Column = NDArray[Any]  # (rows,) of anything that sorts


@dataclass(frozen=True, slots=True)
class Fold:
    name: str
    train: Indices
    test: Indices


def codes(values: Column) -> Indices:
    """The rank of each row's value among the distinct values."""
    return np.unique(np.asarray(values), return_inverse=True)[1].astype(np.intp)


def rows_by_code(coded: Indices) -> list[Indices]:
    """The rows of code 0, 1, ..., each in its original order."""
    return np.split(np.argsort(coded, kind="stable"), np.cumsum(np.bincount(coded))[:-1])


def in_natural_order(values: Column) -> list[Any]:
    """The distinct values; by size if they all are numbers, so that 900 comes before 1200."""
    distinct: list[Any] = np.unique(values).tolist()
    try:
        return sorted(distinct, key=float)
    except ValueError:
        return distinct


def hold_out_folds(values: Column, groups: Column, column: str) -> list[Fold]:
    """One fold for each value. A group that is tested, even in part, is not trained on."""
    group = codes(groups)
    folds = []
    for value in in_natural_order(values):
        tested = values == value
        train = np.flatnonzero(~np.isin(group, group[tested]))
        folds.append(Fold(f"{column}={value}", train, np.flatnonzero(tested)))
    return folds


def grouped_folds(labels: Column, groups: Column, count: int = 5, seed: int = 0) -> list[Fold]:
    """Up to `count` folds of whole groups, with each class spread over them."""
    group = codes(groups)
    by_class = _shuffled_groups(codes(labels), group, np.random.default_rng(seed))
    count = min(count, max(2, *map(len, by_class)))
    return _folds(_assign_in_turn(by_class, group, count), count)


def random_folds(
    labels: Column, groups: Column, test_share: float, count: int = 10, seed: int = 0
) -> list[Fold]:
    """`count` independent draws, each of `test_share` of every class's groups."""
    label, group = codes(labels), codes(groups)
    generator = np.random.default_rng(seed)
    folds = []
    for draw in range(count):
        tested = np.zeros(group.max() + 1, dtype=bool)
        due = 0.0  # carried from class to class, so that rounding does not move the share
        for members in _shuffled_groups(label, group, generator):
            due += test_share * len(members)
            taken = min(max(round(due), 1), len(members) - 1)
            tested[members[:taken]] = True
            due -= taken
        test = tested[group]
        folds.append(Fold(f"split {draw + 1}", np.flatnonzero(~test), np.flatnonzero(test)))
    return folds


def time_folds(groups: Column, count: int = 5, guard: int = 1) -> list[Fold]:
    """Each fold tests one span of every group. The `guard` rows either side of it are unused."""
    members = rows_by_code(codes(groups))
    fold = np.empty(len(groups), dtype=np.intp)
    for rows in members:
        fold[rows] = _spans(len(rows), count)
    return _folds(fold, count, members, guard, "span")


def validation_folds(
    labels: Column,
    groups: Column,
    count: int = 5,
    seed: int = 0,
    conditions: Column | None = None,
    guard: int = 1,
) -> list[Fold]:
    """Folds inside a training set, for searches, thresholds and calibration.

    Each class is validated as strictly as its data allows, and stays in training: on `conditions`
    (operating points, repeats) that the fold never saw, else on other groups, else on another
    time span of its only group. A class of one row is never validated.
    """
    label, group = codes(labels), codes(groups)
    by_class = _shuffled_groups(label, group, np.random.default_rng(seed))
    class_rows = rows_by_code(label)
    bucket = np.zeros_like(label) if conditions is None else codes(conditions) % count
    bucket = bucket[np.unique(group, return_index=True)[1]][group]  # a group stays whole
    spread = [rows for rows in class_rows if np.ptp(bucket[rows]) > 0]
    if spread:
        count = int(bucket.max()) + 1
    elif (most := max(map(len, by_class))) > 1:
        count = min(count, most)
    fold = _assign_in_turn(by_class, group, count)
    for rows in spread:
        fold[rows] = bucket[rows]
    cut = [rows for rows in class_rows if np.ptp(fold[rows]) == 0]
    for rows in cut:
        fold[rows] = _spans(len(rows), count) if len(rows) > 1 else -1
    return _folds(fold, count, [rows for rows in cut if len(rows) > 2 * count * guard], guard)


def _spans(rows: int, count: int) -> Indices:
    return np.arange(rows, dtype=np.intp) * count // rows


def _shuffled_groups(
    label: Indices, group: Indices, generator: np.random.Generator
) -> list[Indices]:
    """Each class's groups. One that holds several classes counts for that of its first row."""
    first_rows = np.unique(group, return_index=True)[1]
    return [generator.permutation(own) for own in rows_by_code(label[first_rows]) if len(own)]


def _assign_in_turn(by_class: list[Indices], group: Indices, count: int) -> Indices:
    """Each row's fold, with the groups given to the folds in turn."""
    ordered = np.concatenate(by_class)
    fold_of_group = np.empty_like(ordered)
    fold_of_group[ordered] = np.arange(len(ordered)) % count
    return fold_of_group[group]


def _folds(
    fold: Indices,
    count: int,
    cut_in_time: list[Indices] | None = None,
    guard: int = 0,
    noun: str = "fold",
) -> list[Fold]:
    folds: list[Fold] = []
    for number in range(count):
        test = fold == number
        unused = test.copy()
        for rows in cut_in_time or ():
            if len(at := np.flatnonzero(test[rows])):
                unused[rows[max(at[0] - guard, 0) : at[-1] + guard + 1]] = True
        if test.any() and not unused.all():
            name = f"{noun} {len(folds) + 1}"
            folds.append(Fold(name, np.flatnonzero(~unused), np.flatnonzero(test)))
    return folds
