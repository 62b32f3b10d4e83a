"""An NI analog output as the brake's Load. The output keeps its last voltage if the link dies."""

from contextlib import suppress

import nidaqmx
from nidaqmx.stream_writers import AnalogSingleChannelWriter

from rigwatch_drivers.errors import DeviceError
from rigwatch_drivers.ni.connection import Connection
from rigwatch_drivers.ni.errors import translated
from rigwatch_drivers.ni.settings import NiLoadSettings, device_of

_WRITE_TIMEOUT_S = 0.5


class NiLoad:
    def __init__(self, settings: NiLoadSettings) -> None:
        self._settings = settings
        self._place = f"brake {settings.output}" + (f" at {settings.grpc}" if settings.grpc else "")
        self._connection: Connection | None = None
        self._writer: AnalogSingleChannelWriter | None = None
        self._worked_before = False

    def open(self) -> bool:
        self._disconnect()
        device = device_of(self._settings.output)
        try:
            with translated(self._place, self._worked_before):
                self._connection = Connection(self._settings)
                self._writer = self._connection.build(self._settings.output, [device], self._set_up)
                simulated = self._connection.is_simulated(device)
        except DeviceError:
            self._disconnect()
            raise
        self._worked_before = True
        return simulated

    def set(self, load_percent: float) -> None:
        self._write(self._settings.volts(load_percent))

    def release(self) -> None:
        self._write(self._settings.safe_volts)

    def close(self) -> None:
        with suppress(DeviceError):
            self.release()
        self._disconnect()

    def _set_up(self, task: nidaqmx.Task) -> AnalogSingleChannelWriter:
        settings = self._settings
        # With these limits NI's driver itself refuses a voltage that the brake was never meant for.
        volts = (settings.volts(0), settings.volts(100), settings.safe_volts)
        task.ao_channels.add_ao_voltage_chan(
            settings.output, min_val=min(volts), max_val=max(volts)
        )
        writer = AnalogSingleChannelWriter(task.out_stream, auto_start=True)
        writer.write_one_sample(settings.safe_volts, timeout=_WRITE_TIMEOUT_S)
        return writer

    def _write(self, volts: float) -> None:
        if self._writer is None:
            raise DeviceError(f"{self._place}: it is closed; open it first")
        with translated(self._place, worked_before=True):
            self._writer.write_one_sample(volts, timeout=_WRITE_TIMEOUT_S)

    def _disconnect(self) -> None:
        connection, self._connection, self._writer = self._connection, None, None
        if connection:
            connection.close()
