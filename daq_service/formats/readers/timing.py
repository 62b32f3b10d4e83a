"""Sample rates: from a stated interval, from a named value, or from a column of times."""

import math
import re
from dataclasses import dataclass, replace

import numpy as np

from daq_service.formats.delimited.cells import plain_name
from daq_service.formats.readers.tracks import PIECE, FileContents, Stretch, Track, Values

_RATE = re.compile(r"(fs|f_s|sr|fsamp|(sampl(e|ing)|scan)_?(rate|freq|frequency)|abtastrate)(_hz)?")
_INTERVAL = re.compile(r"(dt|delta_?[tx]|wf_increment|x_?inc|sampl(e|ing)_?(interval|period))(_s)?")
_TIME = re.compile(
    r"((?:rel(?:ative)?|elapsed)_?)?(t|time|times|time_?stamp|date_?time|zeit|tiempo|temps|tempo"
    r"|x_value|x-axis|seconds?|secs?)(_(s|secs?|seconds|ms|us|ns|min))?"
)
# LabVIEW's graphs write "Time (s) - Plot 0". Such a name marks an axis only if its values do too.
_TIME_AND_MORE = re.compile(r"((time|zeit|tiempo|temps|tempo)[_/(\[]|t/).*")
_COUNTER = re.compile(
    r"|#|n|i|no\.?|nr\.?|index|idx|row|samples?(_(no\.?|number|index))?|unnamed:_0"
)
_SECONDS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    "ms": 1e-3,
    "msec": 1e-3,
    "us": 1e-6,
    "µs": 1e-6,
    "μs": 1e-6,
    "ns": 1e-9,
    "min": 60.0,
    "h": 3600.0,
}
_MOST_BREAKS = 0.01  # of the steps; beyond that the times are uneven, and not broken here and there
_FEWEST_FOR_A_RAMP = 8
_LONGEST_LIST = 16  # of tooth counts, gains or a date, beside signals that are far longer


def rate_from_interval(interval_s: object, tolerance: float = 1e-12) -> float | None:
    """The roundest rate within the relative `tolerance`: 1.52588e-05 s stands for 65536 Hz."""
    if not isinstance(interval_s, int | float | np.number) or not 1e-12 < interval_s < math.inf:
        return None
    exact = 1 / float(interval_s)
    roundings = (float(f"{exact:.{digits}g}") for digits in range(1, 18))
    return next(rate for rate in roundings if abs(rate - exact) <= tolerance * exact)


def seconds_in(unit: str) -> float | None:
    return _SECONDS.get(unit.casefold())


def stated_rate(name: str, value: object) -> float | None:
    """The rate, if that is what a value of this name states."""
    if not isinstance(value, int | float | np.number) or not 0 < value < math.inf:
        return None
    if _INTERVAL.fullmatch(plain_name(name)):
        return rate_from_interval(value, 1e-7)
    return float(value) if _RATE.fullmatch(plain_name(name)) else None


def apply_timing(findings: FileContents) -> list[Track]:
    """The channels, with the rates that the values and time axes beside them give."""
    rates: dict[str, set[float]] = {}
    for (group, name), value in findings.values.items():
        if rate := stated_rate(name, value):
            rates.setdefault(group, set()).add(rate)
    for (group, name), value in findings.values.items():
        if plain_name(name) in ("rate", "rate_hz") and group not in rates:  # it may be a shaft's
            rates[group] = {rate} if (rate := stated_rate("fs", value)) else set()

    channels: list[Track] = []
    axes: dict[tuple[str, int], list[_Axis]] = {}
    longest = max((track.length for track in findings.tracks), default=0)
    for track in findings.tracks:
        if track.length <= min(_LONGEST_LIST, longest / 100):
            findings.notes.append(f"{track.name} is a list of {track.length} values, not a channel")
        elif len(findings.tracks) > 1 and (axis := _as_axis(track)):
            findings.notes.append(f"{track.name} is {axis.summary}, not a channel")
            if axis.rate_hz or axis.doubt:
                axes.setdefault((track.group, track.length), []).append(axis)
        else:
            channels.append(track)
    return [_timed(track, rates, axes) for track in channels]


@dataclass(frozen=True, slots=True)
class _Axis:
    summary: str
    rate_hz: float | None = None
    stretches: tuple[Stretch, ...] = (Stretch(0, 0),)
    doubt: str | None = None


def _timed(
    track: Track, rates: dict[str, set[float]], axes: dict[tuple[str, int], list[_Axis]]
) -> Track:
    outwards = [track.group[:end] for end in range(len(track.group), -1, -1)]
    stated = next((rates[group] for group in outwards if rates.get(group)), set())
    beside = next((axes[g, track.length] for g in outwards if (g, track.length) in axes), [])
    if track.rate_hz:
        stated = {track.rate_hz}
    measured = {axis.rate_hz for axis in beside if axis.rate_hz and not (stated and axis.doubt)}
    every = sorted(stated | measured)
    if every and every[-1] > 1.01 * every[0]:
        doubt = f"it states both {every[0]:g} Hz and {every[-1]:g} Hz"
        return replace(track, rate_hz=None, rate_doubt=doubt)
    if beside and len(beside[0].stretches) > 1:
        track = replace(track, stretches=beside[0].stretches)
    if track.rate_rounded and measured:
        stated = measured
    doubt_of_axis = beside[0].doubt if beside and not stated else None
    return replace(track, rate_hz=min(stated or measured, default=None), rate_doubt=doubt_of_axis)


