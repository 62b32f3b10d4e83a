"""A source that plays the blocks it is handed, at their own pace or faster."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import replace

from rigwatch_drivers.block import Block, Samples, SourceInfo
from rigwatch_drivers.errors import DeviceError, DeviceSetupError


class Pace:
    """Holds playback to `speed` times real time. None is as fast as possible."""

    def __init__(self, speed: float | None) -> None:
        self._speed = speed
        self._started = time.monotonic()
        self._played_s: dict[str, float] = {}

    def wait_s(self, block: Block, sample_rate_hz: float) -> float:
        """How long until the block is due. Gaps take no time."""
        played_s = self._played_s.get(block.source, 0.0) + block.samples.shape[1] / sample_rate_hz
        self._played_s[block.source] = played_s
        if self._speed is None:
            return 0.0
        return max(0.0, self._started + played_s / self._speed - time.monotonic())


def _joined(passes: Iterable[Iterable[Block]]) -> Iterator[Block]:
    end_sample = 0
    for blocks in passes:
        shift = None
        for block in blocks:
            shift = end_sample - block.first_sample if shift is None else shift
            end_sample = block.end_sample + shift
            yield replace(block, first_sample=block.first_sample + shift)
        if shift is None:
            return


class ReplaySource:
    """A recording in a live rig's place. Each break in it, and its end, reads as a lost device."""

    def __init__(self, name: str, info: SourceInfo, passes: Iterable[Iterable[Block]]) -> None:
        """Each pass follows the one before without a break."""
        self._info = replace(info, name=name, settle_s=0.0)
        self._blocks = _joined(passes)
        self._next = next(self._blocks, None)
        self._end_sample: int | None = None
        self._pace = Pace(1.0)

    def open(self) -> SourceInfo:
        if self._next is None:
            raise DeviceSetupError("the recording has ended")
        self._end_sample = None
        self._pace = Pace(1.0)
        return self._info

    def read(self) -> Samples:
        block = self._next
        if block is None:
            raise DeviceSetupError("the recording has ended")
        if self._end_sample not in (None, block.first_sample):
            raise DeviceError("the recording has a gap here")
        time.sleep(self._pace.wait_s(block, self._info.sample_rate_hz))
        self._end_sample, self._next = block.end_sample, next(self._blocks, None)
        return block.samples

    def close(self) -> None:
        self._end_sample = None
