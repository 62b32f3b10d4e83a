"""The drivers that a rig file asks for. A device's library is imported only if it is used."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import count

from daq_service.acquisition.replay.source import ReplaySource
from daq_service.errors import InputError
from daq_service.formats.readers.reading import ReadOptions, open_recording
from daq_service.settings.rig import ReplaySettings, Rig, SourceSettings
from rigwatch_drivers.fc302.settings import Fc302Settings
from rigwatch_drivers.ni.settings import NidaqmxSettings, NiLoadSettings
from rigwatch_drivers.protocols import Drive, Load, Source
from rigwatch_simulators.rig import SimulatedRig
from rigwatch_simulators.settings import (
    SimulatedDriveSettings,
    SimulatedLoadSettings,
    SimulatorSettings,
)


@dataclass(frozen=True, slots=True)
class Hardware:
    """None of it is open yet. Whoever opens a device closes it."""

    sources: dict[str, Source]
    drive: Drive | None
    load: Load | None
    close: Callable[[], None]  # ends the simulators


def build_hardware(rig: Rig, at_rest: Callable[[], bool] = lambda: False) -> Hardware:
    simulated = SimulatedRig(rig.simulation)
    drive: Drive | None = None
    load: Load | None = None
    if isinstance(rig.drive, SimulatedDriveSettings):
        drive = simulated.drive(rig.drive)
    elif isinstance(rig.drive, Fc302Settings):
        from rigwatch_drivers.fc302.drive import Fc302Drive

        drive = Fc302Drive(rig.drive)
    if isinstance(rig.load, SimulatedLoadSettings):
        load = simulated.load(rig.load)
    elif isinstance(rig.load, NiLoadSettings):
        from rigwatch_drivers.ni.load import NiLoad

        load = NiLoad(rig.load)

    def source(name: str, settings: SourceSettings) -> Source:
        match settings:
            case SimulatorSettings():
                return simulated.source(name, settings)
            case ReplaySettings():
                return _replay_source(name, settings)
            case NidaqmxSettings():
                from rigwatch_drivers.ni.source import NidaqmxSource

                return NidaqmxSource(name, settings, at_rest=at_rest)

    sources = {name: source(name, settings) for name, settings in rig.sources.items()}
    return Hardware(sources, drive, load, simulated.close)


def _replay_source(name: str, settings: ReplaySettings) -> Source:
    options = ReadOptions(channels=tuple(settings.channels), rate_hz=settings.sample_rate_hz)
    recording = open_recording(settings.file, options)
    info, *others = recording.sources.values()
    if others or len(info.channels) != len(settings.channels):
        raise InputError(
            f"{settings.file}: the channels of {name} must each match one channel, all on one "
            "clock; `rigwatch inspect` lists them"
        )
    channels = tuple(
        replace(found, name=wanted, kind=stated.type)
        for found, (wanted, stated) in zip(info.channels, settings.channels.items(), strict=True)
    )
    passes = (recording.blocks(info.name) for _ in (count() if settings.loop else range(1)))
    return ReplaySource(name, replace(info, channels=channels), passes)
