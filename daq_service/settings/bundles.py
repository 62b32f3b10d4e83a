"""Opening a bundle's folder."""

from pathlib import Path

from daq_service.errors import InputError
from daq_service.settings.document import load_document
from rigwatch_models import bundles
from rigwatch_models.bundles.bundle import Bundle, BundleSpec

STARTERS = Path(bundles.__file__).resolve().parent / "starters"
STARTER_PREFIX = "starter:"


def load_bundle(path: Path | str) -> Bundle:
    """`path` is the folder, its model.yaml, or `starter:NAME` for one that ships with rigwatch."""
    folder = Path(path)
    if folder.name.startswith(STARTER_PREFIX):
        folder = STARTERS / folder.name.removeprefix(STARTER_PREFIX)
    elif folder.name == "model.yaml":
        folder = folder.parent
    if not (folder / "model.yaml").is_file():
        cause = "holds no model.yaml" if folder.exists() else "no such folder"
        raise InputError(f"{path}: {cause}; give the folder that `rigwatch train --out` wrote")
    return Bundle(folder, load_document(folder / "model.yaml", BundleSpec))
