"""What a source's own signals say about the shaft: its speed, and whether it stands still."""

from collections.abc import Iterator
from dataclasses import replace

from daq_service.recording.run import Recording, Run
from rigwatch_drivers.block import Block, Conditions, Samples, SourceInfo
from rigwatch_models.signal.standstill import StandstillDetector
from rigwatch_models.signal.tachometer import Tachometer


class ShaftObserver:
    """Fed one source's blocks in order."""

    def __init__(self, info: SourceInfo) -> None:
        self.tachometer_rpm: float | None = None  # as of the latest block; 0 without pulses
        self._info = info
        self._vibration = [row for row, c in enumerate(info.channels) if c.traits.is_vibration]
        self._levels = StandstillDetector()
        self.restart()

    def restart(self) -> None:
        """Forget the pulses so far, because the next block follows a gap."""
        self._tachometers = [
            (row, Tachometer(self._info.sample_rate_hz, channel.pulses_per_rev or 1))
            for row, channel in enumerate(self._info.channels)
            if channel.traits.is_pulse_train
        ]

    def complete(self, conditions: Conditions, samples: Samples, driven: bool) -> Conditions:
        """`driven` says that the conditions come from a drive, and not from a stated speed."""
        if self._tachometers:
            row, tachometer = self._tachometers[0]
            self.tachometer_rpm = speed_rpm = tachometer.feed(samples[row]) or 0.0
            # A silent tachometer may be a loose cable, so it never proves standstill alone.
            if speed_rpm:
                return replace(conditions, speed_rpm=speed_rpm, stopped=False)
        if driven and conditions.speed_rpm is None:
            # The drive has not answered, so the shaft may be at rest or on any ramp.
            return replace(conditions, settling=True)
        if driven or not self._vibration:
            return conditions
        stopped = self._levels.stopped(samples.take(self._vibration, axis=0))
        return conditions if stopped == conditions.stopped else replace(conditions, stopped=stopped)


def observed_blocks(
    recording: Recording,
    source: str | None = None,
    first_sample: int = 0,
    end_sample: int | None = None,
) -> Iterator[Block]:
    """A recording's blocks, with the speed and standstill that a run's blocks already have."""
    if isinstance(recording, Run):
        yield from recording.blocks(source, first_sample, end_sample)
        return
    observers = {name: ShaftObserver(info) for name, info in recording.sources.items()}
    for block in recording.blocks(source, first_sample, end_sample):
        conditions = observers[block.source].complete(block.conditions, block.samples, driven=False)
        yield block if conditions is block.conditions else replace(block, conditions=conditions)
