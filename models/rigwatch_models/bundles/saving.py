"""Writing a bundle's files."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml

from rigwatch_models.bundles.bundle import Bundle


def save_bundle(bundle: Bundle, folder: Path) -> None:
    """Other files in the folder stay. model.yaml is moved in last, after all that it names."""
    spec = bundle.spec
    keys: dict[str, Any] = {"format_version": spec.format_version, "method": spec.method}
    keys |= spec.model_dump(mode="json", exclude_defaults=True)
    if "training" in keys:
        keys["training"] = keys.pop("training")  # the longest goes last
    text = yaml.safe_dump(keys, sort_keys=False, allow_unicode=True, default_flow_style=None)
    files = {**bundle.files, "model.yaml": text.encode()}
    folder.mkdir(parents=True, exist_ok=True)
    # Everything is written before anything is replaced, so a full disk damages no old bundle.
    with TemporaryDirectory(dir=folder) as staging:
        for name, content in files.items():
            with Path(staging, name).open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        for name in files:
            Path(staging, name).replace(folder / name)
