"""The thread that reads one source, and opens it again whenever it fails."""

import logging
import threading
import time
from dataclasses import replace

from daq_service.acquisition.clock import SampleClock
from daq_service.acquisition.feed import ReadBlock
from daq_service.acquisition.protocol import SourceState
from daq_service.acquisition.recorder import Recorder
from daq_service.control.loop import Controller
from daq_service.recording.shaft_motion import ShaftObserver
from rigwatch_drivers.block import Block, SourceInfo
from rigwatch_drivers.errors import DeviceError, DeviceSetupError
from rigwatch_drivers.protocols import Source

log = logging.getLogger(__name__)

FIRST_RETRY_S = 0.2
LONGEST_RETRY_S = 5.0
# NI's driver can stay broken after a device is replugged, until the process restarts.
RESTART_AFTER_S = 60.0


class SourceReader:
    def __init__(
        self, name: str, source: Source, controller: Controller, recorder: Recorder, driven: bool
    ) -> None:
        self.name = name
        self.refusal: str | None = None  # the source was never usable, and never will be
        self._source = source
        self._controller = controller
        self._recorder = recorder
        self._driven = driven
        self._info: SourceInfo | None = None
        self._fault: str | None = None
        self._read_monotonic: float | None = None
        self._stopping = threading.Event()

    def stop(self) -> None:
        self._stopping.set()

    def state(self) -> SourceState:
        age_s = None if self._read_monotonic is None else time.monotonic() - self._read_monotonic
        return SourceState(self.name, self._info, age_s, self._fault)

    def run(self) -> None:
        clock: SampleClock | None = None
        retry_s = FIRST_RETRY_S
        while not self._stopping.is_set():
            try:
                info = self._open()
                if clock is None:
                    clock, shaft = SampleClock(info.sample_rate_hz), ShaftObserver(info)
                clock.interrupt()
                shaft.restart()
                while not self._stopping.is_set():
                    self._read(info, clock, shaft)
                    retry_s = FIRST_RETRY_S
            except DeviceError as error:
                self._failed(error)
            finally:
                self._source.close()
            self._stopping.wait(retry_s)
            retry_s = min(2 * retry_s, LONGEST_RETRY_S)

    def _open(self) -> SourceInfo:
        info = self._source.open()
        if self._info not in (None, info):
            raise DeviceError(f"{self.name} came back with another rate or range")
        self._controller.source_opened(info)
        self._info = info
        return info

    def _read(self, info: SourceInfo, clock: SampleClock, shaft: ShaftObserver) -> None:
        samples = self._source.read()
        self._read_monotonic = now = time.monotonic()
        place = clock.place(samples.shape[1], now, time.time_ns())
        conditions = shaft.complete(self._controller.conditions(), samples, self._driven)
        self._controller.observe(self.name, samples, place.end_monotonic, shaft.tachometer_rpm)
        if place.first_sample - place.stretch_start < info.settle_s * info.sample_rate_hz:
            conditions = replace(conditions, settling=True, powering_up=True)
        block = Block(
            self.name,
            0,
            place.first_sample,
            place.stretch_start,
            place.time_ns,
            conditions,
            samples,
        )
        self._recorder.add_block(ReadBlock(info, block, now))
        if self._fault:
            log.info("%s delivers samples again", self.name)
            self._fault = None

    def _failed(self, error: DeviceError) -> None:
        cause = str(error)
        self._controller.source_failed(self.name, cause)
        if isinstance(error, DeviceSetupError) and self._info is None:
            self.refusal = cause
        elif cause != self._fault:
            log.warning("%s: %s", self.name, cause)
            self._recorder.source_lost(self.name, cause)
        self._fault = cause
