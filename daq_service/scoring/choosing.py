"""Which channels of a recording a model reads, when no rig file says. Nothing is guessed."""

from collections.abc import Sequence

from daq_service.errors import InputError
from daq_service.formats.readers.reading import ReadOptions
from daq_service.recording.run import Recording, Run
from daq_service.scoring.attachments import attached_tasks
from daq_service.scoring.tasks import Task, builtin_tasks, bundle_tasks, input_count
from daq_service.settings.bundles import load_bundle
from rigwatch_drivers.block import SourceInfo
from rigwatch_models.bundles.bundle import Bundle
from rigwatch_models.diagnostics.machine import Machine

_KIND_OF_UNIT = {"A": "current", "mA": "current", "V": "voltage", "mV": "voltage"}


def recording_tasks(recording: Recording, bundle: Bundle, options: ReadOptions) -> list[Task]:
    tasks = []
    for info in recording.sources.values():
        named = [channel.name for channel in info.channels]
        if names := named if options.channels else _suited(recording, bundle, info):
            try:
                tasks += bundle_tasks(bundle, info, names)
            except InputError as error:
                raise InputError(f"{recording.name}: {error}") from None
    if not tasks:
        raise InputError(
            f"{recording.name}: no channel is of the kind that {bundle.folder} takes; "
            "name one with --channel"
        )
    return tasks


def replay_tasks(
    recording: Recording, bundles: Sequence[Bundle], machine: Machine | None, options: ReadOptions
) -> list[Task]:
    """With no bundle or no machine given, a run is replayed with its own."""
    if isinstance(recording, Run):
        if not bundles:
            folders = (task.monitor_spec.bundle for task, _ in attached_tasks(recording.path))
            bundles = [load_bundle(folder) for folder in dict.fromkeys(folders) if folder]
        machine = machine or recording.machine()
    tasks = [task for bundle in bundles for task in recording_tasks(recording, bundle, options)]
    for info in recording.sources.values():
        first = None if isinstance(recording, Run) else next(recording.blocks(info.name), None)
        tasks += builtin_tasks(info, machine, first.conditions.speed_rpm if first else None)
    return tasks


def _suited(recording: Recording, bundle: Bundle, info: SourceInfo) -> list[str]:
    """What the model read when the run was recorded; else its own inputs, or ones like them."""
    names = [channel.name for channel in info.channels]
    width = input_count(bundle)
    own = [wanted.name for wanted in bundle.spec.inputs]
    if isinstance(recording, Run):
        watched = [
            joined.split("+")
            for task, _ in attached_tasks(recording.path)
            if task.monitor_spec.model == bundle.id
            for joined in task.names
        ]
        if watched:
            return [name for group in watched if group[0] in names for name in group]
        if width == 1:
            kind = _KIND_OF_UNIT.get(bundle.spec.inputs[0].unit or "", "accelerometer")
            return [channel.name for channel in info.channels if channel.kind == kind]
    everywhere = {c.name for source in recording.sources.values() for c in source.channels}
    if everywhere >= set(own):
        return own if own[0] in names else []
    if len(everywhere) == width == 1:
        return names
    raise InputError(
        f"{recording.name}: holds the channels {', '.join(sorted(everywhere)[:12])}, and the "
        f"model takes {width}; say which with --channel"
    )
