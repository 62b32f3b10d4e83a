"""The rig file's settings for `driver: replay`."""

from typing import Literal

from rigwatch_drivers.devices import BuildContext, SourceSettings
from rigwatch_drivers.protocols import Source
from rigwatch_drivers.settings import RelativePath


class ReplaySettings(SourceSettings):
    """A recording, played at its own pace in place of a device."""

    driver: Literal["replay"]
    is_real = False
    file: RelativePath
    loop: bool = False

    def unused_channel_key(self, key: str) -> str | None:
        if key in ("type", "pulses_per_rev"):
            return None
        return "a recording is played as it was stored, in its own unit and range; remove this key"

    def expected_info(self, name: str) -> None:
        """Only the file can say what units it holds."""

    def build(self, name: str, context: BuildContext) -> Source:
        from daq_service.acquisition.replay.source import ReplaySource

        return ReplaySource(name, self)


DRIVERS = [ReplaySettings]
