"""Choosing the tasks for a source: from the rig file, or from a command's options."""

from dataclasses import replace
from typing import Protocol

from daq_service.errors import InputError
from daq_service.recording.records import RunHeader
from daq_service.scoring.attachments import keep_bundle
from daq_service.scoring.tasks import Task, builtin_tasks, bundle_tasks, input_count
from daq_service.settings.bundles import load_bundle
from daq_service.settings.rig import Rig
from rigwatch_drivers.block import SourceInfo
from rigwatch_models.bundles.bundle import Bundle


class Planner(Protocol):
    @property
    def bundles(self) -> dict[str, Bundle]: ...

    def tasks(self, header: RunHeader | None, info: SourceInfo) -> list[Task]:
        """Raises InputError if a model does not suit the source."""


def _on_copies(tasks: list[Task], bundles: dict[str, Bundle], rig: Rig) -> list[Task]:
    """Workers load from the service's own copy, so that retraining in place cannot upset them."""
    copies = {model: str(keep_bundle(b, rig.data_dir / "cache")) for model, b in bundles.items()}
    return [
        replace(t, monitor_spec=replace(t.monitor_spec, bundle=copies.get(t.monitor_spec.model)))
        for t in tasks
    ]


class RigPlanner:
    """The rig file's monitors, as their bundles were when it was made."""

    def __init__(self, rig: Rig) -> None:
        self._rig = rig
        self._monitors = [(load_bundle(each.model), each.channels) for each in rig.monitors]
        self.bundles = {bundle.id: bundle for bundle, _ in self._monitors}
        self._planned: dict[SourceInfo, list[Task]] = {}

    def check(self) -> None:
        """What can be told without the devices."""
        for name, source in self._rig.sources.items():
            if info := source.expected_info(name):
                self._bundle_tasks(info)

    def tasks(self, header: RunHeader | None, info: SourceInfo) -> list[Task]:
        if info not in self._planned:
            tasks = _on_copies(self._bundle_tasks(info), self.bundles, self._rig)
            self._planned[info] = tasks + builtin_tasks(info, self._rig.machine, None)
        return self._planned[info]

    def _bundle_tasks(self, info: SourceInfo) -> list[Task]:
        names = {channel.name for channel in info.channels}
        groups: dict[str, dict[tuple[str, ...], None]] = {model: {} for model in self.bundles}
        for bundle, channels in self._monitors:
            width = input_count(bundle)
            for at in range(0, len(channels), width):
                group = channels[at : at + width]
                if here := tuple(name for name in group if name in names):
                    if len(here) != width:
                        raise InputError(
                            f"{self._rig.path}: monitors: {bundle.folder} takes {width} channels "
                            f"of one source at a time, which {', '.join(group)} is not; list them "
                            "in the order of the bundle's inputs"
                        )
                    groups[bundle.id][here] = None
        return [
            task
            for model, found in groups.items()
            if found
            for task in bundle_tasks(self.bundles[model], info, [n for g in found for n in g])
        ]


class ReplayPlanner:
    """Tasks that were chosen for each recording before the replay began."""

    def __init__(self, rig: Rig, chosen: dict[str, list[Task]]) -> None:
        folders = {task.monitor_spec.bundle for tasks in chosen.values() for task in tasks}
        self.bundles = {b.id: b for b in map(load_bundle, filter(None, folders))}
        self._chosen = {
            path: _on_copies(tasks, self.bundles, rig) for path, tasks in chosen.items()
        }

    def tasks(self, header: RunHeader | None, info: SourceInfo) -> list[Task]:
        chosen = self._chosen.get(header.replay_of or "", []) if header else []
        return [task for task in chosen if task.source == info.name]
