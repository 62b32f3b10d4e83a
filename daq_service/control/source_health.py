"""What the reader threads tell the control loop about their sources."""

from collections.abc import Iterable

from daq_service.control.interlocks import source_fault
from daq_service.control.sensor_interlocks import MotorState, SensorInterlocks
from daq_service.settings.document import key_path
from daq_service.settings.limits import Limits
from rigwatch_drivers.block import Samples, SourceInfo
from rigwatch_drivers.errors import DeviceSetupError


class SourceHealth:
    """Each source's entries have one writer, its reader. No key is added, so no lock is needed."""

    def __init__(self, names: Iterable[str], limits: Limits, *, guarding: bool) -> None:
        self.motor = MotorState()
        self.limits, self._guarding = limits, guarding
        self._sensors: dict[str, SensorInterlocks | None] = dict.fromkeys(names)
        self._clocks_s: dict[str, float | None] = dict.fromkeys(self._sensors)
        self._speeds_rpm: dict[str, float | None] = dict.fromkeys(self._sensors)
        self._failures: dict[str, str | None] = dict.fromkeys(self._sensors)

    def opened(self, info: SourceInfo) -> None:
        """Raises DeviceSetupError if the device's true range is too narrow for a limit."""
        if self._guarding and (fault := next(self.limits.beyond_range(info), None)):
            raise DeviceSetupError(f"{key_path(fault.keys)}: {fault}")
        self._sensors[info.name] = SensorInterlocks(info, self.limits, guarding=self._guarding)

    def observe(self, name: str, samples: Samples, clock_s: float, rpm: float | None) -> str | None:
        sensors = self._sensors[name]
        assert sensors is not None
        sensors.limits = self.limits  # a reload replaces them
        violation = sensors.observe(samples, self.motor)
        self._speeds_rpm[name], self._clocks_s[name], self._failures[name] = rpm, clock_s, None
        return violation

    def failed(self, name: str, cause: str) -> str:
        self._failures[name] = failure = f"source {name} failed: {cause}"
        self._sensors[name] = self._speeds_rpm[name] = None
        return failure

    def outage(self, now_s: float) -> str | None:
        for name, clock_s in self._clocks_s.items():
            age_s = None if clock_s is None else now_s - clock_s
            if fault := self._failures[name] or source_fault(name, age_s):
                return fault
        return None

    def violation(self) -> str | None:
        return next((sensors.violation for sensors in self._open() if sensors.violation), None)

    def simulated(self) -> list[str]:
        return [sensors.info.name for sensors in self._open() if sensors.info.simulated]

    def settling(self) -> bool:
        return any(sensors.settling for sensors in self._open())

    def rms(self) -> dict[str, float]:
        return {name: level for sensors in self._open() for name, level in sensors.rms.items()}

    def tachometer_rpm(self, now_s: float) -> float | None:
        for name, rpm in self._speeds_rpm.items():
            clock_s = self._clocks_s[name]
            if rpm is not None and clock_s is not None and not source_fault(name, now_s - clock_s):
                return rpm
        return None

    def _open(self) -> list[SensorInterlocks]:
        return [sensors for sensors in self._sensors.values() if sensors]
