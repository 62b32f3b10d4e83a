"""`ile-cskm`: Laplacian eigenmaps adjusted by a few labels, then k-means seeded by them."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh
from scipy.sparse.csgraph import connected_components
from sklearn.metrics.pairwise import euclidean_distances

from rigwatch_models.arrays import Doubles, Flags, Indices
from rigwatch_models.training.classifiers.model import Learner, Model, Rows, evenly
from rigwatch_models.training.classifiers.preprocessing import scaled
from rigwatch_models.training.graph import Graph
from rigwatch_models.training.splits import rows_by_code

UNLABELLED = -1
ROUNDS = 10
# The limit for labelled rows, and for unlabelled ones, since the eigenproblem is dense.
MOST_ROWS = 1000
# They leave the neighbours some weight when all of them are equally near.
_MARGIN, _SLACK = 1.000001, 1e-6


@dataclass(frozen=True, slots=True)
class Clustering:
    labels: Indices  # (rows,), for the unlabelled rows too
    embedding: Doubles  # (rows, classes - 1)
    centres: Doubles  # (classes, classes - 1)
    eigenvalues: Doubles  # of the random walk on the graph; near 1


def cluster(
    x: Doubles, labels: Indices, neighbours: int = 8, pull: float = 0.5, seed: int = 0
) -> Clustering:
    """Label the rows marked UNLABELLED.

    The distance of two labelled rows is multiplied by `pull` if they agree, else by 2 - `pull`.
    """
    known, classes = labels != UNLABELLED, int(labels.max()) + 1
    distances = euclidean_distances(x)
    agree = labels[known, None] == labels[known]
    distances[np.ix_(known, known)] *= np.where(agree, pull, 2 - pull)
    np.fill_diagonal(distances, np.inf)
    eigenvalues, embedding = _eigenmap(_links(distances, labels, neighbours, seed), classes - 1)

    def means(assigned: Indices) -> Doubles:
        return np.array([embedding[assigned == label].mean(axis=0) for label in range(classes)])

    assigned = labels
    for _ in range(ROUNDS):
        nearest = euclidean_distances(embedding, means(assigned)).argmin(axis=1)
        previous, assigned = assigned, np.where(known, labels, nearest)
        if (assigned == previous).all():
            break
    return Clustering(assigned, embedding, means(assigned), eigenvalues)


def _links(distances: Doubles, labels: Indices, neighbours: int, seed: int) -> Flags:
    """The neighbour graph, completed so that each connected component belongs to some class."""
    rows = len(labels)
    linked = np.zeros((rows, rows), dtype=bool)
    nearest = np.argsort(distances, axis=1)[:, : min(neighbours, rows - 1)]
    linked[np.arange(rows)[:, None], nearest] = True
    # A class recorded at two loads is two components. A ring of its labelled rows joins them.
    generator = np.random.default_rng(seed)
    for label in range(labels.max() + 1):
        ring = generator.permutation(np.flatnonzero(labels == label))
        linked[ring, np.roll(ring, 1)] = True
    while True:
        island = connected_components(linked, directed=False)[1]
        adrift = ~np.isin(island, island[labels != UNLABELLED])
        if not adrift.any():
            return np.asarray(linked | linked.T)
        gaps = np.where(adrift[:, None] & ~adrift, distances, np.inf)
        linked[np.unravel_index(gaps.argmin(), gaps.shape)] = True


def _eigenmap(linked: Flags, dimensions: int) -> tuple[Doubles, Doubles]:
    root = np.sqrt(linked.sum(axis=1))
    # The constant vector is pushed to the far end of the spectrum. Dropping "the first" one would
    # go wrong on a disconnected graph, where several vectors share the top eigenvalue.
    walk = linked / np.outer(root, root) - 2 * np.outer(root, root) / (root @ root)
    values, vectors = eigh(walk, subset_by_index=(len(root) - dimensions, len(root) - 1))
    return values, vectors / root[:, None] * np.linalg.norm(root)


def eigenmap_clusters(neighbours: int, pull: float, labels_per_class: int | None) -> Learner:
    """A new row is placed at the weighted mean of its neighbours (Nystrom's extension).

    The weights fall to zero at the first row that is not a neighbour, so the answer does not jump
    when two rows are equally near.
    """

    def learn(rows: Rows) -> Model:
        rows = rows.thinned(MOST_ROWS)
        extra = rows.unlabelled[evenly(len(rows.unlabelled), MOST_ROWS)]
        points = np.vstack([rows.x, extra])
        labels = np.append(
            hide_labels(rows.labels, labels_per_class, rows.seed), np.full(len(extra), UNLABELLED)
        )
        found = cluster(points, labels, neighbours, pull, rows.seed)
        placed = found.embedding / np.maximum(found.eigenvalues, 0.5)
        rim = min(neighbours, len(points) - 1)

        def logits(x: Doubles) -> Doubles:
            distances = euclidean_distances(x, points, squared=True)
            reach = np.partition(distances, rim, axis=1)[:, [rim]] * _MARGIN + _SLACK
            weights = np.maximum(reach - distances, 0)
            embedded = weights @ placed / weights.sum(axis=1, keepdims=True)
            return np.asarray(-euclidean_distances(embedded, found.centres, squared=True))

        def emit(graph: Graph, x: str) -> str:
            distances = graph.squared_distances(x, points)
            nearest = graph.op("TopK", distances, np.array([rim + 1]), axis=1, largest=0)
            last = graph.op("Gather", nearest, np.array([rim]), axis=1)
            reach = graph.op("Add", graph.op("Mul", last, _MARGIN), _SLACK)
            weights = graph.op("Max", graph.op("Sub", reach, distances), 0.0)
            embedded = graph.op("Div", graph.op("MatMul", weights, placed), graph.row_sums(weights))
            return graph.op("Neg", graph.squared_distances(embedded, found.centres))

        return Model(logits, emit)

    return scaled(learn)


def hide_labels(labels: Indices, kept_per_class: int | None, seed: int) -> Indices:
    """All but a random few of each class become UNLABELLED."""
    if kept_per_class is None:
        return labels
    generator, few = np.random.default_rng(seed), labels.copy()
    for own in rows_by_code(labels):
        few[generator.permutation(own)[kept_per_class:]] = UNLABELLED
    return few
