"""Which monitor owns which samples of a run.

It is written in the run's folder, with a copy of each bundle, so that the same rows can be made
again anywhere.
"""

import json
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from pydantic import TypeAdapter

from daq_service.processes.json_codec import dump_json, load_json
from daq_service.recording.annotations import (
    Attached,
    Detached,
    append_annotation,
    read_annotations,
)
from daq_service.recording.folder import BUNDLES_FOLDER
from daq_service.recording.ranges import Ranges
from daq_service.scoring.tasks import MonitorSpec, Task
from daq_service.settings.bundles import load_bundle
from rigwatch_models.bundles.bundle import Bundle
from rigwatch_models.bundles.saving import save_bundle
from rigwatch_models.names import model_hash, model_name

ENDLESS = 1 << 62


def _copy_of(run_path: Path, model: str) -> Path:
    """The folder has the bundle's name, because a bundle with no `name` is named after it."""
    return run_path / BUNDLES_FOLDER / Path(model_hash(model)).name / Path(model_name(model)).name


def keep_bundle(bundle: Bundle, folder: Path) -> Path:
    """A copy under `folder` of the bundle as it was loaded, safe from changes to the original."""
    copy = _copy_of(folder, bundle.id)
    if not (copy / "model.yaml").exists():
        save_bundle(bundle, copy)
    return copy


def attach(run_path: Path, task: Task, first_sample: int) -> None:
    spec = task.monitor_spec
    if spec.bundle and not (_copy_of(run_path, spec.model) / "model.yaml").exists():
        keep_bundle(load_bundle(spec.bundle), run_path)
    stored = json.loads(TypeAdapter(MonitorSpec).dump_json(spec, exclude={"bundle"}))
    settings = {"recipe": stored, "groups": task.groups}  # these keys are part of the run format
    note = Attached(
        task.key, task.source, spec.kind, spec.model, task.names, settings, first_sample
    )
    append_annotation(run_path, note)


def detach(run_path: Path, task: Task, end_sample: int) -> None:
    append_annotation(run_path, Detached(task.key, end_sample))


def attached_tasks(run_path: Path) -> list[tuple[Task, Ranges]]:
    """Each task of a run, with the window starts that it owns."""
    tasks: dict[str, Task] = {}
    owned: dict[str, Ranges] = defaultdict(Ranges)
    for note in read_annotations(run_path):
        if isinstance(note, Attached):
            spec = load_json(MonitorSpec, dump_json(note.settings["recipe"]))
            if spec.traits.trained:
                spec = replace(spec, bundle=str(_copy_of(run_path, spec.model)))
            groups = tuple(map(tuple, note.settings["groups"]))
            tasks[note.task] = Task(note.source, spec, groups, tuple(note.channels))
            owned[note.task].add(note.first_sample, ENDLESS)
        elif isinstance(note, Detached):
            owned[note.task].remove(note.end_sample, ENDLESS)
    return [(task, owned[key]) for key, task in tasks.items()]
