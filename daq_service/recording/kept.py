"""Which samples lie around a trip or an alarm, and so are never deleted.

Everything here counts samples. A trip is found by the place of its event among the blocks, so it
needs no mark from the service, which may be what has failed.
"""

from collections import defaultdict
from collections.abc import Iterable

from daq_service.recording.annotations import Kept
from daq_service.recording.ranges import Range, Ranges
from daq_service.recording.run import Run
from daq_service.recording.segment import Segment

Place = tuple[str, str]  # the name of a run's folder, and a source


class KeptSamples:
    """A kept range may reach past either end of its run, into the run before or after it."""

    def __init__(self) -> None:
        self._samples: dict[Place, Ranges] = defaultdict(Ranges)
        self._times_ns = Ranges()  # by the sample clock; these reach across several short runs
        self._ends: dict[Place, int] = {}
        self._earlier: dict[str, str] = {}
        self._later: dict[str, str] = {}
        self._latest = ""

    def add_run(self, name: str) -> None:
        """Call it in the order of recording."""
        self._earlier[name], self._later[self._latest] = self._latest, name
        self._latest = name

    def later_run(self, name: str) -> str:
        return self._later.get(name, "")

    def recorded(self, name: str, source: str) -> int:
        return self._ends.get((name, source), 0)

    def add_mark(self, name: str, mark: Kept) -> None:
        self._times_ns.add(mark.start_ns, mark.end_ns + 1)
        if mark.source is not None:
            self._samples[name, mark.source].add(mark.first_sample, mark.end_sample + 1)

    def add_segment(self, run: Run, segment: Segment, around_s: float) -> None:
        """Call it for a run's segments in order. It may be repeated while the last one grows."""
        name, contents = run.path.name, segment.contents
        before = {info.name: self.recorded(name, info.name) for info in contents.sources}
        for span in reversed(contents.spans):
            before[span.source] = span.first_sample
        for span in contents.spans:
            self._ends[name, span.source] = span.end_sample
        if any(event.kind == "trip" for event in contents.events):
            for source, first in before.items():
                self._keep(run, source, (first, self.recorded(name, source)), around_s)

    def add_end(self, run: Run, around_s: float) -> None:
        """A test that was cut off has tripped too, though nothing could record that."""
        if run.header.kind != "buffer" and (run.end is None or run.end.outcome == "tripped"):
            for source in run.sources:
                end = self.recorded(run.path.name, source)
                self._keep(run, source, (end, end), around_s)

    def covers(self, name: str, ranges: Iterable[tuple[str, int, int]], time_ns: Range) -> bool:
        earlier, later = self._earlier.get(name, ""), self.later_run(name)
        return any(self._times_ns.within(*time_ns)) or any(
            any(kept.within(first + shift, end + shift))
            for source, first, end in ranges
            for run, shift in (
                (name, 0),
                (earlier, self.recorded(earlier, source)),
                (later, -self.recorded(name, source)),
            )
            if (kept := self._samples.get((run, source)))
        )

    def _keep(self, run: Run, source: str, samples: Range, around_s: float) -> None:
        if run.spans(source):
            reach = round(around_s * run.sources[source].sample_rate_hz)
            first, end = samples[0] - reach, samples[1] + reach
            times_ns = run.time_ns(source, first), run.time_ns(source, end)
            self.add_mark(run.path.name, Kept(*times_ns, "trip", source, first, end))
