"""What the reader threads tell the control loop about their sources."""

from collections.abc import Iterable

from daq_service.control.interlocks import source_fault
from daq_service.control.sensor_interlocks import MotorState, SensorInterlocks
from daq_service.settings.limits import Limits
from rigwatch_drivers.block import Samples, SourceInfo


class SourceHealth:
    """Each source's entries have one writer, its reader. No key is added, so no lock is needed."""

    def __init__(self, names: Iterable[str], limits: Limits, *, guarding: bool) -> None:
        self.duty = MotorState()
        self._limits, self._guarding = limits, guarding
        self._watches: dict[str, SensorInterlocks | None] = dict.fromkeys(names)
        self._clocks_s: dict[str, float | None] = dict.fromkeys(self._watches)
        self._failures: dict[str, str | None] = dict.fromkeys(self._watches)

    def opened(self, info: SourceInfo) -> None:
        self._watches[info.name] = SensorInterlocks(info, self._limits, guarding=self._guarding)

    def observe(self, name: str, samples: Samples, clock_s: float) -> str | None:
        watch = self._watches[name]
        assert watch is not None
        violation = watch.observe(samples, self.duty)
        self._clocks_s[name], self._failures[name] = clock_s, None
        return violation

    def failed(self, name: str, cause: str) -> str:
        self._failures[name] = failure = f"source {name} failed: {cause}"
        self._watches[name] = None
        return failure

    def outage(self, now_s: float) -> str | None:
        for name, clock_s in self._clocks_s.items():
            age_s = None if clock_s is None else now_s - clock_s
            if fault := self._failures[name] or source_fault(name, age_s):
                return fault
        return None

    def violation(self) -> str | None:
        return next((watch.violation for watch in self._open() if watch.violation), None)

    def simulated(self) -> list[str]:
        return [watch.info.name for watch in self._open() if watch.info.simulated]

    def settling(self) -> bool:
        return any(watch.settling for watch in self._open())

    def rms(self) -> dict[str, float]:
        return {name: level for watch in self._open() for name, level in watch.rms.items()}

    def tachometer_rpm(self, now_s: float) -> float | None:
        for name, watch in self._watches.items():
            clock_s = self._clocks_s[name]
            fresh = clock_s is not None and not source_fault(name, now_s - clock_s)
            if fresh and watch and watch.tachometer_rpm is not None:
                return watch.tachometer_rpm
        return None

    def _open(self) -> list[SensorInterlocks]:
        return [watch for watch in self._watches.values() if watch]
