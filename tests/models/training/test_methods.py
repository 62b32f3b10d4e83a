import numpy as np
import pytest
from scipy.signal import resample_poly

from daq_service.datasets.loading import load_examples
from daq_service.datasets.request import DatasetRequest
from daq_service.settings.bundles import load_bundle
from rigwatch_models.errors import ModelError
from rigwatch_models.training import dcnn, one_class
from rigwatch_models.training.methods import fit
from rigwatch_models.training.options import Options
from tests.toy_machine import RATE, STATES, WINDOW, score, vibration

CLASSIFIERS = ["wpd-dcnn", "fda"]


@pytest.mark.parametrize("method", CLASSIFIERS)
@pytest.mark.parametrize("label", STATES)
def test_an_unseen_speed_gets_its_label_and_severity(trained, method, label):
    results = score(load_bundle(trained(method)), vibration(label, 720), rpm=720)
    assert np.mean([result.label == label for result in results]) >= 0.9
    severities = [result.severity for result in results if result.status == "ok"]
    assert np.median(severities) == pytest.approx(STATES[label][0], abs=0.2)


@pytest.mark.parametrize("method", CLASSIFIERS)
def test_what_is_not_this_machine_is_withheld(trained, method):
    bundle, own = load_bundle(trained(method)), vibration("pit1", 720)
    noise = np.random.default_rng(0).standard_normal(len(own))
    hum = np.sin(2 * np.pi * 50 * np.arange(len(own)) / RATE)
    for x in (noise * own.std(), hum, own * 100, own * 0, own * 1e37, own * np.nan):
        results = score(bundle, x)
        assert {(r.status, r.label, r.severity) for r in results} == {("unfamiliar", None, None)}


@pytest.mark.parametrize("method", ["fda", "esn-vae"])
def test_a_speed_or_load_well_outside_training_is_withheld(trained, method):
    bundle, x = load_bundle(trained(method)), vibration("healthy", 720, 0.2)
    assert score(bundle, x, rpm=900, load=40)[0].status == "ok"
    assert score(bundle, x, rpm=1500)[0].detail == "speed 1500 rpm; trained on 600 to 840"
    assert score(bundle, x, load=90)[0].detail == "load 90 %; trained on 30 to 30"


def test_another_rate_and_unit_give_the_same_answers(trained):
    bundle, x = load_bundle(trained("wpd-dcnn")), vibration("pit3", 720)
    converted = score(bundle, 9.80665 * resample_poly(x, 4, 1), 4 * RATE, "m/s^2")
    expected = [result.severity for result in score(bundle, x)]
    assert [result.severity for result in converted] == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("method", ["esn-vae", "esn-svm"])
def test_a_detector_passes_health_and_flags_faults_it_never_saw(trained, method):
    bundle = load_bundle(trained(method))
    assert max(r.anomaly_score for r in score(bundle, vibration("healthy", 720))) < 1
    for label in ("pit1", "crack2"):
        assert min(r.anomaly_score for r in score(bundle, vibration(label, 720))) > 1


@pytest.mark.parametrize("method", ["wpd-dcnn", "fda", "esn-vae"])
def test_a_window_s_result_does_not_depend_on_its_batch(trained, method):
    bundle = load_bundle(trained(method))
    x = np.concatenate([vibration("pit1", 720)[: 9 * WINDOW], np.full(WINDOW, np.nan)])
    assert score(bundle, x) == [score(bundle, window)[0] for window in x.reshape(-1, WINDOW)]


def test_training_features_are_the_live_ones(campaign, trained):
    bundle = load_bundle(trained("wpd-dcnn"))
    examples = load_examples([campaign], DatasetRequest(where=("file=pit1_720.npy",)), like=bundle)
    predictions = bundle.predict(examples.features, examples.speeds_rpm, examples.loads_percent)
    assert predictions.results() == score(bundle, vibration("pit1", 720), rpm=720, load=30)


@pytest.fixture
def images(campaign, monkeypatch):
    """For fits whose accuracy does not matter."""
    monkeypatch.setattr(dcnn, "STEPS", (5, 5))
    monkeypatch.setattr(dcnn, "PRETRAINING_STEPS", 3)
    return load_examples([campaign], DatasetRequest("wavelet-image", window=WINDOW))


def test_the_seed_and_pre_training_decide_the_model(images):
    choices = [Options(), Options(), Options(seed=1), Options(pretrain=False)]
    networks = [fit("wpd-dcnn", images, each).bundle.files["model.onnx"] for each in choices]
    assert networks[0] == networks[1]
    assert len(set(networks)) == 3


def test_an_export_that_disagrees_is_refused(images, monkeypatch):
    honest = one_class.SupportVectors.scores
    monkeypatch.setattr(one_class.SupportVectors, "scores", lambda *a: 1.01 * honest(*a))
    with pytest.raises(ModelError, match="exported model differs"):
        fit("esn-svm", images)


def test_training_sets_that_cannot_work_are_refused(campaign):
    examples = load_examples([campaign], DatasetRequest(window=WINDOW))
    faulty = examples.take(examples.labels != "healthy")
    for method, given, cause in [
        ("fda", examples.take(examples.labels == "pit1"), "needs two classes"),
        ("esn-vae", faulty, "name one of crack2, pit1, pit3 with --healthy"),
        ("esn-vae", examples.take(slice(5)), "too few"),
        ("wpd-dcnn", examples, "reads the wavelet image"),
        ("wpd-cnn", examples, "did you mean wpd-dcnn"),
    ]:
        with pytest.raises(ModelError, match=cause):
            fit(method, given)
    assert fit("esn-svm", faulty, Options(healthy=("pit1",))).bundle.spec.output == "anomaly_score"
