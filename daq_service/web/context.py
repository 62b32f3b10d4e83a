"""What the routes share."""

from dataclasses import dataclass

from daq_service.service.service import Service
from daq_service.web.credentials import Credentials
from daq_service.web.freshness import Freshness

SIGN_IN_PATH = "/api/token"


@dataclass(frozen=True, slots=True)
class WebContext:
    service: Service
    credentials: Credentials
    freshness: Freshness
    scheme: str
    port: int
    private: bool  # other machines can reach it, so reading needs the token too
