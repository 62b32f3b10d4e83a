"""Labelled runs as a data set: their completed, recorded steps, and nothing in between."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from daq_service.datasets.request import DatasetRequest
from daq_service.datasets.spans import LabelledSpan
from daq_service.errors import InputError
from daq_service.formats.readers.reading import open_recording
from daq_service.recording.naming import distinct_runs
from daq_service.recording.run import Run, is_run, open_run
from daq_service.recording.steps import RecordedStep


def runs_in(path: Path) -> list[Path]:
    """`path` is a run, a folder of runs, or a data folder."""
    return [path] if is_run(path) else distinct_runs(path) or distinct_runs(path / "runs")


def run_spans(
    paths: list[Path], request: DatasetRequest, inputs: int | None
) -> tuple[list[LabelledSpan], list[str]]:
    """The spans, and remarks on what was left out. `inputs` counts a given model's inputs."""
    spans: list[LabelledSpan] = []
    left_out: Counter[str] = Counter()
    for run in map(open_run, paths):
        if run.header.kind == "replay":
            left_out["replayed run(s)"] += 1
        elif not run.steps():
            left_out["run(s) with no recorded step"] += 1
        elif any(_why_unusable(step) is None for step in run.steps()):
            spans += _steps(run, request, inputs, left_out)
        else:
            left_out.update(cause for step in run.steps() if (cause := _why_unusable(step)))
    remarks = [f"left out {count} {what}" for what, count in left_out.items()]
    if not spans:
        raise InputError(
            f"{paths[0].parent}: no labelled step to learn from ({'; '.join(remarks)}); give "
            "--label to `rigwatch run`, or label a run with `rigwatch runs annotate`"
        )
    return spans, remarks


def _why_unusable(step: RecordedStep) -> str | None:
    if step.excluded:
        return "excluded step(s)"
    if not step.completed:
        return "interrupted step(s)"
    return "step(s) with no label" if step.label is None and step.severity is None else None


def _steps(
    run: Run, request: DatasetRequest, inputs: int | None, left_out: Counter[str]
) -> list[LabelledSpan]:
    read, kind = request.read, request.usual_kind
    each_channel = request.splits(named=bool(read.channels), inputs=inputs)
    if not read.channels:
        names = [c.name for info in run.sources.values() for c in info.channels if c.kind == kind]
        if not names:
            raise InputError(f"{run.path}: it holds no {kind}; choose a channel with --channel")
        read = replace(read, channels=tuple(names))
    sources = list(open_recording(run.path, read).sources.values())
    if len(sources) > 1:
        raise InputError(
            f"{run.path}: the channels are on {len(sources)} sources, each with its own clock; "
            "choose those of one source with --channel"
        )
    rate, ranges = sources[0].sample_rate_hz, run.step_samples(sources[0].name)
    spans = []
    for step in run.steps():
        if cause := _why_unusable(step) or (None if step in ranges else "step(s) with no samples"):
            left_out[cause] += 1
            continue
        stated = {
            "run": run.name,
            "step": step.step,
            "name": step.name,
            "repeat": step.repeat,
            "specimen": step.specimen,
            "label": step.label or step.severity,
            "severity": step.severity,
            **dict.fromkeys(("speed", "speed_rpm"), step.speed_rpm),
            **dict.fromkeys(("load", "load_percent"), step.load_percent),
        }
        columns = {name: _text(value) for name, value in stated.items()}
        name = f"{run.name} step {step.step}" + (f" repeat {step.repeat}" if step.repeat else "")
        first, end = ranges[step]
        label, seconds = columns["label"], (first / rate, end / rate)
        spans.append(LabelledSpan(name, run.path, read, label, columns, *seconds, each_channel))
    return spans


def _text(value: str | float | None) -> str:
    return f"{value:g}" if isinstance(value, float) else "" if value is None else str(value)
