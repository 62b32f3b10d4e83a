"""rigwatch from Python: `open_run` reads a recorded run, `Client` talks to a running service."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from daq_service.client.connection import Client
    from daq_service.recording.run import open_run

__all__ = ["Client", "open_run"]

# Loaded on first use, so that `rigwatch stop` does not wait for NumPy.
_HOMES = {"Client": "daq_service.client.connection", "open_run": "daq_service.recording.run"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
