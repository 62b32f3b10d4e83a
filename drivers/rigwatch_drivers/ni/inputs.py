"""Sets up one analog input, leaving nothing that matters to the device's defaults."""

import nidaqmx
from nidaqmx.constants import Coupling, ExcitationSource, TerminalConfiguration
from nidaqmx.task.channels import AIChannel

from rigwatch_drivers.ni.connection import Connection
from rigwatch_drivers.ni.errors import optional
from rigwatch_drivers.ni.settings import NiChannelSettings, Terminal, device_of

TERMINALS: dict[Terminal, TerminalConfiguration] = {
    "rse": TerminalConfiguration.RSE,
    "nrse": TerminalConfiguration.NRSE,
    "differential": TerminalConfiguration.DIFF,
    "pseudodifferential": TerminalConfiguration.PSEUDO_DIFF,
}
_IEPE_A = 0.002  # the NI 9234's only current; the library's default is 4 mA
_RANGE_OF_EVERY_DEVICE_V = 5.0


def _widest_range_v(connection: Connection, device: str) -> float:
    ranges = optional(lambda: connection.device(device).ai_voltage_rngs)
    return float(max(ranges or [_RANGE_OF_EVERY_DEVICE_V]))


def wirings(connection: Connection, name: str) -> list[TerminalConfiguration]:
    return optional(lambda: connection.physical_channel(name).ai_term_cfgs) or []


class AnalogInput:
    """Made before the task has its timing, and finished after: an NI 9234 reads back only then."""

    def __init__(
        self, connection: Connection, task: nidaqmx.Task, settings: NiChannelSettings
    ) -> None:
        self._settings = settings
        self._range_v = settings.range_v or _widest_range_v(connection, device_of(settings.input))
        if settings.terminal:
            terminal = TERMINALS[settings.terminal]
        elif TerminalConfiguration.RSE in wirings(connection, settings.input):
            terminal = TerminalConfiguration.RSE  # left differential, a floating sensor drifts
        else:
            terminal = TerminalConfiguration.DEFAULT
        self._channel: AIChannel
        if settings.is_iepe:
            # In g, and a hair under the range, which rounding could otherwise overstep.
            limit_g = 0.9999 * self._range_v * settings.scale
            self._channel = task.ai_channels.add_ai_accel_chan(
                settings.input,
                terminal_config=terminal,
                min_val=-limit_g,
                max_val=limit_g,
                sensitivity=settings.sensitivity_mv_per_g,
                current_excit_source=ExcitationSource.INTERNAL,
                current_excit_val=_IEPE_A,
            )
        else:
            self._channel = task.ai_channels.add_ai_voltage_chan(
                settings.input,
                terminal_config=terminal,
                min_val=-self._range_v,
                max_val=self._range_v,
            )

    @property
    def gain(self) -> float:
        """From what the task delivers, g or volts, to the channel's unit."""
        return 1.0 if self._settings.is_iepe else self._settings.scale

    def couple(self) -> None:
        if self._settings.is_iepe:
            self._channel.ai_coupling = Coupling.AC
        else:
            optional(lambda: setattr(self._channel, "ai_excit_val", 0.0))
            optional(lambda: setattr(self._channel, "ai_coupling", Coupling.DC))

    def range_v(self) -> float:
        """As the device coerced it."""
        limit = optional(lambda: self._channel.ai_max)
        return round(limit * self.gain / self._settings.scale, 6) if limit else self._range_v
