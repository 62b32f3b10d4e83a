"""Which monitor reads which channels of a source."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from daq_service.errors import InputError
from daq_service.recording.annotations import MonitorKind
from daq_service.settings.bundles import load_bundle
from rigwatch_drivers.block import Channel, SourceInfo
from rigwatch_models.bundles.bundle import Bundle
from rigwatch_models.diagnostics.machine import Machine
from rigwatch_models.errors import ModelError
from rigwatch_models.monitor import Monitor
from rigwatch_models.monitor_kinds import builtin_id, builtin_monitor, plan_builtins

Group = tuple[int, ...]


@dataclass(frozen=True, slots=True)
class MonitorSpec:
    """All that a worker needs to build one monitor."""

    kind: MonitorKind
    model: str  # name@hash
    sample_rate_hz: float
    sensors: tuple[Channel, ...]  # without their names, so that like channels share a monitor
    bundle: str | None = None  # its folder
    machine: Machine | None = None
    lowest_rpm: float | None = None

    def build(self) -> Monitor:
        if self.kind != "bundle":
            return builtin_monitor(
                self.kind, self.sample_rate_hz, self.sensors, self.machine, self.lowest_rpm
            )
        bundle = load_bundle(self.bundle or "")
        if bundle.id != self.model:
            raise ModelError(f"{self.bundle}: no longer holds {self.model}; put that bundle back")
        return bundle.monitor(self.sample_rate_hz, self.sensors)


@dataclass(frozen=True, slots=True)
class Task:
    """One monitor on like channels of one source. Their windows are scored in one batch."""

    source: str
    monitor_spec: MonitorSpec
    groups: tuple[Group, ...]  # the inputs of each row, as indices of the source's channels
    names: tuple[str, ...]  # each row's `channel`

    @property
    def key(self) -> str:
        channels = hashlib.sha256("\n".join((self.source, *self.names)).encode()).hexdigest()
        return f"{self.monitor_spec.model}/{channels[:12]}"


def _gather(
    info: SourceInfo, rows: Iterable[tuple[Sequence[int], Sequence[int]]]
) -> list[tuple[tuple[Channel, ...], tuple[Group, ...], tuple[str, ...]]]:
    """Sorts (inputs, reported inputs) by their sensors. Gives the sensors, groups and names."""
    alike: dict[tuple[Channel, ...], dict[Group, str]] = defaultdict(dict)
    for inputs, reported in rows:
        channels = [info.channels[index] for index in inputs]
        sensors = tuple(
            Channel("", c.kind, c.unit, c.full_scale, c.pulses_per_rev) for c in channels
        )
        alike[sensors][tuple(inputs)] = "+".join(info.channels[index].name for index in reported)
    return [(sensors, tuple(named), tuple(named.values())) for sensors, named in alike.items()]


def input_count(bundle: Bundle) -> int:
    if not bundle.spec.inputs:
        raise InputError(
            f"{bundle.folder}: trained on a feature table, so it cannot read signals; "
            "give it a table with `rigwatch evaluate --model`, or train on recordings"
        )
    return len(bundle.spec.inputs)


def bundle_tasks(bundle: Bundle, info: SourceInfo, channels: Sequence[str]) -> list[Task]:
    """A model of n inputs takes the channels n at a time. Raises if it does not suit them."""
    if bundle.spec.simulated and not info.simulated:
        raise InputError(
            f"{bundle.folder}: trained on the simulator, so it would be wrong about the real "
            f"signal of {channels[0]}; make a model from real recordings with `rigwatch train`"
        )
    width = input_count(bundle)
    if not channels or len(channels) % width:
        raise InputError(
            f"{bundle.folder}: takes {width} channels at a time, and is given "
            f"{len(channels)}; name them in the order of the bundle's inputs"
        )
    index_of = {channel.name: index for index, channel in enumerate(info.channels)}
    indices = [index_of[name] for name in channels]
    groups = [indices[at : at + width] for at in range(0, len(indices), width)]
    tasks = []
    for sensors, inputs, names in _gather(info, zip(groups, groups, strict=True)):
        try:
            bundle.monitor(info.sample_rate_hz, sensors)
        except ModelError as error:
            raise InputError(f"channel {names[0]}: {error}") from None
        monitor_spec = MonitorSpec(
            "bundle", bundle.id, info.sample_rate_hz, sensors, str(bundle.folder)
        )
        tasks.append(Task(info.name, monitor_spec, inputs, names))
    return tasks


def builtin_tasks(
    info: SourceInfo, machine: Machine | None, lowest_rpm: float | None
) -> list[Task]:
    """Indicators for every channel, and what else the sensors and the machine allow."""
    planned = plan_builtins(info.channels, machine)
    tasks = []
    # Indicators come last: a run that has them attached is known to have all its monitors.
    for kind in sorted({kind for kind, _, _ in planned}, key=lambda k: (k == "indicators", k)):
        views: dict[Machine | None, list[tuple[Group, Group]]] = defaultdict(list)
        for inputs, reported in (row[1:] for row in planned if row[0] == kind):
            view = machine
            if machine and kind == "diagnostics" and len(reported) == 1:
                view = machine.seen_from(info.channels[reported[0]].name)
            views[view].append((inputs, reported))
        model = builtin_id(kind, machine)
        for view, rows in views.items():
            for sensors, groups, names in _gather(info, rows):
                monitor_spec = MonitorSpec(
                    kind, model, info.sample_rate_hz, sensors, None, view, lowest_rpm
                )
                tasks.append(Task(info.name, monitor_spec, groups, names))
    return tasks
