"""A whole recording through the built-in monitors, summed up over its windows."""

import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, MutableSequence
from dataclasses import asdict, dataclass, field, replace
from statistics import median
from typing import Any

from daq_service.errors import InputError
from daq_service.formats.readers.reading import Snapshots
from daq_service.recording.run import Recording, Run
from daq_service.recording.shaft_motion import observed_blocks
from daq_service.scoring.batch import score_recording
from daq_service.scoring.results import Row
from daq_service.scoring.tasks import Task, builtin_tasks
from rigwatch_drivers.block import Block, SourceInfo
from rigwatch_models.diagnostics.diagnosis import MIN_TURNS, window_turns
from rigwatch_models.diagnostics.machine import Machine
from rigwatch_models.monitor import Finding, Result

MIN_RATE_HZ = 100.0
LONGEST_TURNS = 100.0  # more turns part lines better, until the speed's wander blurs them
LOOK_AHEAD_TURNS = 1000.0
CONFIRM_WITHIN = 3  # a finding needs a second one within this many windows
CONVINCING = 2.0  # or this strength


class WithTachometer:
    """A file, one of whose channels is known to hold the shaft's pulses."""

    def __init__(self, recording: Recording, channel: str, pulses_per_rev: int) -> None:
        if isinstance(recording, Run):
            raise InputError(f"{recording.name}: a run knows its sensors; leave out --tachometer")
        self.recording = recording
        self.name = recording.name
        self.sources = {
            source: replace(
                info,
                channels=tuple(
                    replace(c, kind="tachometer", unit=None, pulses_per_rev=pulses_per_rev)
                    if c.name == channel
                    else c
                    for c in info.channels
                ),
            )
            for source, info in recording.sources.items()
        }
        names = [c.name for info in self.sources.values() for c in info.channels]
        if channel not in names:
            raise InputError(
                f"{self.name}: has no channel {channel}; --tachometer takes one of "
                f"{', '.join(names[:12])}"
            )

    def blocks(
        self, source: str | None = None, first_sample: int = 0, end_sample: int | None = None
    ) -> Iterator[Block]:
        return self.recording.blocks(source, first_sample, end_sample)


def plot_rank(row: Row) -> tuple[bool, float]:
    """Ranks the windows that a plot could show."""
    strength = max((finding.strength for finding in row.result.findings), default=0.0)
    return row.kind == "diagnostics", strength


def _numbers() -> MutableSequence[float]:
    return array("d")  # a day of 56 channels is 30 million of them


@dataclass(slots=True)
class RepeatedFinding:
    """One fault of one part, over the windows that showed it."""

    strongest: Finding
    last: tuple[int, int]  # the window's number among those judged, and its first sample
    confirmed_from: int | None = None  # the first sample that chance does not explain
    strengths: MutableSequence[float] = field(default_factory=_numbers)

    def add(self, window: int, first_sample: int, finding: Finding) -> None:
        if self.confirmed_from is None:
            if 0 < window - self.last[0] < CONFIRM_WITHIN:
                self.confirmed_from = self.last[1]
            elif finding.strength >= CONVINCING:
                self.confirmed_from = first_sample
        self.last = window, first_sample
        self.strengths.append(finding.strength)
        self.strongest = max(self.strongest, finding, key=lambda each: each.strength)

    def since(self, judged: int) -> int | None:
        """A short recording has no room for a second sighting, and little for chance."""
        if self.confirmed_from is None and judged < CONFIRM_WITHIN:
            return self.last[1]
        return self.confirmed_from


@dataclass(slots=True)
class ChannelDiagnosis:
    """What one monitor said about one channel."""

    task: Task
    statuses: Counter[str] = field(default_factory=Counter)
    details: Counter[str] = field(default_factory=Counter)
    values: dict[str, MutableSequence[float]] = field(default_factory=lambda: defaultdict(_numbers))
    sightings: dict[tuple[str, str], RepeatedFinding] = field(default_factory=dict)

    def add(self, first_sample: int, result: Result) -> None:
        self.statuses[result.status] += 1
        if result.detail:
            self.details[result.detail] += 1
        if result.status == "ok":
            for name, value in result.indicators.items():
                self.values[name].append(value)
            here = self.statuses["ok"], first_sample
            for finding in result.findings:
                key = finding.fault, finding.part
                self.sightings.setdefault(key, RepeatedFinding(finding, here)).add(*here, finding)

    def medians(self) -> dict[str, float]:
        """Of the indicators that at least half of the windows gave."""
        least = self.statuses["ok"] / 2
        return {name: median(all_) for name, all_ in self.values.items() if len(all_) >= least}


