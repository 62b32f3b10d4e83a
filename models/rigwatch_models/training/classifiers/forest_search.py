"""`forest`, and `wpd-forest`'s search for wavelets, forest size and features by out-of-bag error.

The published search is the full product of wavelet subsets, features per split and tree counts.
Here the subsets are compared with small forests first, and one growing forest gives every tree
count, which makes it a few thousand trees instead of millions.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import combinations, product
from typing import get_args

import numpy as np

from rigwatch_models.arrays import Indices
from rigwatch_models.training.classifiers.calibration import calibrate
from rigwatch_models.training.classifiers.model import Choice, Model
from rigwatch_models.training.classifiers.preprocessing import Step, band_columns, transform_step
from rigwatch_models.training.classifiers.ranking import LearningProblem
from rigwatch_models.training.classifiers.trees import Forest, Splitter, usual_per_split
from rigwatch_models.training.notes import TextTable, percent
from rigwatch_models.training.options import Transform

SIZES = (15, 30, 60, 125, 250, 500, 1000)
SEARCH_ROWS = 1000
SCREENING_TREES = 30
FINALISTS = 5
COMPARING_TREES = 250
CUT_OFF_STEP = 0.001
# More wavelets than this are tried alone and together, not in every subset.
MOST_WAVELETS = 5
ERROR = "out-of-bag error"

# A forest with no trees yet, on these columns and with so many features per split.
ForestFactory = Callable[[Indices, int | None], Forest]


def plain_forest(problem: LearningProblem) -> Choice:
    trees = problem.options.trees or 300
    step = transform_step(problem.options.transform or "none", problem.rows)
    model = _final(Forest(step.on(problem.rows)), trees)
    return Choice(step.before(model), f"random forest of {trees} trees")


def wavelet_forest(problem: LearningProblem) -> Choice:
    """Without columns named as wavelet bands, the search starts from all features."""
    notes: list[TextTable] = []
    transform, splitter = _choose_kind(problem, notes)
    step = transform_step(transform, problem.rows)
    all_rows = step.on(problem.rows)
    rows = all_rows.thinned(SEARCH_ROWS)

    def new_forest(columns: Indices, per_split: int | None) -> Forest:
        return Forest(replace(rows, x=rows.x[:, columns]), per_split, splitter)

    wavelets, columns = _choose_wavelets(new_forest, rows.names, notes)
    columns = _choose_features(new_forest, columns, notes)
    per_split, trees = _choose_size(new_forest, columns, problem.options.trees, notes)
    select = Step(lambda x: x[:, columns], lambda graph, x: graph.op("Gather", x, columns, axis=1))
    model = select.before(_final(Forest(select.on(all_rows), per_split, splitter), trees))
    importances = np.zeros(len(rows.names))
    importances[columns] = model.importances
    description = (
        f"{trees} trees on {len(columns)} features of {wavelets}, {per_split} per split, "
        f"transform {transform}, {splitter} thresholds"
    )
    return Choice(step.before(replace(model, importances=importances)), description, notes)


def _final(forest: Forest, trees: int) -> Model:
    calibration = calibrate(*forest.grow(min(trees, COMPARING_TREES)).out_of_bag())
    return calibration.applied_to(forest.model_for_use(trees))


def _choose_kind(problem: LearningProblem, notes: list[TextTable]) -> tuple[Transform, Splitter]:
    """Absolute or relative energies, and which thresholds. Ties go to the published forest."""
    rows = problem.rows.thinned(SEARCH_ROWS)
    errors = {}
    for transform, splitter in product(problem.transforms(rows), get_args(Splitter)):
        forest = Forest(transform_step(transform, rows).on(rows), None, splitter)
        errors[transform, splitter] = forest.grow(COMPARING_TREES).error()
    cells = [(", ".join(kind), percent(error)) for kind, error in errors.items()]
    notes.append(TextTable("Kinds of forest", ("transform and thresholds", ERROR), cells))
    return min(errors, key=errors.__getitem__)


def _choose_wavelets(
    new_forest: ForestFactory, names: tuple[str, ...], notes: list[TextTable]
) -> tuple[str, Indices]:
    bands = band_columns(names, "wavelet")
    everything = np.arange(len(names))
    if len(bands) < 2:
        return next(iter(bands), "the table"), everything
    others = np.setdiff1d(everything, np.concatenate(list(bands.values())))
    counts = range(1, len(bands) + 1) if len(bands) <= MOST_WAVELETS else (1, len(bands))
    columns = {
        subset: np.sort(np.concatenate([others, *(bands[wavelet] for wavelet in subset)]))
        for count in counts
        for subset in combinations(bands, count)
    }
    forests = {
        subset: new_forest(own, None).grow(SCREENING_TREES) for subset, own in columns.items()
    }

    def sort_key(subset: tuple[str, ...]) -> tuple[float, int]:
        return forests[subset].error(), len(subset)

    screened = sorted(forests, key=sort_key)
    for subset in screened[:FINALISTS]:
        forests[subset].grow(COMPARING_TREES)
    finalists = sorted(screened[:FINALISTS], key=sort_key)
    title = f"The best of {len(forests)} sets of wavelets, with {COMPARING_TREES} trees"
    cells = [(" + ".join(each), percent(forests[each].error())) for each in finalists]
    notes.append(TextTable(title, ("wavelets", ERROR), cells))
    return " + ".join(finalists[0]), columns[finalists[0]]


def _choose_features(
    new_forest: ForestFactory, columns: Indices, notes: list[TextTable]
) -> Indices:
    """Raise the importance cut-off until the error is clearly past its minimum."""
    full = new_forest(columns, None).grow(COMPARING_TREES)
    importances = full.importances()
    tried = [(full.error(), len(columns), 0.0, columns)]
    for cut_off in np.arange(CUT_OFF_STEP, importances.max(), CUT_OFF_STEP):
        kept = columns[importances >= cut_off]
        if len(kept) > 0.9 * tried[-1][1]:  # too like the last set to tell them apart
            continue
        error = new_forest(kept, None).grow(COMPARING_TREES).error()
        tried.append((error, len(kept), float(cut_off), kept))
        if error > min(each[0] for each in tried) + 0.02:
            break
    cells = [(f"{cut:.3f}", str(count), percent(error)) for error, count, cut, _ in tried]
    notes.append(TextTable("Features kept by importance", ("cut-off", "features", ERROR), cells))
    return min(tried, key=lambda each: each[0])[3]


def _choose_size(
    new_forest: ForestFactory, columns: Indices, trees: int | None, notes: list[TextTable]
) -> tuple[int, int]:
    usual = usual_per_split(len(columns))
    sizes = SIZES if trees is None else (trees,)
    errors = {}
    for per_split in sorted({max(1, usual // 4), max(1, usual // 2), usual}):
        forest = new_forest(columns, per_split)
        errors[per_split] = [forest.grow(size).error() for size in sizes]
    title = "Out-of-bag error by features per split and trees"
    cells = [(str(per_split), *map(percent, row)) for per_split, row in errors.items()]
    notes.append(TextTable(title, ("per split", *map(str, sizes)), cells))
    # A size gets the worst error of it and all larger sizes, since an early low is chance.
    _, trees, per_split = min(
        (max(row[at:]), size, per_split)
        for per_split, row in errors.items()
        for at, size in enumerate(sizes)
    )
    return per_split, trees
