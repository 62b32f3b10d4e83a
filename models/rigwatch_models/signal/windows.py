"""The one place where samples become windows: live, in catch-up, in `score` and in training."""

from collections import deque

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from rigwatch_models.arrays import Floats


class Cutter:
    """Cuts windows that start at `stretch_start + k * hop` and never span a break.

    Feeding may begin anywhere in a stretch: the windows fall on the same samples.
    """

    def __init__(self, length: int, hop: int) -> None:
        self.length = length
        self.hop = hop
        self.next_start = 0  # no later window starts before this
        self._pieces: deque[Floats] = deque()
        self._first = 0
        self._end = -1
        self._stretch_start = -1

    def feed(
        self, first_sample: int, stretch_start: int, samples: Floats
    ) -> tuple[NDArray[np.int64], Floats]:
        """Takes (channels, n). Returns first samples, and a view (windows, channels, length)."""
        if first_sample != self._end or stretch_start != self._stretch_start:
            self._pieces.clear()
            self._first, self._stretch_start = first_sample, stretch_start
            self.next_start = first_sample + (stretch_start - first_sample) % self.hop
        self._pieces.append(samples)
        self._end = first_sample + samples.shape[1]

        starts = np.arange(self.next_start, self._end - self.length + 1, self.hop, dtype=np.int64)
        if len(starts):
            held = np.concatenate(self._pieces, axis=1) if len(self._pieces) > 1 else samples
            windows = as_strided(
                held[:, self.next_start - self._first :],
                (len(starts), len(held), self.length),
                (self.hop * held.strides[1], *held.strides),
                writeable=False,
            )
            self.next_start = int(starts[-1]) + self.hop
        else:
            windows = np.empty((0, len(samples), self.length), np.float32)

        while self._pieces and self._first + self._pieces[0].shape[1] <= self.next_start:
            self._first += self._pieces.popleft().shape[1]
        if self._pieces and self._first < self.next_start:
            self._pieces[0] = self._pieces[0][:, self.next_start - self._first :]
            self._first = self.next_start
        return starts, windows
