"""Chooses the folds of an evaluation, and says what they can and cannot show."""

from dataclasses import dataclass, replace

import numpy as np

from rigwatch_models.arrays import Flags
from rigwatch_models.errors import ModelError
from rigwatch_models.evaluation.summary import families_of
from rigwatch_models.training.examples import Examples, known_column
from rigwatch_models.training.splits import (
    Column,
    Fold,
    codes,
    grouped_folds,
    hold_out_folds,
    random_folds,
    rows_by_code,
    time_folds,
)
from rigwatch_models.training.thresholds import OVERLAPPING

MOST_FOLDS = 100
TIME = "time"


@dataclass(frozen=True, slots=True)
class Split:
    """What the user asked for. By default, no recording is on both sides."""

    column: str | None = None  # or TIME
    only: tuple[str, Flags] | None = None  # one test side: its name, and its rows
    folds: int | None = None
    test_share: float | None = None
    levels: bool = True  # also hold out each interior severity level


@dataclass(frozen=True, slots=True)
class FoldPlan:
    description: str
    folds: list[Fold]
    cautions: list[str]
    level_folds: list[Fold]
    column: str | None  # held out, so searches inside a fold hold it out too


def plan_folds(examples: Examples, split: Split, seed: int) -> FoldPlan:
    """Windows with no label are never tested."""
    labelled = examples.labels != ""
    description, column, folds = _folds(examples, split, seed)
    folds = [replace(fold, test=fold.test[labelled[fold.test]]) for fold in folds]
    folds = [fold for fold in folds if len(fold.test)]
    if not folds:
        raise ModelError("no window with a label is left to test; check the labels and --where")
    for fold in folds:
        if not labelled[fold.train].any():
            raise ModelError(
                f"holding out {fold.name} leaves nothing to train on, as a recording is never on "
                "both sides; hold out a column that differs between recordings"
            )
    cautions = []
    if column is None and split.column == TIME:
        cautions.append(
            "Training and test windows come from the same recordings. This says little about a "
            "new recording."
        )
    elif copies := sum(_copies(examples, fold) for fold in folds):
        cautions.append(
            f"{copies} test window(s) have a copy of their recording or row on the training side; "
            "remove the duplicates."
        )
    tested = examples.labels[np.concatenate([fold.test for fold in folds])]
    if untested := np.setdiff1d(examples.labels[labelled], tested).tolist():
        cautions.append(f"{', '.join(untested)}: on no test side, so the figures leave it out.")
    caution, one_each = _specimens(examples, folds)
    cautions += [caution] if caution else []
    levels = _level_folds(examples) if one_each and split.levels else []
    return FoldPlan(description, folds, cautions, levels, column)


def _folds(examples: Examples, split: Split, seed: int) -> tuple[str, str | None, list[Fold]]:
    labels, groups = examples.labels, examples.groups
    if split.column == TIME and TIME not in examples.columns:
        # A table that names no recordings counts as one recording per class, in row order.
        unnamed = (
            examples.signal.front_end.kind == "table" and (groups == examples.fingerprints).all()
        )
        folds = time_folds(labels if unnamed else groups, split.folds or 5, OVERLAPPING)
        if not folds:
            raise ModelError(
                "--hold-out time: too few windows to cut the recordings; use a shorter --window"
            )
        return f"{len(folds)} time spans within each recording", None, folds
    if split.column is not None:
        return _held_out(examples, split, split.column, seed)
    if _most_per_class(labels, groups) < 2:
        raise ModelError(
            "each class has only one recording, so no test can be on another; record repeats, "
            "or accept a test within the recordings with --hold-out time"
        )
    if split.test_share is not None:
        folds = random_folds(labels, groups, split.test_share, split.folds or 10, seed)
        share = f"{100 * split.test_share:g} %"
        return f"{len(folds)} random splits, each testing {share} of the recordings", None, folds
    if split.folds is None and _can_hold_out_repeats(examples):
        return _held_out(examples, split, "repeat", seed)
    folds = grouped_folds(labels, groups, split.folds or 5, seed)
    return f"{len(folds)} folds of whole recordings", None, folds


