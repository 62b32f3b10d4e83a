"""The registry of drivers. A driver's module lists its settings classes in `DRIVERS`.

Beside the built-in modules, every installed module named `rigwatch_driver_*` is loaded. No name
from a rig file or a run folder is ever imported.
"""

import logging
import operator
import pkgutil
import sys
from functools import reduce
from importlib import import_module
from typing import Annotated, Any, get_args

from pydantic import Field

from rigwatch_drivers.devices import DeviceSettings, DriveSettings, LoadSettings, SourceSettings

log = logging.getLogger(__name__)

PREFIX = "rigwatch_driver_"
_BUILT_IN = (
    "rigwatch_drivers.ni.settings",
    "rigwatch_drivers.fc302.settings",
    "rigwatch_simulators.settings",
    "daq_service.acquisition.replay.settings",
    "rigwatch_drivers.devices",
)

SOURCES: dict[str, type[DeviceSettings]] = {}
DRIVES: dict[str, type[DeviceSettings]] = {}
LOADS: dict[str, type[DeviceSettings]] = {}
_BY_ROLE = {SourceSettings: SOURCES, DriveSettings: DRIVES, LoadSettings: LOADS}


def one_of(drivers: dict[str, type[DeviceSettings]]) -> Any:
    """The type of a section whose `driver` key chooses among these."""
    return Annotated[reduce(operator.or_, drivers.values()), Field(discriminator="driver")]


def _register(module: str) -> None:
    for settings in import_module(module).DRIVERS:
        drivers = next((d for role, d in _BY_ROLE.items() if issubclass(settings, role)), None)
        if drivers is None or not (names := get_args(settings.model_fields["driver"].annotation)):
            raise TypeError(f"{settings.__name__} needs a device's base class and a Literal driver")
        if drivers.setdefault(names[0], settings) is not settings:
            raise ValueError(f"another driver is already named {names[0]}")


def _register_all() -> None:
    for module in _BUILT_IN:
        _register(module)
    # Python puts the working or the script's folder first. Our child processes do not see it.
    for found in pkgutil.iter_modules(sys.path if sys.flags.safe_path else sys.path[1:]):
        if found.name.startswith(PREFIX):
            try:
                _register(found.name)
            except Exception as error:  # one broken driver must not prevent the stop of another
                log.warning("the driver module %s cannot be used: %r", found.name, error)


_register_all()
