"""Accounts for every sample that is not on disk."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence

from daq_service.recording.annotations import Dropped
from daq_service.recording.digest import Span
from daq_service.recording.ranges import Range, Ranges, subtract
from daq_service.recording.records import Gap
from rigwatch_drivers.block import SourceInfo

DAMAGED = "damaged or missing on disk"
UNFINISHED = "the recording was cut off"


def time_of(sample: int, spans: Sequence[Span], sample_rate_hz: float) -> int:
    """UTC of a sample, by the anchor of the nearest span before it. There is at least one."""
    span = spans[max(bisect_right(spans, sample, key=lambda s: s.first_sample) - 1, 0)]
    return span.time_ns + round((sample - span.first_sample) * 1e9 / sample_rate_hz)


def find_gaps(
    source: SourceInfo,
    written: Sequence[Span],
    held: Iterable[Range],
    recorded: Sequence[Gap],
    dropped: Iterable[Dropped],
    *,
    started_ns: int,
    cut_off: bool,
) -> list[Gap]:
    """One source's gaps, in order. They cover exactly what `held` does not.

    A gap takes its cause from the recorder's Gap record, or else from a Dropped annotation. Samples
    that neither explains were lost after they were written.
    """
    name, rate = source.name, source.sample_rate_hz
    anchors = written or [Span(name, 0, 0, 0, started_ns, None, None)]
    notes = [(g.first_sample, g.end_sample, g.cause) for g in recorded if g.end_sample is not None]
    notes += [(d.first_sample, d.end_sample, d.reason) for d in dropped]
    # A gap is noted without an end when it opens, in case the run ends inside it.
    opened = {gap.first_sample: gap for gap in recorded if gap.end_sample is None}
    last = max([0, *opened, *(span.end_sample for span in written), *(end for _, end, _ in notes)])

    unexplained = subtract([(0, last)], held)
    by_cause: dict[str, Ranges] = defaultdict(Ranges)
    for first, end, cause in sorted(notes):
        for part in unexplained.within(first, end):
            by_cause[cause].add(*part)
        unexplained.remove(first, end)
    for first, end in unexplained:
        by_cause[opened[first].cause if first in opened else DAMAGED].add(first, end)

    gaps = [
        Gap(time_of(first, anchors, rate), name, first, end, cause)
        for cause, ranges in by_cause.items()
        for first, end in ranges
    ]
    gaps += [gap for gap in recorded if gap.end_sample == gap.first_sample]
    if last in opened:
        gaps.append(opened[last])
    elif cut_off:
        gaps.append(Gap(time_of(last, anchors, rate), name, last, None, UNFINISHED))
    return sorted(gaps, key=lambda gap: gap.first_sample)
