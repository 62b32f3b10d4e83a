"""From examples to a fitted model, by the method's name."""

import io
from collections.abc import Callable
from dataclasses import asdict, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np

from rigwatch_models.arrays import Doubles, Floats
from rigwatch_models.bundles.bundle import Bundle
from rigwatch_models.bundles.network import Network
from rigwatch_models.bundles.spec import FORMAT_VERSION, BundleSpec, Training
from rigwatch_models.errors import ModelError
from rigwatch_models.training.classifiers.classifier import CLASSIFIERS, make_classifier
from rigwatch_models.training.examples import Examples
from rigwatch_models.training.fitted import Fitted
from rigwatch_models.training.notes import SearchTable, percent
from rigwatch_models.training.options import OnProgress, Options, silent
from rigwatch_models.training.splits import Column, Fold
from rigwatch_models.training.states import States, find_states, healthy_rows
from rigwatch_models.training.temperature import fit_temperature
from rigwatch_models.training.thresholds import (
    fit_familiarity,
    held_out_folds,
    limit_over,
    operating_points,
)

__all__ = ["METHODS", "ONE_CLASS", "default_front_end", "fit", "healthy_rows"]

ONE_CLASS = ("esn-vae", "esn-svm")
METHODS = ("wpd-dcnn", *ONE_CLASS, *CLASSIFIERS)

EXPORT_TOLERANCE = 1e-3
MIN_HEALTHY = 20
MOST_FINGERPRINTS = 20_000
MOST_FEATURES = 20_000
SURE = 0.85  # the mean confidence, on its own training data, under which a model gets a second fit
SURER = 0.1  # what that fit must gain to be kept


def default_front_end(method: str) -> str:
    if method not in METHODS:
        near = get_close_matches(method, METHODS)
        remedy = f"did you mean {near[0]}?" if near else f"use one of {', '.join(METHODS)}"
        raise ModelError(f"there is no method {method!r}; {remedy}")
    if method in ONE_CLASS:
        return "reservoir"
    return "wavelet-image" if method == "wpd-dcnn" else "wavelet-energies"


def fit(
    method: str, examples: Examples, options: Options | None = None, progress: OnProgress = silent
) -> Fitted:
    """Everything, thresholds and calibration included, comes from `examples` alone."""
    options = options or Options()
    default_front_end(method)
    if method not in CLASSIFIERS and (given := options.classifier.model_fields_set):
        raise ModelError(f"--set {min(given)} means nothing to {method}; leave it out")
    width = examples.feature_store.width
    if method != "wpd-dcnn" and width > MOST_FEATURES:
        raise ModelError(
            f"{width} features are over {method}'s limit of {MOST_FEATURES}; "
            "use fewer channels or columns, or another --front-end"
        )
    unlabelled = examples.take(examples.labels == "")
    examples = examples.take(examples.labels != "")
    if not len(examples):
        raise ModelError("no example has a label; label a few of each class")
    if method in ONE_CLASS:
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
    # A model that fails at the operating points held out is calibrated to doubt everything. Its
    # severity then lies near the middle of the scale even at the points that it knows.
    if (confidence := _confidence(fitted, examples)) >= SURE:
        return fitted
    local = _fit_classifier(method, examples, unlabelled, states, None, options, silent)
    if _confidence(local, examples) >= confidence + SURER:
        fitted, remedy = local, "it is calibrated for those it was trained on, so use it only there"
    else:
        remedy = "its severities lean to the middle of the scale, so record each point repeatedly"
    rows = ((percent(confidence), remedy),)
    title = "Caution: the model was unsure at speeds and loads that were held out"
    return replace(
        fitted, notes=[*fitted.notes, SearchTable(title, ("confidence", "remedy"), rows)]
    )


