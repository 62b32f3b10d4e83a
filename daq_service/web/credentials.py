"""The token, and the one-time codes that replace it in links, which may be stored."""

import hmac
import os
import re
import secrets
import sys
import time
from pathlib import Path

from daq_service.client.discovery import TOKEN_NAME
from daq_service.errors import InputError
from daq_service.processes.atomic_files import replacing

CODE_LIFE_S = 600.0


class Credentials:
    def __init__(self, data_dir: Path) -> None:
        self._path = data_dir / TOKEN_NAME
        self.token = _load_token(self._path)
        # Where reading needs the token, this lets a local command stop without the data folder.
        self.stop_key = secrets.token_urlsafe(32)
        self._codes: dict[str, float] = {}  # and when each expires

    def save(self) -> None:
        """For a data folder that has taken the place of the one that held the token."""
        if not self._path.exists() or self._path.read_bytes().strip() != self.token.encode():
            _save_token(self._path, self.token)

    def accepts(self, authorization: str) -> bool:
        return _bears(authorization, self.token)

    def accepts_for_stop(self, authorization: str) -> bool:
        return _bears(authorization, self.stop_key)

    def issue(self, purpose: str) -> str:
        """A code that opens the one path `purpose`, once."""
        now = time.monotonic()
        self._codes = {code: end for code, end in self._codes.items() if end > now}
        code = secrets.token_urlsafe(18)
        self._codes[f"{purpose} {code}"] = now + CODE_LIFE_S
        return code

    def redeem(self, purpose: str, code: str) -> bool:
        return self._codes.pop(f"{purpose} {code}", 0.0) > time.monotonic()


def _bears(authorization: str, secret: str) -> bool:
    scheme, _, given = authorization.partition(" ")
    matches = hmac.compare_digest(given.strip().encode(), secret.encode())
    return matches and scheme.lower() == "bearer"


def _load_token(path: Path) -> str:
    """The token outlives a restart, so that an open dashboard's Stop still works afterwards."""
    if path.exists() and not _exposed(path):
        token = path.read_text(encoding="ascii", errors="replace").strip()
        if not re.fullmatch(r"[\w-]{32,256}", token):
            raise InputError(f"{path}: this is not a token; delete it, and a new one is made")
        return token
    token = secrets.token_urlsafe(32)
    _save_token(path, token)
    return token


def _save_token(path: Path, token: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path, sync=True, mode=0o640) as file:
        file.write(f"{token}\n".encode())


def _exposed(path: Path) -> bool:
    """A token that everyone could read, or that another user put there, is no secret."""
    if sys.platform != "win32":
        details = path.stat()
        return bool(details.st_mode & 0o027) or details.st_uid != os.geteuid()
    return False