def _held_out(
    examples: Examples, split: Split, column: str, seed: int
) -> tuple[str, str, list[Fold]]:
    column = known_column(column, list(examples.columns))
    values = examples.columns[column]
    distinct = np.unique(values).tolist()
    if len(distinct) < 2:
        raise ModelError(
            f"--hold-out {column}: every window has the value {distinct[0]!r}, which leaves "
            "nothing to train on; hold out another column"
        )
    if split.only is not None:
        name, tested = split.only
        return f"{name} held out", column, [_one_fold(name, tested, examples)]
    if split.folds is not None and split.folds < len(distinct):
        lot = np.empty(len(values), dtype=np.intp)
        for number, fold in enumerate(grouped_folds(examples.labels, values, split.folds, seed)):
            lot[fold.test] = number + 1
        folds = hold_out_folds(lot, examples.groups, f"{column} lot")
        return f"{column} held out in {len(folds)} lots", column, folds
    if len(distinct) > MOST_FOLDS:
        raise ModelError(
            f"--hold-out {column}: {len(distinct)} values would need as many models, and the "
            f"limit is {MOST_FOLDS}; add --folds 5 to hold them out in lots"
        )
    return f"each {column} held out", column, hold_out_folds(values, examples.groups, column)


def _one_fold(name: str, tested: Flags, examples: Examples) -> Fold:
    return replace(hold_out_folds(tested, examples.groups, "")[-1], name=name)


def _copies(examples: Examples, fold: Fold) -> int:
    return int(np.isin(examples.fingerprints[fold.test], examples.fingerprints[fold.train]).sum())


def _per_class(labels: Column, values: Column) -> list[int]:
    """How many distinct values each class has."""
    coded = codes(values)
    classes = [own for own in rows_by_code(codes(labels)) if labels[own[0]] != ""]
    return [len(np.unique(coded[own])) for own in classes]


def _most_per_class(labels: Column, values: Column) -> int:
    return max(_per_class(labels, values), default=0)


def _can_hold_out_repeats(examples: Examples) -> bool:
    """Whether holding out repeats keeps every class in training that whole recordings would."""
    if "repeat" not in examples.columns:
        return False
    repeats = _per_class(examples.labels, examples.columns["repeat"])
    recordings = _per_class(examples.labels, examples.groups)
    return max(repeats) <= MOST_FOLDS and all(
        own > 1 or files == 1 for own, files in zip(repeats, recordings, strict=True)
    )


def _specimens(examples: Examples, folds: list[Fold]) -> tuple[str | None, bool]:
    """A caution, and whether each class may be a single specimen."""
    specimens = examples.columns.get("specimen")
    if specimens is None or (specimens == "").all():
        return (
            "No `specimen` column says which part was measured. With one specimen per class, these "
            "figures show that the model knows those parts, not that it would classify a new one."
        ), True
    # A label that spans severities, such as "tooth", is a class for each of them.
    states = np.char.add(examples.labels, examples.severities.astype(str))
    if _most_per_class(np.where(examples.labels == "", "", states), specimens) == 1:
        return (
            "There is one specimen per class. These figures show that the model knows those "
            "parts, not that it would classify a new one."
        ), True
    if any(np.isin(specimens[fold.test], specimens[fold.train]).any() for fold in folds):
        return "Tested specimens were also trained on; --hold-out specimen tests new ones.", False
    return None, False


def _level_folds(examples: Examples) -> list[Fold]:
    """A fold for each severity between two others of its family. Healthy is the lowest in each."""
    severities, families = examples.severities, families_of(examples)
    graded = np.isfinite(severities) & (examples.labels != "")
    healthy = graded & (families == "")
    interior = np.zeros(len(examples), dtype=bool)
    for family in np.unique(families[graded & ~healthy]):
        own = graded & (families == family)
        levels = severities[own | healthy]
        interior |= own & (severities > levels.min()) & (severities < levels.max())
    levels = np.unique(severities[interior])
    if len(levels) > MOST_FOLDS:  # a measured quantity, not a set of levels
        return []
    folds = [
        _one_fold(f"{level:g}", interior & (severities == level), examples) for level in levels
    ]
    return [fold for fold in folds if len(np.unique(severities[fold.train])) > 1]
