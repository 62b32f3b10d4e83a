import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn import metrics

from rigwatch_models.training.metrics import (
    area_under_roc,
    confusion_matrix,
    precision_recall_f,
    severity_error,
)
from rigwatch_models.training.temperature import (
    calibration_error,
    temperature_of,
)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=2, max_size=40))
def test_class_figures_equal_scikit_learn(pairs):
    true, named = np.array(pairs).T
    confusion = confusion_matrix(true, named, 4)
    assert (confusion == metrics.confusion_matrix(true, named, labels=range(4))).all()
    expected = metrics.precision_recall_fscore_support(
        true, named, labels=range(4), zero_division=np.nan
    )
    np.testing.assert_allclose(precision_recall_f(confusion), expected[:3])


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 5)), min_size=1, max_size=40))
def test_auc_with_ties_equals_scikit_learn(pairs):
    positive, scores = (np.array(column) for column in zip(*pairs, strict=True))
    found = area_under_roc(positive, scores.astype(float))
    if positive.all() or not positive.any():
        assert np.isnan(found)
    else:
        assert found == pytest.approx(metrics.roc_auc_score(positive, scores))


def test_severity_error_skips_windows_without_one():
    error = severity_error(np.array([0, 10, 20, np.nan, 5]), np.array([1, 8, 26, 3, np.nan]))
    assert (error.windows, error.mae, error.medae) == (3, 3, 2)
    assert error.mse == pytest.approx(41 / 3)
    assert severity_error(np.array([np.nan]), np.array([1.0])) is None


@pytest.mark.parametrize("exaggeration", [0.3, 1, 4])
def test_the_temperature_undoes_a_known_exaggeration(exaggeration):
    generator = np.random.default_rng(0)
    logits = generator.normal(0, 2, (5000, 4))
    labels = (logits + generator.gumbel(size=logits.shape)).argmax(axis=1)
    stated = softmax(logits * exaggeration, axis=1)
    assert temperature_of(np.log(stated), labels) == pytest.approx(exaggeration, rel=0.06)
    error = calibration_error(stated.max(axis=1), stated.argmax(axis=1) == labels)
    assert (error < 0.03) == (exaggeration == 1)


def test_a_few_right_answers_do_not_prove_certainty():
    labels = np.arange(8) % 2
    logits = 50 * np.eye(2)[labels]
    assert softmax(logits[0] / temperature_of(logits, labels))[0] == pytest.approx(0.9, abs=0.01)
