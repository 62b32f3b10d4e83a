"""The training methods, and the steps from examples to a fitted model."""

import io
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from rigwatch_models.arrays import Doubles, Floats
from rigwatch_models.bundles.bundle import Bundle
from rigwatch_models.bundles.spec import FORMAT_VERSION, BundleSpec, Training
from rigwatch_models.errors import ModelError, suggestion
from rigwatch_models.training.classifiers import tuning
from rigwatch_models.training.classifiers.aggregate import search_aggregates
from rigwatch_models.training.classifiers.classifier import Classifier, Search
from rigwatch_models.training.classifiers.forest_search import plain_forest, wavelet_forest
from rigwatch_models.training.classifiers.model import Rows
from rigwatch_models.training.classifiers.network_search import search_networks
from rigwatch_models.training.examples import Examples
from rigwatch_models.training.fitted import Fitted
from rigwatch_models.training.graph import checked_export
from rigwatch_models.training.notes import TextTable, percent
from rigwatch_models.training.options import SETTINGS, Criterion, OnProgress, Options, silent
from rigwatch_models.training.splits import Column, Fold, codes
from rigwatch_models.training.states import States, find_states, healthy_rows
from rigwatch_models.training.temperature import temperature_of
from rigwatch_models.training.thresholds import (
    fit_familiarity,
    held_out_folds,
    limit_over,
    operating_points,
)

MIN_HEALTHY = 20
MOST_FINGERPRINTS = 20_000
MOST_FEATURES = 20_000
LOW_CONFIDENCE = 0.85  # a lower mean confidence on the training data causes a second fit
MIN_GAIN = 0.1  # what that fit must gain to be kept


@dataclass(frozen=True)
class Method:
    """A method has a `search` or is a `detector`, except for the image network."""

    search: Search | None = None  # finds a classifier of features held in memory
    settings: tuple[str, ...] = ()  # the keys of `--set` that it reads
    criterion: Criterion = "error"  # what its search compares by default
    detector: bool = False  # it learns from healthy windows alone; see one_class.DETECTORS
    front_end: str = "wavelet-energies"  # the default
    uses_unlabelled: bool = False


_BASIC = ("transform", "positive", "threshold")
_RANKED = (*_BASIC, "criterion", "folds")
METHODS = {
    "wpd-dcnn": Method(front_end="wavelet-image"),
    "esn-vae": Method(detector=True, front_end="reservoir"),
    "esn-svm": Method(detector=True, front_end="reservoir"),
    "wpd-forest": Method(wavelet_forest, (*_BASIC, "trees")),
    "mlp": Method(tuning.mlp, (*_RANKED, "layers", "units")),
    "pnn": Method(tuning.pnn, _RANKED),
    "fda": Method(tuning.fda, _RANKED),
    "forest": Method(plain_forest, (*_BASIC, "trees")),
    "svm": Method(tuning.svm, _RANKED),
    "aggregate": Method(search_aggregates, (*_RANKED, "rule", "members", "test_share"), "f"),
    "mlp-search": Method(search_networks, (*_RANKED, "layers", "units", "trainer")),
    "ile-cskm": Method(
        tuning.ile_cskm, (*_RANKED, "neighbours", "pull", "labels_per_class"), uses_unlabelled=True
    ),
    # A recording's windows are right or wrong together, so over a few recordings the error count
    # ranks different learners by chance. Log-loss also measures how narrowly each was right.
    "auto": Method(tuning.auto, (*_RANKED, "trees", "members"), "log-loss"),
}


def find_method(name: str, options: Options) -> Method:
    """Refuses an unknown name, and a setting that the method would ignore."""
    if name not in METHODS:
        raise ModelError(f"there is no method {name!r}; {suggestion(name, METHODS)}")
    read = METHODS[name].settings
    if unread := options.model_fields_set.intersection(SETTINGS).difference(read):
        remedy = f"it takes {', '.join(sorted(read))}" if read else "leave it out"
        raise ModelError(f"--set {min(unread)} does not apply to {name}; {remedy}")
    return METHODS[name]


def fit(
    method: str, examples: Examples, options: Options | None = None, progress: OnProgress = silent
) -> Fitted:
    """Everything, thresholds and calibration included, comes from `examples` alone."""
    options = options or Options()
    traits = find_method(method, options)
    width = examples.feature_store.width
    if (traits.search or traits.detector) and width > MOST_FEATURES:
        raise ModelError(
            f"{width} features are over {method}'s limit of {MOST_FEATURES}; "
            "use fewer channels or columns, or another --front-end"
        )
    unlabelled = examples.take(examples.labels == "")
    examples = examples.take(examples.labels != "")
    if not len(examples):
        raise ModelError("no example has a label; label a few of each class")
    if traits.detector:
        healthy = examples.take(healthy_rows(examples, options))
        return _fit_detector(method, healthy, options, progress)

    states = find_states(examples)
    if len(states.labels) < 2:
        raise ModelError(
            f"a classifier needs two classes, and there is only {states.labels[0]!r}; add "
            "recordings of another state, or learn this one alone with --method esn-vae"
        )
    points = operating_points(examples, options)
    fitted = _fit_classifier(method, examples, unlabelled, states, points, options, progress)
    if points is None or options.hold_out is not None:
        return fitted
    # A model that fails at the operating points held out is calibrated to low confidence. Its
    # severity then lies near the middle of the scale, even at the points that it was trained on.
    if (confidence := _confidence(fitted, examples)) >= LOW_CONFIDENCE:
        return fitted
    local = _fit_classifier(method, examples, unlabelled, states, None, options, silent)
    if _confidence(local, examples) >= confidence + MIN_GAIN:
        fitted, remedy = local, "it is calibrated for those it was trained on, so use it only there"
    else:
        remedy = "its severities lean to the middle of the scale, so record each point repeatedly"
    rows = ((percent(confidence), remedy),)
    title = "Caution: the model was unsure at speeds and loads that were held out"
    return replace(fitted, notes=[*fitted.notes, TextTable(title, ("confidence", "remedy"), rows)])


