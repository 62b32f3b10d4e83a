"""`mlp-search`: 1 to 4 layers of 5 to 20 units, times four trainers.

All 256 networks on ten folds would take hours. A coarse grid is screened on three folds of a
sample; its best networks, and the widths around the very best, then go through the ten folds.
"""

from itertools import product

from rigwatch_models.training.classifiers.model import Choice
from rigwatch_models.training.classifiers.preprocessing import transformed
from rigwatch_models.training.classifiers.ranking import Candidate, LearningProblem, Ranking
from rigwatch_models.training.classifiers.trainers import TRAINERS, trained_network
from rigwatch_models.training.options import Trainer

LAYERS = (1, 2, 3, 4)
UNITS = (5, 10, 15, 20)
FINALISTS = 4
SCREENING_ROWS = 400
FINAL_ROWS = 1000

Design = tuple[int, int, Trainer]  # layers, units, trainer


def search_networks(problem: LearningProblem) -> Choice:
    options, transform = problem.options, problem.transform

    def enter(ranking: Ranking, design: Design) -> Candidate:
        layers, units, trainer = design
        learner = transformed(transform, trained_network((units,) * layers, trainer))
        return ranking.add(f"{layers} x {units} units, {trainer}", learner)

    designs: list[Design] = list(
        product(
            (options.layers,) if options.layers else LAYERS,
            (options.units,) if options.units else UNITS,
            (options.trainer,) if options.trainer else TRAINERS,
        )
    )
    notes = []
    if len(designs) > FINALISTS:
        screening = Ranking(problem, folds=3, limit=SCREENING_ROWS)
        designs.sort(key=lambda design: enter(screening, design).loss)
        if options.units is None:
            layers, units, trainer = designs[0]
            nearby = range(max(units - 4, UNITS[0]), min(units + 4, UNITS[-1]) + 1)
            designs += [(layers, width, trainer) for width in nearby if width != units]
            designs.sort(key=lambda design: enter(screening, design).loss)
        notes.append(screening.note("Networks screened"))
    final = Ranking(problem, folds=10, limit=FINAL_ROWS)
    for design in designs[:FINALISTS]:
        enter(final, design)
    return final.choose("The best networks", notes)