def _as_axis(track: Track) -> _Axis | None:
    name = plain_name(track.name.removeprefix(track.group))
    named = _TIME.fullmatch(name)
    hinted = _TIME_AND_MORE.fullmatch(name)
    likely = hinted or track.first_unnamed
    if not (named or likely or _COUNTER.fullmatch(name)) or track.length < 2:
        return None
    head = track.read(0, min(track.length, PIECE)).astype(np.float64)
    with np.errstate(invalid="ignore"):
        steps = np.diff(head)
    if not named:
        if not hinted and np.all(steps == 1) and (head[0] in (0, 1) or not track.first_unnamed):
            return _Axis("a row number")
        if not likely or len(head) < _FEWEST_FOR_A_RAMP or not np.all(steps >= 0):
            return None
    elif name == "t" and not (np.mean(steps >= 0) > 0.99 and head[-1] > head[0]):
        return None  # a torque or a temperature
    if track.fault:
        return _Axis("a time axis", doubt=track.fault.partition(";")[0]) if named else None
    unit = track.unit or next(filter(seconds_in, re.split(r"[\W_]+", name)[1:]), "")
    seconds = seconds_in(unit)
    if name == "t" and unit and not seconds:
        return None
    measured = _measure(track, head)
    if measured is None:
        doubt = f"the steps of {track.name} are uneven"
        return _Axis("an uneven time axis", doubt=doubt) if named else None
    interval, tolerance, stretches = measured
    summary = "a time axis" + (f" with {len(stretches) - 1} breaks" if stretches[1:] else "")
    if seconds:
        return _Axis(summary, rate_from_interval(interval * seconds, tolerance), stretches)
    unsure = f"{track.name} states no unit"
    # Whole steps are as likely milliseconds, or a count. Fractions are seconds by custom.
    rate = None if unit or interval > 0.999 else rate_from_interval(interval, tolerance)
    return _Axis(summary + (", taken as seconds" if rate else ""), rate, stretches, unsure)


def _measure(track: Track, head: Values) -> tuple[float, float, tuple[Stretch, ...]] | None:
    """The interval, its relative uncertainty and the stretches, unless the times are uneven."""
    steps = np.diff(head)
    if not np.isfinite(head).all() or head[-1] <= head[0]:
        return None
    tail = track.read(max(track.length - 1000, 0), track.length)
    grain = _rounding_step(tail)
    usual = float(np.median(steps))
    # Times that are rounded to about one step are uneven throughout. A break is rare and larger.
    stumbles = np.mean(np.abs(steps - usual) > 0.4 * usual) > _MOST_BREAKS and len(steps) > 100
    coarse = stumbles or not usual or grain > 1.01 * usual
    longest = 1.5 * (usual + grain) if coarse else 1.5 * usual

    starts, edges, previous = [0], [float(head[0])], float(head[0])
    for index, piece in enumerate(track.pieces()):
        times = np.concatenate([[previous], piece], dtype=np.float64)
        if not np.isfinite(times).all() or np.any(np.diff(times) < 0):
            return None
        for at in np.flatnonzero(np.diff(times) > longest):
            starts.append(index * PIECE + int(at))
            edges += [float(times[at]), float(times[at + 1])]
        if len(starts) - 1 > max(_MOST_BREAKS * track.length, track.length > 20):
            return None
        previous = float(times[-1])
    begins, ends = np.array(edges[::2]), np.array([*edges[1::2], previous])
    covered = float(np.sum(ends - begins))
    if covered <= 0:
        return None
    interval = covered / (track.length - len(starts))

    worst, first_rows = 0.0, np.array(starts)
    for index, piece in enumerate(track.pieces()):
        rows = index * PIECE + np.arange(len(piece))
        own = np.searchsorted(first_rows, rows, "right") - 1
        expected = begins[own] + (rows - first_rows[own]) * interval
        worst = max(worst, float(np.abs(piece - expected).max()))
    if worst > max(0.25 * interval, 1.01 * grain if coarse or grain < 0.99 * usual else 0):
        return None
    stretches: list[Stretch] = []
    for start, begin in zip(starts, begins, strict=True):
        stretches.append(Stretch(start, max(round((begin - begins[0]) / interval), start)))
    return interval, max(1.5 * worst * len(starts) / covered, 1e-12), tuple(stretches)


def _rounding_step(times: Values) -> float:
    """How finely these times were written down."""
    finest = float(np.spacing(np.abs(times).max())) if times.dtype.kind == "f" else 0.0
    with np.errstate(invalid="ignore"):
        for decimals in range(13):
            if np.all(np.abs(times - np.round(times, decimals)) <= 2 * finest):
                return max(10.0**-decimals, finest)
    return finest
