"""Sets of sample indices, kept as sorted half-open ranges."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator

Range = tuple[int, int]


class Ranges:
    def __init__(self, ranges: Iterable[Range] = ()) -> None:
        self._edges: list[int] = []  # first, end, first, end, ...
        for first, end in sorted(ranges):
            self.add(first, end)

    def __iter__(self) -> Iterator[Range]:
        return zip(self._edges[::2], self._edges[1::2], strict=True)

    def add(self, first: int, end: int) -> None:
        self._set(first, end, inside=True)

    def remove(self, first: int, end: int) -> None:
        self._set(first, end, inside=False)

    def within(self, first: int, end: int) -> Iterator[Range]:
        at = bisect_right(self._edges, first) // 2 * 2
        while first < end and at < len(self._edges) and self._edges[at] < end:
            yield max(self._edges[at], first), min(self._edges[at + 1], end)
            at += 2

    def _set(self, first: int, end: int, *, inside: bool) -> None:
        if first < end:
            low, high = bisect_left(self._edges, first), bisect_right(self._edges, end)
            # An odd position lies inside a range.
            self._edges[low:high] = [
                edge for edge, at in ((first, low), (end, high)) if bool(at % 2) != inside
            ]


def total_length(ranges: Iterable[Range]) -> int:
    return sum(end - first for first, end in ranges)


def merge(ranges: Iterable[Range]) -> list[Range]:
    return list(Ranges(ranges))


def subtract(ranges: Iterable[Range], others: Iterable[Range]) -> Ranges:
    rest = Ranges(ranges)
    for first, end in others:
        rest.remove(first, end)
    return rest
