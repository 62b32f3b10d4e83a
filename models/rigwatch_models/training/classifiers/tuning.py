"""The methods that are one family of learners with a setting or two, and `auto`."""

from collections.abc import Callable, Mapping

from rigwatch_models.training.classifiers.aggregate import enter_combination
from rigwatch_models.training.classifiers.discriminants import fisher, logistic
from rigwatch_models.training.classifiers.eigenmaps import eigenmap_clusters
from rigwatch_models.training.classifiers.kernels import parzen, support_vectors
from rigwatch_models.training.classifiers.model import Choice, Learner
from rigwatch_models.training.classifiers.network import perceptron
from rigwatch_models.training.classifiers.options import Transform
from rigwatch_models.training.classifiers.preprocessing import transformed, useful_transforms
from rigwatch_models.training.classifiers.ranking import Candidate, LearningProblem, Ranking
from rigwatch_models.training.classifiers.trees import forest

SHRINKAGES = (0.5, 0.1, 0.01, 0.0001)
KERNEL_WIDTHS = (0.05, 0.1, 0.2, 0.4, 0.8)
COSTS = (1.0, 10.0, 100.0)
SHARPNESSES = (0.1, 1.0, 4.0)
COMBINED = 5


def _adder(task: LearningProblem, ranking: Ranking) -> Callable[[str, Learner], Candidate]:
    transform = task.options.transform or useful_transforms(task.rows)[0]
    return lambda name, learner: ranking.add(_on(name, transform), transformed(transform, learner))


def _on(name: str, transform: Transform) -> str:
    return name if transform == "none" else f"{name} on {transform}"


def _best_of(task: LearningProblem, candidates: Mapping[str, Learner]) -> Choice:
    ranking = Ranking(task)
    add = _adder(task, ranking)
    for name, learner in candidates.items():
        add(name, learner)
    return ranking.choose("Settings")


def mlp(task: LearningProblem) -> Choice:
    layers, units = task.options.layers or 1, task.options.units or 10
    return _best_of(task, {f"mlp ({layers} x {units} units)": perceptron((units,) * layers)})


def pnn(task: LearningProblem) -> Choice:
    return _best_of(task, {f"pnn (width {width})": parzen(width) for width in KERNEL_WIDTHS})


def svm(task: LearningProblem) -> Choice:
    candidates = {
        f"svm (cost {cost:g}, sharpness {sharpness:g})": support_vectors(cost, sharpness)
        for cost in COSTS
        for sharpness in SHARPNESSES
    }
    return _best_of(task, candidates)


def ile_cskm(task: LearningProblem) -> Choice:
    options = task.options
    learner = eigenmap_clusters(options.neighbours, options.pull, options.labels_per_class)
    return _best_of(task, {f"ile-cskm ({options.neighbours} neighbours)": learner})


def fda(task: LearningProblem) -> Choice:
    ranking = Ranking(task)
    add = _adder(task, ranking)

    def attempt(shrinkage: float, order: int) -> Candidate:
        return add(f"fda (order {order}, shrinkage {shrinkage})", fisher(shrinkage, order))

    full = min(task.rows.classes - 1, task.rows.x.shape[1])
    best = min(SHRINKAGES, key=lambda shrinkage: attempt(shrinkage, full).loss)
    for order in range(1, full, -(-full // 12)):  # a dozen at most
        attempt(best, order)
    return ranking.choose("Settings")


def auto(task: LearningProblem) -> Choice:
    """Every quick learner on every useful transform, and the mean of the best few."""
    learners = {
        f"linear fda (shrinkage {shrinkage})": fisher(shrinkage, own_covariance=False)
        for shrinkage in SHRINKAGES
    } | {
        "fda (shrinkage 0.01)": fisher(0.01),
        "logistic": logistic(),
        "svm": support_vectors(),
        "pnn": parzen(0.2),
        "mlp": perceptron(),
        "forest": forest(task.options.trees or 100),
    }
    chosen = task.options.transform
    ranking = Ranking(task)
    for transform in [chosen] if chosen else useful_transforms(task.rows):
        for name, learner in learners.items():
            ranking.add(_on(name, transform), transformed(transform, learner))
    team = ranking.ranked()[: task.options.members or COMBINED]
    if len(team) > 1:
        mean = enter_combination(ranking, "mean", team, task.judge.positive)
        # Trained on one of two operating points, no candidate could show how it copes with a
        # change of point. That is too little to stake everything on the first of them.
        if len(ranking.folds) < 3:
            note = ranking.note(
                "Candidates (too few folds to trust one alone, so the mean is kept)"
            )
            return Choice(mean.fit(task.rows), mean.name, (note,))
    return ranking.choose("Candidates")
