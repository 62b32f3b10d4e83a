"""Finding a running service and talking to it."""

from daq_service.client.connection import Client

__all__ = ["Client"]
