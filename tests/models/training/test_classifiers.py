from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rigwatch_models.errors import ModelError
from rigwatch_models.training.classifiers.classifier import Classifier
from rigwatch_models.training.classifiers.model import Rows
from rigwatch_models.training.graph import Graph
from rigwatch_models.training.methods import METHODS, find_method
from rigwatch_models.training.options import Options

CLASSIFIERS = [name for name, method in METHODS.items() if method.search]
NAMES = [f"{wavelet}_{band:02}" for wavelet in ("db7", "sym3") for band in range(4)]
QUICK = {"mlp-search": {"layers": 2, "units": 5, "folds": 3}, "aggregate": {"folds": 2}}


def energies(classes, rows, seed, gap=4.0):
    """Class c is louder in band c of db7. The sym3 bands are noise."""
    generator = np.random.default_rng(seed)
    labels = np.arange(rows) % classes
    logs = generator.normal(size=(rows, 8)) + gap * np.eye(8)[labels]
    return (1e-4 * np.exp(logs)).astype(np.float32), labels


def table(x, labels, groups=None, names=NAMES, seed=0):
    x = x.astype(np.float32).astype(np.float64)
    groups = np.arange(len(x)) if groups is None else groups
    return Rows(x, labels, groups, None, tuple(names), x[:0], seed)


def make_classifier(name, rows, classes="0123", **settings):
    options = Options(seed=rows.seed).with_settings(settings)
    method = find_method(name, options)
    return Classifier(method.search, method.criterion, options, rows, classes)


def fitted(name, x, labels, groups=None, seed=0, names=NAMES, **settings):
    rows = table(x, labels, groups, names, seed)
    return make_classifier(name, rows, **QUICK.get(name, {}) | settings)


def in_onnx_runtime(classifier, x):
    exported = classifier.to_onnx()
    onnx.checker.check_model(exported, full_check=True)
    session = onnxruntime.InferenceSession(exported)
    return session.run(["probabilities"], {"features": x})[0]


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_each_learns_and_runs_the_same_in_onnx_runtime(name, classes):
    classifier = fitted(name, *energies(classes, 120, seed=1))
    x, labels = energies(classes, 300, seed=2)
    assert (classifier.probabilities(x).argmax(axis=1) == labels).mean() > 0.85
    wild = np.vstack([x, x * 1e6, x * 1e-6, np.zeros_like(x[:1]), -x[:5]])
    np.testing.assert_allclose(
        in_onnx_runtime(classifier, wild), classifier.probabilities(wild), atol=1e-4
    )
    assert classifier.importances.sum() == pytest.approx(1)
    assert classifier.importances.argmax() < classes


@pytest.mark.parametrize("name", ["fda", "svm", "forest", "pnn"])
def test_confidence_matches_accuracy_when_classes_overlap(name):
    classifier = fitted(name, *energies(3, 450, seed=1, gap=1.3))
    x, labels = energies(3, 3000, seed=2, gap=1.3)
    found = classifier.probabilities(x)
    accuracy = (found.argmax(axis=1) == labels).mean()
    assert 0.6 < accuracy < 0.8
    assert found.max(axis=1).mean() == pytest.approx(accuracy, abs=0.06)


@pytest.mark.parametrize("name", ["wpd-forest", "svm", "pnn"])
def test_validation_is_not_fooled_by_a_recordings_own_windows(name):
    """Labels mean nothing here, but each recording is easy to recognise."""
    generator = np.random.default_rng(0)
    groups = np.arange(400) // 10
    x = np.exp(generator.normal(size=(40, 8))[groups] + generator.normal(0, 0.01, (400, 8)))
    classifier = fitted(name, x, groups % 2, groups)
    assert float(classifier.notes[0].rows[0][1].rstrip(" %")) > 20
    new = np.exp(generator.normal(size=(200, 8)))
    assert classifier.probabilities(new).max(axis=1).mean() < 0.75


def test_the_wavelet_search_drops_the_useless_wavelet():
    assert " of db7, " in fitted("wpd-forest", *energies(4, 120, seed=1, gap=9)).chosen


def test_auto_keeps_the_head_of_its_ranking_and_finds_a_curved_boundary():
    x = np.random.default_rng(0).normal(size=(600, 2))
    labels = (x[:, 0] * x[:, 1] > 0).astype(int)
    classifier = fitted("auto", x[:300], labels[:300], names=["a", "b"])
    ranking = classifier.notes[-1].rows
    losses = [float(row[-1]) for row in ranking]
    assert losses == sorted(losses)
    assert losses[-1] > 0.6
    assert classifier.chosen.startswith(ranking[0][0])
    assert (classifier.probabilities(x[300:]).argmax(axis=1) == labels[300:]).mean() > 0.93


