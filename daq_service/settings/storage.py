"""The rig file's `storage` section."""

from pydantic import Field

from rigwatch_drivers.settings import Section

_SEGMENTS_PER_BUFFER = 10  # the buffer shrinks by whole segments, so each must be a small part


class Storage(Section):
    buffer_gb: float = Field(default=5.0, gt=0)  # the rolling recording between schedules
    reserve_gb: float = Field(default=0.5, ge=0)  # a schedule ends before less than this is free
    around_alarm_s: float = Field(default=30.0, ge=0, le=86_400)  # kept before and after an alarm
    segment_mb: float = Field(default=128.0, gt=0, le=2000)
    segment_s: float = Field(default=300.0, gt=0)

    @property
    def buffer_bytes(self) -> int:
        return round(self.buffer_gb * 1e9)

    @property
    def reserve_bytes(self) -> int:
        return round(self.reserve_gb * 1e9)

    def segment_bytes(self, rolling: bool) -> int:
        size = round(self.segment_mb * 1e6)
        return min(size, self.buffer_bytes // _SEGMENTS_PER_BUFFER) if rolling else size
