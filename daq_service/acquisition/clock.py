"""Where a source's samples lie in time."""

from dataclasses import dataclass

# Ten times a 50 ppm timebase. A larger lag means unread samples, and must show in their age.
DRIFT = 500e-6


@dataclass(frozen=True, slots=True)
class BlockPosition:
    first_sample: int  # counted since the process started, across runs
    stretch_start: int
    time_ns: int
    end_monotonic: float  # when the block's last sample was taken, by the sample clock


class SampleClock:
    """Numbers samples, anchors each stretch to UTC once, and estimates the length of gaps."""

    def __init__(self, sample_rate_hz: float) -> None:
        self._rate_hz = sample_rate_hz
        self._next_sample = 0
        self._end_monotonic: float | None = None
        self._stretch_start: int | None = None
        self._anchor_ns = 0

    def interrupt(self) -> None:
        self._stretch_start = None

    def place(self, count: int, now_monotonic: float, now_ns: int) -> BlockPosition:
        """Account for `count` samples that were read just now."""
        span_s = count / self._rate_hz
        if self._stretch_start is None or self._end_monotonic is None:
            if self._end_monotonic is not None:
                missed_s = now_monotonic - span_s - self._end_monotonic
                self._next_sample += max(1, round(missed_s * self._rate_hz))
            self._stretch_start = self._next_sample
            self._anchor_ns = now_ns - round(span_s * 1e9)
            self._end_monotonic = now_monotonic
        else:
            self._end_monotonic = min(now_monotonic, self._end_monotonic + span_s * (1 + DRIFT))
        first_sample = self._next_sample
        self._next_sample += count
        since_ns = round((first_sample - self._stretch_start) * 1e9 / self._rate_hz)
        return BlockPosition(
            first_sample, self._stretch_start, self._anchor_ns + since_ns, self._end_monotonic
        )