def test_auto_keeps_the_mean_when_two_operating_points_are_all_it_has():
    rows = replace(table(*energies(3, 60, seed=1)), conditions=np.arange(60) // 30)
    classifier = make_classifier("auto", rows, trees=15)
    assert classifier.chosen.startswith("mean of ")
    assert classifier.chosen.count(";") == 4
    assert "the mean is kept" in classifier.notes[0].title


def test_a_far_class_does_not_flatten_the_confidence_between_near_ones():
    labels = np.arange(900) % 3
    x = np.random.default_rng(0).normal(np.array([0, 6, 3000])[labels])[:, None]
    found = fitted("fda", x[:300], labels[:300], names=["a"]).probabilities(x[300:])
    assert (found.argmax(axis=1) == labels[300:]).mean() > 0.99
    assert found.max(axis=1).mean() > 0.97


def test_the_shape_transform_ignores_a_change_of_level():
    x, labels = energies(3, 90, seed=1, gap=1)
    classifier = fitted("fda", x, labels, transform="shape")
    np.testing.assert_allclose(
        classifier.probabilities(64 * x), classifier.probabilities(x), atol=1e-6
    )


def test_the_threshold_moves_the_decision_on_the_positive_class():
    x, labels = energies(2, 200, seed=1, gap=1)
    chosen = {"classes": ["bad", "good"], "positive": "bad"}
    plain = fitted("forest", x, labels, trees=30, **chosen)
    eager = fitted("forest", x, labels, trees=30, threshold=0.2, **chosen)
    new = energies(2, 200, seed=2, gap=1)[0]
    assert eager.chosen.endswith("the positive class is bad")
    named_bad = in_onnx_runtime(eager, new).argmax(axis=1) == 0
    assert (named_bad == (plain.probabilities(new)[:, 0] > 0.2)).all()


@pytest.mark.parametrize("name", ["forest", "mlp"])
def test_the_seed_decides_the_model(name):
    data = energies(3, 60, seed=1)
    first, again, other = (fitted(name, *data, seed=seed).to_onnx() for seed in (5, 5, 6))
    assert first == again != other


@pytest.mark.parametrize("name", CLASSIFIERS)
@settings(max_examples=4)
@given(sizes=st.lists(st.integers(1, 4), min_size=1, max_size=2), seed=st.integers(0, 99))
def test_tiny_tables_with_ties_and_constant_columns_train(name, sizes, seed):
    labels = np.repeat(np.arange(len(sizes) + 1), [2, *sizes])
    x = np.random.default_rng(seed).integers(0, 2, (len(labels), 3)).astype(np.float32)
    x[:, 0], x[0, 1] = 7, 5
    quick = {"trees": 15} if name in ("forest", "wpd-forest", "auto") else {}
    classifier = fitted(name, x, labels, names=["a", "b", "c"], **quick)
    np.testing.assert_allclose(in_onnx_runtime(classifier, x).sum(axis=1), 1, atol=1e-5)


def test_an_export_that_differs_is_refused(monkeypatch):
    classifier = fitted("fda", *energies(3, 60, seed=1))
    monkeypatch.setattr(Graph, "affine", lambda graph, x, w, _: graph.op("MatMul", x, w))
    with pytest.raises(ModelError, match="differs from the trained one"):
        classifier.to_onnx()


@pytest.mark.parametrize(
    ("name", "given_settings", "message"),
    [
        ("aggregate", {"rul": "vote"}, "did you mean rule"),
        ("aggregate", {"rule": "most"}, "'mean', 'median' or 'vote'"),
        ("fda", {"rule": "vote"}, "does not apply to fda"),
        ("fda", {"pretrain": "false"}, "unknown key"),
        ("fda", {"threshold": "nan"}, "finite"),
        ("fda", {"threshold": "0.3"}, "needs two classes"),
    ],
)
def test_a_wrong_setting_is_named(name, given_settings, message):
    with pytest.raises(ModelError, match=message):
        fitted(name, *energies(3, 30, seed=1), **given_settings)


def test_a_missing_value_is_named():
    x, labels = energies(2, 30, seed=1)
    x[3, 5] = np.nan
    with pytest.raises(ModelError, match="sym3_01 is missing or infinite"):
        fitted("fda", x, labels)
