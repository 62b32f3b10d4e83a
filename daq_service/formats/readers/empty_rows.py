"""What the empty rows among a table's samples mean: nothing, a dropout, or a footer below them."""

from dataclasses import dataclass

import numpy as np

from daq_service.formats.readers.tracks import ReadRange, Stretch, Values

_WIDEST_SPACING = 3  # empty rows between all rows
_LONGEST_FOOTER = 8
_JUDGED_ROWS = 10_000


@dataclass(frozen=True, slots=True)
class EmptyRun:
    row: int  # the sample that follows it
    line: int  # of that sample
    missed: int  # the samples that would fit in it; a stray empty row holds at most one


class EmptyRows:
    def __init__(self, delimiter: str | None) -> None:
        self.runs: list[EmptyRun] = []
        self._filler = ' \t\r\n\xa0"' + (delimiter or "")
        self._spacing: int | None = None
        self._rows = 0
        self._pending = 0  # empty rows since the last sample

    def add(self, batch: list[str], first_line: int, places: list[int] | None) -> None:
        """`places` are the lines of `batch` that hold samples. None is all that are not empty."""
        empty = np.array([not line.strip(self._filler) for line in batch])
        at = np.flatnonzero(~empty) if places is None else np.array(places, int)
        so_far = self._pending + np.cumsum(empty)
        self._pending = int(so_far[-1] - (so_far[at[-1]] if len(at) else 0))
        before = np.diff(so_far[at], prepend=0)
        if self._spacing is None and len(at) > 1:
            usual = int(np.bincount(before[1:]).argmax())
            self._spacing = usual if usual <= _WIDEST_SPACING else 0
        spacing = self._spacing or 0
        for index in map(int, np.flatnonzero(before > spacing)):
            missed = (int(before[index]) - spacing) // (spacing + 1)
            self.runs.append(EmptyRun(self._rows + index, first_line + int(at[index]), missed))
        self._rows += len(at)

    def footer(self, read: ReadRange) -> EmptyRun | None:
        """The run above a few last rows that are not samples."""
        for run in self.runs[-_LONGEST_FOOTER:]:
            if self._rows - run.row <= min(_LONGEST_FOOTER, run.row / _LONGEST_FOOTER):
                above = read(max(run.row - _JUDGED_ROWS, 0), run.row)
                below = read(run.row, self._rows)
                if not _time_goes_on(above, below) and (run.missed > 1 or _unlike(above, below)):
                    return run
        return None

    def dropouts(self, length: int) -> list[EmptyRun]:
        return [run for run in self.runs if run.missed > 1 and 0 < run.row < length]


def stretches_between(dropouts: list[EmptyRun]) -> tuple[Stretch, ...]:
    stretches, missed = [Stretch(0, 0)], 0
    for run in dropouts:
        missed += run.missed
        stretches.append(Stretch(run.row, run.row + missed))
    return tuple(stretches)


def _time_goes_on(above: Values, below: Values) -> bool:
    """Whether some column rises evenly through both."""
    steps = np.diff(np.concatenate([above, below]), axis=0)
    return bool(np.any((steps.min(axis=0) > 0) & (steps.max(axis=0) < 2 * steps.min(axis=0))))


def _unlike(above: Values, below: Values) -> bool:
    """Whether a cell is no number, or lies further outside its column's range than that is wide."""
    low, high = above.min(axis=0), above.max(axis=0)
    outside = (below < 2 * low - high) | (below > 2 * high - low)
    return bool(np.any(outside | (np.isnan(below) & ~np.isnan(low))))
