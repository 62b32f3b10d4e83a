"""Which monitor reads which channels of a source."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from daq_service.errors import InputError
from daq_service.settings.bundles import load_bundle
from rigwatch_drivers.block import Channel, SourceInfo
from rigwatch_models.bundles.bundle import Bundle
from rigwatch_models.diagnostics.machine import Machine
from rigwatch_models.errors import ModelError
from rigwatch_models.monitor import Monitor, MonitorKind
from rigwatch_models.monitor_kinds import TRAITS, ChannelPlan, MonitorTraits, builtin_id
from rigwatch_models.names import join_channels

Group = tuple[int, ...]


@dataclass(frozen=True, slots=True)
class MonitorSpec:
    """All that a worker needs to build one monitor."""

    kind: MonitorKind
    model: str  # name@hash
    sample_rate_hz: float
    sensors: tuple[Channel, ...]  # without their names, so that similar channels share a monitor
    bundle: str | None = None  # its folder
    machine: Machine | None = None
    lowest_rpm: float | None = None

    @property
    def traits(self) -> MonitorTraits:
        return TRAITS[self.kind]

    def build(self) -> Monitor:
        if build := self.traits.build:
            machine = self.machine or Machine()
            return build(self.sample_rate_hz, self.sensors, machine, self.lowest_rpm)
        bundle = load_bundle(self.bundle or "")
        if bundle.id != self.model:
            raise ModelError(f"{self.bundle}: no longer holds {self.model}; put that bundle back")
        return bundle.monitor(self.sample_rate_hz, self.sensors)


@dataclass(frozen=True, slots=True)
class Task:
    """One monitor on similar channels of one source. Their windows are scored in one batch."""

    source: str
    monitor_spec: MonitorSpec
    groups: tuple[Group, ...]  # the inputs of each row, as indices of the source's channels
    names: tuple[str, ...]  # each row's `channel`

    @property
    def key(self) -> str:
        channels = hashlib.sha256("\n".join((self.source, *self.names)).encode()).hexdigest()
        return f"{self.monitor_spec.model}/{channels[:12]}"


def _by_sensors(
    info: SourceInfo, rows: Iterable[tuple[Sequence[int], Sequence[int]]]
) -> list[tuple[tuple[Channel, ...], tuple[Group, ...], tuple[str, ...]]]:
    """Groups (inputs, named inputs) by their sensors. Returns the sensors, groups and names."""
    alike: dict[tuple[Channel, ...], dict[Group, str]] = defaultdict(dict)
    for inputs, reported in rows:
        channels = [info.channels[index] for index in inputs]
        sensors = tuple(
            Channel("", c.kind, c.unit, c.full_scale, c.pulses_per_rev) for c in channels
        )
        alike[sensors][tuple(inputs)] = join_channels(
            info.channels[index].name for index in reported
        )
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
    for sensors, inputs, names in _by_sensors(info, zip(groups, groups, strict=True)):
        try:
            bundle.monitor(info.sample_rate_hz, sensors)
        except ModelError as error:
            raise InputError(f"channel {names[0]}: {error}") from None
        spec = MonitorSpec("bundle", bundle.id, info.sample_rate_hz, sensors, str(bundle.folder))
        tasks.append(Task(info.name, spec, inputs, names))
    return tasks


def builtin_tasks(
    info: SourceInfo, machine: Machine | None, lowest_rpm: float | None
) -> list[Task]:
    """Indicators for every channel, and what else the sensors and the machine allow."""
    tasks = []
    # Indicators come last: a run that has them attached is known to have all its monitors.
    for kind, traits in sorted(TRAITS.items(), key=lambda item: item[1].every_channel):
        views: dict[Machine | None, ChannelPlan] = defaultdict(list)
        for inputs, reported in traits.plan(info.channels, machine or Machine()):
            view = machine
            if machine and traits.judges_parts and len(reported) == 1:
                view = machine.seen_from(info.channels[reported[0]].name)
            views[view].append((inputs, reported))
        for view, rows in views.items():
            for sensors, groups, names in _by_sensors(info, rows):
                spec = MonitorSpec(
                    kind,
                    builtin_id(kind, machine),
                    info.sample_rate_hz,
                    sensors,
                    None,
                    view,
                    lowest_rpm,
                )
                tasks.append(Task(info.name, spec, groups, names))
    return tasks