@dataclass(slots=True)
class RecordingDiagnosis:
    recording: Recording
    watched: dict[tuple[str, str], ChannelDiagnosis] = field(
        default_factory=dict
    )  # by channel and kind
    plotted_windows: dict[str, Row] = field(
        default_factory=dict
    )  # each accelerometer's best window
    notes: list[str] = field(default_factory=list)

    def _file_at(self, source: str, sample: int) -> str | None:
        read = self.recording
        folder = read.recording if isinstance(read, WithTachometer) else read
        return folder.file_at(source, sample) if isinstance(folder, Snapshots) else None

    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        findings: list[dict[str, Any]] = []
        notes = list(self.notes)
        channels: dict[str, dict[str, Any]] = {}
        for (name, kind), watched in self.watched.items():
            channel = channels.setdefault(name, {"name": name, "windows": {}, "indicators": {}})
            channel["windows"][kind] = dict(watched.statuses)
            channel["indicators"] |= watched.medians()
            total = watched.statuses.total()
            notes += [
                f"{name}: {text} ({n} of {total} windows)"
                for text, n in watched.details.most_common(3)
            ]
            for (fault, part), seen in watched.sightings.items():
                if (first := seen.since(watched.statuses["ok"])) is None:
                    notes.append(
                        f"{name}: {len(seen.strengths)} weak, isolated window(s) were set aside"
                    )
                    continue
                findings.append(
                    {
                        "fault": fault,
                        "part": part,
                        "channel": name,
                        "strength": median(seen.strengths),
                        "windows": len(seen.strengths),
                        "windows_judged": watched.statuses["ok"],
                        "first_sample": first,
                        "first_s": first / watched.task.monitor_spec.sample_rate_hz,
                        "first_file": self._file_at(watched.task.source, first),
                        "evidence": [asdict(line) for line in seen.strongest.evidence],
                    }
                )
        findings.sort(key=lambda finding: -finding["strength"])
        return {
            "file": self.recording.name,
            "findings": findings,
            "channels": list(channels.values()),
            "notes": list(dict.fromkeys(notes)),
        }


def _lowest_rpm(recording: Recording, info: SourceInfo, machine: Machine) -> float | None:
    """The speed whose windows share out the first unbroken stretch evenly. A run's stay as live."""
    if isinstance(recording, Run):
        return None
    samples, speeds = 0, []
    for block in observed_blocks(recording, info.name):
        if samples and block.first_sample == block.stretch_start:
            break
        samples += block.samples.shape[1]
        if speed_rpm := block.conditions.speed_rpm or machine.speed_rpm:
            speeds.append(speed_rpm)
            if samples / info.sample_rate_hz * speed_rpm / 60 > LOOK_AHEAD_TURNS:
                break
    if not speeds:
        raise InputError(
            f"{recording.name}: the shaft speed is not known; give --rpm, "
            "or --tachometer with a channel that holds pulses"
        )
    seconds = samples / info.sample_rate_hz
    turns = seconds * median(speeds) / 60
    if turns < MIN_TURNS:
        raise InputError(
            f"{recording.name}: {seconds:.3g} s at {median(speeds):g} rpm is {turns:.1f} turns, "
            f"and a diagnosis needs {MIN_TURNS:g}; check --rate and --rpm, or record longer"
        )
    longest = max(LONGEST_TURNS, window_turns(machine))
    return 60 * window_turns(machine) * math.ceil(turns / longest) / seconds


def _tasks(survey: RecordingDiagnosis, machine: Machine | None) -> Iterator[Task]:
    sources = [i for i in survey.recording.sources.values() if i.sample_rate_hz >= MIN_RATE_HZ]
    if not sources:
        raise InputError(
            f"{survey.recording.name}: nothing is sampled at {MIN_RATE_HZ:g} Hz or more, so there "
            "is no vibration or current to diagnose; check --rate"
        )
    channels = [channel for info in sources for channel in info.channels]
    vibration = {channel.name for channel in channels if channel.kind == "accelerometer"}
    described = machine and (machine.bearings or machine.gears)
    if vibration and not described:
        survey.notes.append("no bearing or gear fault was sought; give --bearing or --rig")
    elif described and not vibration:
        survey.notes.append("no channel is taken for an accelerometer; name one with --channel")
    for info in sources:
        tasks = builtin_tasks(info, machine, None)
        diagnosed = [task for task in tasks if task.monitor_spec.kind == "diagnostics"]
        if machine and diagnosed:
            tasks = builtin_tasks(info, machine, _lowest_rpm(survey.recording, info, machine))
        yield from tasks
    for name, bearing in machine.bearings.items() if machine else ():
        if bearing.channels and not vibration & set(bearing.channels):
            survey.notes.append(f"bearing {name} was not judged: none of its channels is here")


def diagnose_recording(
    recording: Recording, machine: Machine | None, advance: Callable[[], None] = lambda: None
) -> RecordingDiagnosis:
    survey = RecordingDiagnosis(recording)
    tasks = list(_tasks(survey, machine))
    for task in tasks:
        for name in task.names:
            survey.watched[name, task.monitor_spec.kind] = ChannelDiagnosis(task)
    for row in score_recording(recording, tasks):
        watched = survey.watched[row.channel, row.kind]
        watched.add(row.first_sample, row.result)
        if (
            row.result.status == "ok"
            and watched.task.monitor_spec.sensors[0].kind == "accelerometer"
        ):
            survey.plotted_windows[row.channel] = max(
                survey.plotted_windows.get(row.channel, row), row, key=plot_rank
            )
        advance()
    if not any(watched.statuses for watched in survey.watched.values()):
        raise InputError(
            f"{recording.name}: too short for one window (1 s for indicators); "
            "check --rate, or record longer"
        )
    for (name, kind), watched in survey.watched.items():
        if kind == "diagnostics" and not watched.statuses["ok"]:
            survey.notes.append(f"{name}: no window could be judged, so no finding means nothing")
    return survey
