"""A trained model. It answers through its exported form, so what is measured is what will run."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rigwatch_models.arrays import Doubles
from rigwatch_models.bundles.bundle import Bundle
from rigwatch_models.bundles.predictions import Predictions
from rigwatch_models.bundles.saving import save_bundle
from rigwatch_models.errors import ModelError
from rigwatch_models.training.classifiers.classifier import Classifier
from rigwatch_models.training.examples import Examples
from rigwatch_models.training.notes import TextTable


def predict(bundle: Bundle, examples: Examples) -> Predictions:
    """The bundle's answers, with a bounded part of the features in memory at a time."""
    parts = [bundle.predict(p.features, p.speeds_rpm, p.loads_percent) for p in examples.parts()]

    def joined(arrays: list[Doubles | None]) -> Doubles | None:
        held = [array for array in arrays if array is not None]
        return np.concatenate(held) if held else None

    return Predictions(
        parts[0].classes,
        joined([part.probabilities for part in parts]),
        np.concatenate([part.severity for part in parts]),
        joined([part.anomaly_score for part in parts]),
        [cause for part in parts for cause in part.causes],
    )


def check_destination(folder: Path, replace: bool) -> None:
    """The folder must be new or empty. With `replace`, it may also hold a bundle."""
    nearest = next(
        path for path in (folder.absolute(), *folder.absolute().parents) if path.exists()
    )
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise ModelError(f"{nearest}: not a folder that can be written; give --out another path")
    if not folder.exists() or not any(folder.iterdir()):
        return
    if not (folder / "model.yaml").is_file():
        raise ModelError(f"{folder}: exists and is not a bundle; give --out a new folder")
    if not replace:
        raise ModelError(f"{folder}: already holds a bundle; add --force to replace it")


@dataclass(frozen=True)
class Fitted:
    bundle: Bundle
    chosen: str = ""  # what a search chose
    notes: Sequence[TextTable] = ()
    classifier: Classifier | None = None

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.bundle.spec.labels))

    @property
    def importances(self) -> Doubles | None:
        return self.classifier.importances if self.classifier else None

    def predict(self, examples: Examples) -> Predictions:
        return predict(self.bundle, examples)

    def export(self, folder: Path, replace: bool = False) -> Bundle:
        """Write the bundle. Other files in the folder stay."""
        check_destination(folder, replace)
        save_bundle(self.bundle, folder)
        return Bundle(folder, self.bundle.spec)
