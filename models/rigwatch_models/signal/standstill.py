"""Telling a stopped machine from its vibration, where nothing measures the speed."""

import numpy as np

from rigwatch_models.arrays import Floats

STOPPED_SHARE = 1 / 20  # halving the speed costs about a factor of four; stopping, far more
REMEMBERED_BLOCKS = 600
BLOCKS_PER_UPDATE = 10
MIN_SAMPLES = 32


class StandstillDetector:
    """Compares each block with the level that this run has had while it turned.

    The baseline is the upper quartile of the latest running blocks, so neither a knock nor a
    coast-down moves it. A run that has never turned has no baseline.
    """

    def __init__(self) -> None:
        self._levels = np.empty((0, REMEMBERED_BLOCKS), np.float32)  # a ring for each channel
        self._quiet: Floats | None = None  # the levels that count as stopped
        self._seen = 0
        self._stopped = False

    def stopped(self, samples: Floats) -> bool:
        """Whether all the accelerometers of the next block, (channels, n), have gone quiet."""
        if not len(samples) or samples.shape[1] < MIN_SAMPLES:
            return self._stopped
        with np.errstate(invalid="ignore", over="ignore"):
            swing = samples - samples.sum(axis=1, keepdims=True) / samples.shape[1]
            levels = np.sqrt(np.vecdot(swing, swing) / samples.shape[1])
        levels[~np.isfinite(levels)] = 0
        if not levels.any():  # dead sensors say nothing about the machine
            return self._stopped
        self._stopped = self._quiet is not None and bool((levels <= self._quiet).all())
        if not self._stopped:
            self._remember(levels)
        return self._stopped

    def _remember(self, levels: Floats) -> None:
        if not self._seen:
            self._levels = np.empty((len(levels), REMEMBERED_BLOCKS), np.float32)
        self._levels[:, self._seen % REMEMBERED_BLOCKS] = levels
        self._seen += 1
        if self._seen < BLOCKS_PER_UPDATE or self._seen % BLOCKS_PER_UPDATE == 0:
            held = self._levels[:, : self._seen]
            quartile = 3 * (held.shape[1] - 1) // 4
            self._quiet = STOPPED_SHARE * np.partition(held, quartile)[:, quartile]
