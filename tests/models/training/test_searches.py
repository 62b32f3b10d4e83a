"""The parts of the searching methods, against closed forms and other libraries."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.manifold import spectral_embedding
from sklearn.neighbors import kneighbors_graph

from rigwatch_models.bundles.network import Network
from rigwatch_models.training.classifiers.aggregate import combine, members
from rigwatch_models.training.classifiers.discriminants import fisher
from rigwatch_models.training.classifiers.eigenmaps import UNLABELLED, cluster, hide_labels
from rigwatch_models.training.classifiers.model import Rows
from rigwatch_models.training.classifiers.network import Objective
from rigwatch_models.training.classifiers.trainers import TRAINERS, stopped_early
from rigwatch_models.training.graph import Graph
from tests.models.training.test_classifiers import make_classifier, table


def blobs(classes, rows, features=4):
    labels = np.arange(rows) % classes
    x = np.random.default_rng(0).normal(size=(rows, features)) + 2 * np.eye(features)[labels]
    x = x.astype(np.float32).astype(np.float64)
    return Rows(x, labels, np.arange(rows), None, tuple("abcd"), x[:0], 0)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", members(4))
def test_each_of_the_eleven_members_learns_and_exports(name, classes):
    rows = blobs(classes, 300)
    model = members(4)[name](rows.take(np.arange(150)))
    expected = softmax(model.logits(rows.x[150:]), axis=1)
    assert (expected.argmax(axis=1) == rows.labels[150:]).mean() > 0.72
    graph = Graph()
    exported = graph.finish(graph.op("Softmax", model.emit(graph, graph.features)), (4,), classes)
    found = Network(exported, (4,), None)(rows.x[150:].astype(np.float32))
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize(("rule", "expected"), [("mean", 0.33), ("median", 0.18), ("vote", 0.315)])
def test_the_three_rules(rule, expected):
    faulty = np.array([0.06, 0.9, 0.16, 0.2])
    stacked = np.stack([1 - faulty, faulty], axis=1)[:, None]
    np.testing.assert_allclose(combine(rule, stacked, 1), [[1 - expected, expected]], atol=1e-5)


@pytest.mark.parametrize("rule", ["mean", "median", "vote"])
def test_an_aggregate_keeps_its_rule_and_is_reported_on_unseen_rows(rule):
    rows = blobs(2, 200)
    classifier = make_classifier("aggregate", rows, rule=rule, folds=2)
    classifier.to_onnx()
    search, unseen = classifier.notes
    assert classifier.chosen.startswith(f"{rule} of ")
    assert "2047 subsets" in search.title
    assert len(search.rows) == 12
    assert unseen.title == "On 20 rows that the search never saw"


def test_the_linear_discriminant_equals_scikit_learn():
    rows = blobs(3, 90)
    expected = LinearDiscriminantAnalysis(solver="lsqr").fit(rows.x, rows.labels)
    found = softmax(fisher(0, own_covariance=False)(rows).logits(rows.x), axis=1)
    np.testing.assert_allclose(found, expected.predict_proba(rows.x), atol=1e-6)


@pytest.mark.parametrize("features", [4, 60])
def test_the_shrunk_discriminant_equals_its_formula_with_more_features_than_rows_too(features):
    rows = blobs(3, 30, features)
    x = (rows.x - rows.x.mean(axis=0)) / rows.x.std(axis=0)
    expected = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.3).fit(x, rows.labels)
    found = fisher(0.3, own_covariance=False)(rows).logits(rows.x)
    np.testing.assert_allclose(
        np.diff(found, axis=1), np.diff(expected.decision_function(x), axis=1), atol=1e-5
    )


def test_the_networks_derivatives_equal_finite_differences():
    rows = blobs(3, 12)
    objective = Objective((4, 5, 3, 3), rows.x, rows.labels)
    weights = objective.initial(0)
    np.testing.assert_allclose(
        objective.gradient(weights), approx_fprime(weights, objective.loss), atol=1e-5
    )
    dense = approx_fprime(weights, lambda at: objective.jacobian(at).residuals)
    jacobian = objective.jacobian(weights)
    np.testing.assert_allclose(jacobian.gram(True), dense @ dense.T, atol=1e-5)
    np.testing.assert_allclose(jacobian.gram(False), dense.T @ dense, atol=1e-5)
    np.testing.assert_allclose(
        jacobian.times(objective.layers(weights)), dense @ weights, atol=1e-5
    )


@pytest.mark.parametrize("hidden", [(6,), (12, 12)], ids=["fewer weights", "fewer rows"])
@pytest.mark.parametrize("trainer", TRAINERS)
def test_each_trainer_solves_exclusive_or(trainer, hidden):
    x = np.random.default_rng(0).uniform(-1, 1, (150, 2))
    objective = Objective((2, *hidden, 2), x, (x[:, 0] * x[:, 1] > 0).astype(int))
    steps, limit = TRAINERS[trainer]
    *_, weights = islice(steps(objective, objective.initial(0)), limit)
    assert objective.loss(weights) / 150 < 0.1


def test_bayesian_regularisation_does_not_learn_noise():
    generator = np.random.default_rng(0)
    objective = Objective((4, 20, 2), generator.uniform(-1, 1, (60, 4)), np.arange(60) % 2)
    losses = {
        name: objective.loss([*islice(TRAINERS[name][0](objective, objective.initial(0)), 40)][-1])
        for name in ("lm", "bayes")
    }
    assert losses["lm"] / 60 < 0.05
    assert losses["bayes"] / 60 > 0.4


def test_training_stops_after_six_bad_epochs_with_the_best_weights():
    class Watched:
        loss = staticmethod(float)

    epochs = iter([5, 3, 4, 2, 9, 9, 9, 9, 9, 9, 1])
    assert stopped_early(epochs, None, Watched) == 2
    assert list(epochs) == [1]


def test_the_network_search_covers_depths_widths_and_trainers():
    rows = blobs(2, 40)
    classifier = make_classifier("mlp-search", rows, folds=2)
    screened, best = classifier.notes
    names = {row[0] for row in screened.rows}
    assert names > {
        f"{layers} x {units} units, {trainer}"
        for layers in (1, 2, 3, 4)
        for units in (5, 10, 15, 20)
        for trainer in ("lm", "bayes", "rprop", "scg")
    }
    assert best.columns == ("candidate", "error", "F", "AUC", "log-loss")
    assert classifier.chosen.startswith(best.rows[0][0])


def test_without_pull_the_eigenmap_equals_scikit_learn():
    x = blobs(2, 80).x
    labels = np.append([0, 1], np.full(78, UNLABELLED))
    graph = kneighbors_graph(x, 8).toarray()
    expected = spectral_embedding(np.maximum(graph, graph.T), n_components=1, random_state=0)
    found = cluster(x, labels, pull=1).embedding
    assert abs(np.corrcoef(found[:, 0], expected[:, 0])[0, 1]) > 0.9999


def test_two_labels_a_class_follow_the_rings_and_extend_to_new_rows():
    generator = np.random.default_rng(0)
    labels, angle = np.arange(600) % 2, generator.uniform(0, 2 * np.pi, 600)
    x = (1 + 3 * labels[:, None]) * np.column_stack([np.cos(angle), np.sin(angle)])
    x += generator.normal(0, 0.05, x.shape)
    few = hide_labels(labels[:400], 2, seed=0)
    assert (few != UNLABELLED).sum() == 4
    assert (cluster(x[:400], few).labels == labels[:400]).all()

    rows = table(x[:12], labels[:12], names="ab")
    alone = make_classifier("ile-cskm", rows)
    helped = make_classifier("ile-cskm", replace(rows, unlabelled=x[:400]))
    right = [(c.probabilities(x[400:]).argmax(1) == labels[400:]).mean() for c in (alone, helped)]
    assert right[0] < 0.9 < 0.99 < right[1]