def _confidence(fitted: Fitted, examples: Examples) -> float:
    probabilities = fitted.predict(
        examples.take(slice(None, None, 1 + len(examples) // 500))
    ).probabilities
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
    if method == "wpd-dcnn":
        network, scores = _fit_dcnn(examples, states, folds, options, progress)
        return Fitted(_classifier(method, examples, states, folds, options, network, scores))
    classifier = make_classifier(method, options.classifier, options.seed).fit(
        examples.features,
        states.targets,
        examples.groups,
        names=examples.feature_names,
        conditions=points,
        unlabelled=unlabelled.features,
        classes=states.labels,
    )
    network = classifier.to_onnx().SerializeToString()
    bundle = _classifier(method, examples, states, folds, options, network, {})
    progress(1.0)
    return Fitted(bundle, classifier.chosen, classifier.notes, classifier)


def _fit_dcnn(
    examples: Examples, states: States, folds: list[Fold], options: Options, progress: OnProgress
) -> tuple[bytes, dict[str, float]]:
    """A rehearsal without one fold gives the temperature and a score; the real fit has all."""
    from rigwatch_models.training.dcnn import fit_network

    def half(share: float) -> None:
        progress(share / 2)

    fold, targets = folds[len(folds) // 2], states.targets
    rehearsal = fit_network(examples.take(fold.train), targets[fold.train], options, half)
    parts = examples.take(fold.test).parts()
    held_out = np.concatenate([rehearsal.probabilities(part.features) for part in parts])
    network = fit_network(examples, targets, options, half)
    network.apply_temperature(fit_temperature(held_out, targets[fold.test]))
    right = np.array(states.labels)[held_out.argmax(axis=1)] == examples.labels[fold.test]
    scores = {"validation_accuracy": round(float(right.mean()), 4)}
    return _agreeing(network.to_onnx(), network.probabilities, examples), scores


def _fit_detector(method: str, healthy: Examples, options: Options, progress: OnProgress) -> Fitted:
    from rigwatch_models.training.one_class import Autoencoder, SupportVectors

    if len(healthy) < MIN_HEALTHY:
        raise ModelError(
            f"{len(healthy)} healthy example(s) are too few to set a threshold; give "
            f"{MIN_HEALTHY} or more, by adding recordings or with a shorter --window"
        )
    detector = Autoencoder if method == "esn-vae" else SupportVectors
    features, held_out = healthy.features, []
    points = operating_points(healthy, options)
    folds = held_out_folds(healthy, np.zeros(len(healthy), np.intp), points, options)
    for fold in folds:
        held_out.append(detector(features[fold.train], options.seed).scores(features[fold.test]))
        progress(1 / (len(folds) + 1))
    final, threshold = detector(features, options.seed), limit_over(held_out)
    false_alarms = float((np.concatenate(held_out) > threshold).mean())
    files = {"model.onnx": _agreeing(final.to_onnx(), final.scores, healthy)}
    keys = {
        "output": "anomaly_score",
        "anomaly_threshold": threshold,
        "scores": {"validation_false_alarms": round(false_alarms, 4)},
    }
    return Fitted(_bundle(method, healthy, options, files, keys))


def _agreeing(network: bytes, trained: Callable[[Floats], Doubles], examples: Examples) -> bytes:
    """`network`, once ONNX Runtime has given the trained model's answers with it."""
    x = examples.take(slice(None, None, 1 + len(examples) // 64)).features
    x = np.vstack([x, (x + x[::-1]) / 2])  # rows in between are where a fault would show
    expected = trained(x).reshape(len(x), -1)
    found = Network(network, examples.front_end.shape, None)(x)
    if not (gap := np.max(abs(found - expected) / np.maximum(1, expected))) <= EXPORT_TOLERANCE:
        raise ModelError(
            f"the exported model differs from the trained one by {gap:.2g}; "
            "train with another --seed or --method"
        )
    return network


def _classifier(
    method: str,
    examples: Examples,
    states: States,
    folds: list[Fold],
    options: Options,
    network: bytes,
    scores: dict[str, float],
) -> Bundle:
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
    return _bundle(method, examples, options, files, keys)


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