def _confidence(fitted: Fitted, examples: Examples) -> float:
    probabilities = fitted.predict(examples.sample(500)).probabilities
    assert probabilities is not None
    return float(probabilities.max(axis=1).mean())


def _fit_classifier(
    method: str,
    examples: Examples,
    unlabelled: Examples,
    states: States,
    points: Column | None,
    options: Options,
    progress: OnProgress,
) -> Fitted:
    """Validation holds out `points`, or without them whole recordings."""
    folds = held_out_folds(examples, states.targets, points, options)
    traits, classifier = METHODS[method], None
    if traits.search is None:
        network, scores = _fit_dcnn(examples, states, folds, options, progress)
    else:
        rows = Rows(
            examples.features.astype(np.float64),
            states.targets,
            codes(examples.groups),
            points,
            examples.feature_names,
            unlabelled.features.astype(np.float64),
            options.seed % 2**32,
        )
        classifier = Classifier(traits.search, traits.criterion, options, rows, states.labels)
        network, scores = classifier.to_onnx(), {}
        progress(1.0)
    familiarity, threshold = fit_familiarity(examples, states.targets, folds)
    arrays = io.BytesIO()
    np.savez(arrays, **asdict(familiarity))
    keys = {
        "labels": states.labels,
        "severities": states.severities,
        "families": states.families,
        "severity_unit": states.severity_unit or options.severity_unit,
        "familiar": {"file": "familiar.npz", "threshold": threshold},
        "scores": scores,
    }
    files = {"model.onnx": network, "familiar.npz": arrays.getvalue()}
    bundle = _bundle(method, examples, options, files, keys)
    if classifier is None:
        return Fitted(bundle)
    return Fitted(bundle, classifier.chosen, classifier.notes, classifier)


def _fit_dcnn(
    examples: Examples, states: States, folds: list[Fold], options: Options, progress: OnProgress
) -> tuple[bytes, dict[str, float]]:
    """A trial fit without one fold gives the temperature and a score. The final fit uses all."""
    from rigwatch_models.training.dcnn import fit_network

    def half(share: float) -> None:
        progress(share / 2)

    fold, targets = folds[len(folds) // 2], states.targets
    trial = fit_network(examples.take(fold.train), targets[fold.train], options, half)
    parts = examples.take(fold.test).parts()
    held_out = np.concatenate([trial.probabilities(part.features) for part in parts])
    network = fit_network(examples, targets, options, half)
    network.apply_temperature(temperature_of(np.log(held_out + 1e-30), targets[fold.test]))
    right = np.array(states.labels)[held_out.argmax(axis=1)] == examples.labels[fold.test]
    scores = {"validation_accuracy": round(float(right.mean()), 4)}
    return _checked(network.to_onnx(), network.probabilities, examples), scores


def _fit_detector(method: str, healthy: Examples, options: Options, progress: OnProgress) -> Fitted:
    # PyTorch takes seconds to import, and most methods do not need it.
    from rigwatch_models.training.one_class import DETECTORS

    if len(healthy) < MIN_HEALTHY:
        raise ModelError(
            f"{len(healthy)} healthy example(s) are too few to set a threshold; give "
            f"{MIN_HEALTHY} or more, by adding recordings or with a shorter --window"
        )
    detector = DETECTORS[method]
    features, held_out = healthy.features, []
    points = operating_points(healthy, options)
    folds = held_out_folds(healthy, np.zeros(len(healthy), np.intp), points, options)
    for fold in folds:
        held_out.append(detector(features[fold.train], options.seed).scores(features[fold.test]))
        progress(1 / (len(folds) + 1))
    final, threshold = detector(features, options.seed), limit_over(held_out)
    false_alarms = float((np.concatenate(held_out) > threshold).mean())
    files = {"model.onnx": _checked(final.to_onnx(), final.scores, healthy)}
    keys = {
        "output": "anomaly_score",
        "anomaly_threshold": threshold,
        "scores": {"validation_false_alarms": round(false_alarms, 4)},
    }
    return Fitted(_bundle(method, healthy, options, files, keys))


def _checked(network: bytes, trained: Callable[[Floats], Doubles], examples: Examples) -> bytes:
    return checked_export(network, trained, examples.sample(64).features, examples.front_end.shape)


def _bundle(
    method: str, examples: Examples, options: Options, files: dict[str, bytes], keys: dict[str, Any]
) -> Bundle:
    if examples.signal.front_end.reservoir and examples.reservoir is not None:
        weights = io.BytesIO()
        np.save(weights, examples.reservoir)
        files[examples.signal.front_end.reservoir] = weights.getvalue()
    training = Training(
        speed_rpm=_span(examples.speeds_rpm),
        load_percent=_span(examples.loads_percent),
        windows=len(examples),
        seed=options.seed,
        fingerprints=" ".join(np.unique(examples.fingerprints)[:MOST_FINGERPRINTS]),
    )
    spec = BundleSpec(
        **dict(examples.signal),
        format_version=FORMAT_VERSION,
        method=method,
        simulated=examples.simulated,
        training=training,
        **keys,
    )
    return Bundle(Path(method), spec, files)


def _span(values: Doubles) -> tuple[float, float] | None:
    known = values[~np.isnan(values)]
    return (round(float(known.min()), 1), round(float(known.max()), 1)) if len(known) else None
