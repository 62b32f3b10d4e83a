"""Windows to results. A faulty sensor, a stopped shaft or a ramp never reaches a model."""

import logging
import math
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from daq_service.processes.json_codec import Codec
from daq_service.scoring.slicing import Batch, WindowContext
from daq_service.scoring.tasks import MonitorSpec
from rigwatch_drivers.block import Samples
from rigwatch_models.monitor import SPEED_POINTS, Monitor, Result, Windows
from rigwatch_models.signal.sensor_checks import sensor_faults

log = logging.getLogger(__name__)

RECIPES: Codec[MonitorSpec] = Codec(MonitorSpec)

_STOPPED = Result("stopped")
_SETTLING = Result("settling")
_NOT_FINITE = Result("error", detail="the model's output is not a finite number")


@dataclass(frozen=True, slots=True)
class Job:
    """The header of some windows of a batch. Their samples travel beside it."""

    monitor_spec: MonitorSpec
    shape: tuple[int, int, int]  # windows, inputs, length
    contexts: tuple[WindowContext, ...]
    context_of: tuple[int, ...]  # for each window

    @classmethod
    def of(cls, batch: Batch, low: int, high: int) -> "Job":
        groups = len(batch.task.groups)
        skipped = low // groups
        return cls(
            batch.task.monitor_spec,
            (high - low, batch.samples.shape[1], batch.samples.shape[2]),
            batch.contexts[skipped : (high - 1) // groups + 1],
            tuple(index // groups - skipped for index in range(low, high)),
        )


@lru_cache(maxsize=32)
def _monitor(monitor_spec: bytes) -> Monitor:
    return RECIPES.decode(monitor_spec).build()


def monitor_for(monitor_spec: MonitorSpec) -> Monitor:
    return _monitor(RECIPES.encode(monitor_spec))


def score_job(job: Job, samples: Samples) -> list[Result]:
    """One result for each window, whatever the model does."""
    monitor_spec = job.monitor_spec
    contexts = [job.contexts[index] for index in job.context_of]
    verdicts = _withheld(monitor_spec, samples, contexts)
    # Indicators describe any signal, and order tracking is meant for ramps.
    wanted = [
        index
        for index, verdict in enumerate(verdicts)
        if verdict is None
        or (monitor_spec.kind == "diagnostics" and verdict is _SETTLING)
        or monitor_spec.kind in ("indicators", "currents")
    ]
    answers: dict[int, Result] = {}
    if wanted:
        tracks = np.empty((len(job.contexts), SPEED_POINTS))
        for track, context in zip(tracks, job.contexts, strict=True):
            track[:] = context.speed_track_rpm or context.conditions.speed_rpm
        loads = np.array([context.conditions.load_percent for context in contexts], np.float64)
        windows = Windows(samples, tracks[list(job.context_of)], loads)
        if len(wanted) < len(windows):
            windows = windows.take(np.array(wanted))
        answers = dict(zip(wanted, _attempt(monitor_spec, windows), strict=True))
    results = []
    for index, verdict in enumerate(verdicts):
        answer = answers.get(index)
        if answer is None:
            results.append(verdict or _NOT_FINITE)
        elif verdict is None or monitor_spec.kind == "diagnostics":
            results.append(answer)
        else:
            results.append(replace(verdict, indicators=answer.indicators))
    return results


def _withheld(
    monitor_spec: MonitorSpec, samples: Samples, contexts: list[WindowContext]
) -> list[Result | None]:
    seen = [context.conditions for context in contexts]
    turning = np.array([bool(c.speed_rpm) and not (c.stopped or c.settling) for c in seen])
    faults = [
        sensor_faults(samples[:, index], sensor, monitor_spec.sample_rate_hz, turning)
        for index, sensor in enumerate(monitor_spec.sensors)
        if index == 0 or sensor.kind != "tachometer"  # diagnostics can do without it
    ]
    verdicts: list[Result | None] = []
    for conditions, *causes in zip(seen, *faults, strict=True):
        if cause := next(filter(None, causes), None):
            verdicts.append(Result("sensor_fault", detail=str(cause)))
        elif conditions.stopped:
            verdicts.append(_STOPPED)
        else:
            verdicts.append(_SETTLING if conditions.settling else None)
    return verdicts


def _attempt(monitor_spec: MonitorSpec, windows: Windows) -> list[Result]:
    """A window that makes the monitor raise gets `error`, and the others their results."""
    try:
        results = monitor_for(monitor_spec).score(windows)
    except Exception as error:
        if len(windows) == 1:
            log.debug("%s failed", monitor_spec.model, exc_info=True)
            return [Result("error", detail=f"{type(error).__name__}: {error}"[:200])]
        halves = (slice(len(windows) // 2), slice(len(windows) // 2, None))
        return [result for half in halves for result in _attempt(monitor_spec, windows.take(half))]
    return [_finite(result) for result in results]


def _finite(result: Result) -> Result:
    numbers = (result.confidence, result.severity, result.anomaly_score)
    if not all(math.isfinite(number) for number in numbers if number is not None):
        return _NOT_FINITE
    if all(map(math.isfinite, result.indicators.values())):
        return result
    kept = {name: value for name, value in result.indicators.items() if math.isfinite(value)}
    return replace(result, indicators=kept)
