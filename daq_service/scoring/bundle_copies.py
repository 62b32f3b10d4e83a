"""Copies of bundles: in a run's folder, and in the data folder's cache, where workers load them.

The cache may be deleted at any time. This process holds each cached bundle in memory, and writes
it again when a worker misses it.
"""

from pathlib import Path

from daq_service.recording.folder import BUNDLES_FOLDER
from daq_service.settings.bundles import load_bundle
from rigwatch_models.bundles.bundle import Bundle
from rigwatch_models.bundles.saving import save_bundle
from rigwatch_models.names import model_hash, model_name

_cached: dict[str, Bundle] = {}  # by the folder of the copy


def copy_path(folder: Path, model: str) -> Path:
    """The folder has the bundle's name, because a bundle with no `name` is named after it."""
    return folder / BUNDLES_FOLDER / Path(model_hash(model)).name / Path(model_name(model)).name


def keep_bundle(bundle: Bundle, folder: Path) -> Path:
    """A copy under `folder` of the bundle as it was loaded, safe from changes to the original."""
    copy = copy_path(folder, bundle.id)
    if not (copy / "model.yaml").exists():
        save_bundle(bundle, copy)
    return copy


def cache_bundle(bundle: Bundle, data_dir: Path) -> str:
    """Returns the folder from which workers load it."""
    copy = str(keep_bundle(bundle, data_dir / "cache"))
    _cached[copy] = bundle
    return copy


def bundle_at(folder: str) -> Bundle:
    return _cached.get(folder) or load_bundle(folder)


def restore_cached(folder: str) -> None:
    """A folder that is not in this process's cache is left as it is. Raises OSError."""
    if bundle := _cached.get(folder):
        save_bundle(bundle, Path(folder))
