"""Talks to a running service. Imports little, because `rigwatch stop` waits for it."""

import hmac
import json
import os
import re
import ssl
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote, urlencode, urlsplit

from daq_service.client.discovery import (
    STAMP_HEADER,
    STOP_PATH,
    STOPPING_PATHS,
    TOKEN_NAME,
    Announcement,
    NoServiceError,
    find_service,
    proof_of,
)
from daq_service.client.lease import LeaseKeeper
from daq_service.errors import InputError, OperationError

STOP_TIMEOUT_S = 3.0  # after this, `rigwatch stop` stops the drive directly
LEASE_TIMEOUT_S = 1.5  # so that one lost renewal leaves time for the next


class UnconfirmedError(OperationError):
    """The command would start a real motor. Ask the operator, then pass `confirmed=True`."""


class Client:
    """The HTTP API from Python.

    With no arguments it finds the one service on this machine, and its token. `rig` (a rig file
    or its name) or `data` (a data folder) chooses among several. A service elsewhere needs `url`
    and `token`, which default to RIGWATCH_URL and RIGWATCH_TOKEN.

    Commands return the service's answer in words. A refusal raises OperationError, and a bad
    value raises InputError.

    In a `with` block it holds a lease: motion that it began stops when the block is left, or the
    script dies or freezes. After a trip, or a stop or pause by anyone else, the block can no longer
    move the motor. There, `start` and `set` are also refused if someone else has commanded the rig
    since this client last looked. `seen` states that look: the `situation` of a status.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        rig: str | Path | None = None,
        data: str | Path | None = None,
        timeout_s: float = 30.0,
    ) -> None:
        if url is None and rig is None and data is None:
            url = os.environ.get("RIGWATCH_URL") or None
        self.timeout_s = timeout_s
        self.service: Announcement | None = None  # set for a service on this machine
        if url is None:
            self.service = find_service(rig, data)
            url = self.service.url
        else:
            _check_url(url)
            try:
                self.service = find_service(rig, data, url)
            except NoServiceError:
                token = token or os.environ.get("RIGWATCH_TOKEN")
        self.url = (self.service.url if self.service else url).rstrip("/")
        self._token = token
        folder = self.service.data_dir if self.service else data
        self._token_file = Path(folder, TOKEN_NAME) if folder else None
        self._lease: LeaseKeeper | None = None
        self._situation: str | None = None  # in the latest status, or after our latest command
        self._waiting: str | None = None  # the same, if that status showed something to resume
        self._asked: str | None = None  # the same, when the service asked for a confirmation

    def __enter__(self) -> Self:
        if self._lease:
            raise OperationError("this Client is already in a `with` block; make another Client")
        self._situation = None
        self._lease = LeaseKeeper(
            lambda body: self._exchange("POST", "/api/lease", body, LEASE_TIMEOUT_S)
        )
        return self

    def __exit__(self, *_: object) -> None:
        lease, self._lease = self._lease, None
        if lease:
            lease.release()

    def status(self) -> dict[str, Any]:
        status = dict(self.get("/api/status"))
        if control := status["control"]:
            self._situation = control.get("situation")
            waiting = control["resumable"] and control["state"] != "tripped"
            self._waiting = self._situation if waiting else None
        return status

    def latest(self) -> list[dict[str, Any]]:
        """The newest result of each channel and model."""
        return list(self.get("/api/live")["rows"])

    def runs(self, **filters: Any) -> Any:
        return self.get("/api/runs", **filters)

    def run(self, run_id: str) -> Any:
        return self.get(f"/api/runs/{quote(run_id, safe='')}")

    def start(
        self,
        schedule: str | Path | dict[str, Any],
        *,
        specimen: str | None = None,
        label: str | None = None,
        severity: float | None = None,
        confirmed: bool = False,
        seen: str | None = None,
    ) -> str:
        """Run a schedule: a file, which is read here and not by the service, or its content."""
        if not isinstance(schedule, dict):
            schedule = read_schedule(Path(schedule))
        labels = {"specimen": specimen, "label": label, "severity": severity}
        return self._move("start", seen, schedule=schedule, confirmed=confirmed, **labels)

    def set(
        self,
        speed_rpm: float | None = None,
        load_percent: float | None = None,
        *,
        confirmed: bool = False,
        seen: str | None = None,
    ) -> str:
        """Manual operation. None leaves that quantity as it is."""
        return self._move(
            "set", seen, speed_rpm=speed_rpm, load_percent=load_percent, confirmed=confirmed
        )

    def pause(self) -> str:
        return self._text_of(self.post(self._as_own("/api/pause"), {}))

    def resume(self, *, confirmed: bool = False, seen: str | None = None) -> str:
        """Go on after a pause or an interruption, or answer a prompt.

        If the latest `status()` showed one of those, it answers that one and no later one.
        """
        return self._move("resume", seen or self._waiting, confirmed=confirmed)

    def stop(self, *, keep_place: bool = False) -> str:
        """Returns once the stop is accepted; `status()["control"]["at_rest"]` shows standstill.

        With `keep_place`, or if the token cannot be read, the test is paused and not ended.
        """
        path = self._as_own(STOP_PATH, keep_place="true" if keep_place else None)
        timeout_s = min(self.timeout_s, STOP_TIMEOUT_S)
        return self._text_of(self._exchange("POST", path, {}, timeout_s))

    def reset(self) -> str:
        return self._command("reset")

    def acknowledge(self, alarm_id: str | None = None) -> str:
        """One alarm, or all of them."""
        return self._command("acknowledge", alarm_id=alarm_id)

    def reload(self) -> str:
        return self._command("reload")

    def dashboard_link(self) -> str:
        """An address that unlocks the dashboard's controls in one browser."""
        return f"{self.url}/#code={self.post('/api/codes', {})['code']}"

    def get(self, path: str, **query: Any) -> Any:
        """Any JSON route of /openapi.json."""
        return self._exchange("GET", _with_query(path, **query), None, self.timeout_s)

    def post(self, path: str, body: dict[str, Any]) -> Any:
        return self._exchange("POST", path, body, self.timeout_s)

    def _as_own(self, path: str, **query: Any) -> str:
        """A stop or pause that names our lease does not revoke it."""
        return _with_query(path, **query, lease=self._lease.name if self._lease else None)

    def _command(self, action: str, **body: Any) -> str:
        return self._text_of(self.post(f"/api/{action}", body))

    def _move(self, action: str, seen: str | None, **body: Any) -> str:
        if self._lease:
            body["lease"] = self._lease.take()
            # A prompt changes the situation, and a script may expect one without looking.
            seen = seen or (self._situation if action != "resume" else None)
        asked, self._asked = self._asked, None
        seen = seen or (asked if body["confirmed"] else None)
        try:
            return self._command(action, **body, **({"seen": seen} if seen else {}))
        except UnconfirmedError:
            # The caller now asks a person, whose answer is about the rig as it is at this moment.
            self._asked = (self.get("/api/status")["control"] or {}).get("situation")
            raise

    def _text_of(self, reply: dict[str, Any]) -> str:
        if situation := reply.get("situation"):
            self._situation, self._waiting, self._asked = situation, None, None
        return str(reply["text"])

    def _exchange(self, method: str, path: str, body: Any, timeout_s: float) -> Any:
        content = None if body is None else json.dumps(body).encode()
        connection = self._connect(timeout_s)
        try:
            challenge = os.urandom(16).hex()
            hello = self._ask(connection, "GET", f"/api/hello?challenge={challenge}", None, {})
            # Never reconnect: the token may be sent only on the connection that gave the proof.
            connection.auto_open = 0
            headers = {STAMP_HEADER: hello["stamp"], "Content-Type": "application/json"}
            if path.partition("?")[0] in STOPPING_PATHS:
                if secret := self._secret_for_stop(challenge, hello):
                    headers["Authorization"] = f"Bearer {secret}"
            elif method != "GET" or hello["private"]:
                headers["Authorization"] = f"Bearer {self._proven_token(challenge, hello)}"
            return self._ask(connection, method, path, content, headers)
        except ssl.SSLCertVerificationError as error:
            raise NoServiceError(
                f"{self.url}: {error.verify_message}; set SSL_CERT_FILE to its certificate"
            ) from None
        except TimeoutError:
            raise NoServiceError(f"{self.url} did not answer within {timeout_s:g} s") from None
        except OSError as error:
            raise NoServiceError(
                f"no service answers at {self.url} ({error.strerror or error}); "
                "start one with `rigwatch serve RIG`"
            ) from None
        except (HTTPException, ValueError, LookupError, TypeError):
            raise NoServiceError(f"what answers at {self.url} is not rigwatch") from None
        finally:
            connection.close()

    def _connect(self, timeout_s: float) -> HTTPConnection:
        address = urlsplit(self.url)
        if address.scheme == "http":
            return HTTPConnection(address.netloc, timeout=timeout_s)
        pinned = self.service.certificate if self.service else None
        context = ssl.create_default_context(cadata=pinned)
        if pinned:
            # Only this certificate is trusted, and it need not name the loopback address.
            context.check_hostname = False
            context.verify_flags = ssl.VERIFY_X509_PARTIAL_CHAIN
        return HTTPSConnection(address.netloc, timeout=timeout_s, context=context)

    def _ask(
        self,
        connection: HTTPConnection,
        method: str,
        path: str,
        content: bytes | None,
        headers: dict[str, str],
    ) -> Any:
        connection.request(method, urlsplit(self.url).path + path, content, headers)
        response = connection.getresponse()
        answer = json.loads(response.read())
        if response.status == 200:
            return answer
        kinds = {413: InputError, 422: InputError, 428: UnconfirmedError, 503: NoServiceError}
        raise kinds.get(response.status, OperationError)(answer["detail"])

    def _proven_token(self, challenge: str, hello: dict[str, Any]) -> str:
        token = (self._token or self._read_token()).strip()
        # A tunnel or a proxy changes the port; a service that announced itself here has neither.
        port = urlsplit(self.url).port if self.service else hello["port"]
        if not hmac.compare_digest(hello["proof"], proof_of(token, challenge, port or 0)):
            raise NoServiceError(
                f"{self.url} does not know this token, so it was not sent: "
                "either the token is wrong, or another program listens there"
            )
        return token

    def _secret_for_stop(self, challenge: str, hello: dict[str, Any]) -> str | None:
        """A stop goes without the token if it must, but never to another service on that port."""
        try:
            return self._proven_token(challenge, hello)
        except OperationError:
            answering = hello.get("pid"), hello["port"]
            if self.service and answering != (self.service.pid, urlsplit(self.url).port):
                raise NoServiceError(
                    f"what answers at {self.url} is not known to be the service of "
                    f"{self.service.name}"
                ) from None
            return self.service.stop_key() if self.service else None

    def _read_token(self) -> str:
        if self._token_file is None:
            raise OperationError(
                f"{self.url} needs a token; set RIGWATCH_TOKEN to the content of the file "
                f"`{TOKEN_NAME}` in the service's data folder"
            )
        try:
            return self._token_file.read_text(encoding="ascii", errors="replace")
        except OSError as error:
            raise OperationError(
                f"{self._token_file}: {error.strerror}; only the service's user and group may "
                "command the rig, so join that group (`sudo usermod -aG rigwatch $USER`)"
            ) from None


def _with_query(path: str, **query: Any) -> str:
    given = urlencode({name: value for name, value in query.items() if value is not None})
    return f"{path}?{given}" if given else path


def _check_url(url: str) -> None:
    form = re.fullmatch(r"(https?)://(\[[\da-f:]+\]|[\w.-]+)(:\d{1,5})?(/[\w./~-]*)?", url, re.I)
    if not form or int((form[3] or ":0")[1:]) > 65535:
        raise InputError("the service's address must look like http://127.0.0.1:8750")
    if form[1].lower() == "http" and not re.fullmatch(r"localhost|127(\.\d+){3}|\[::1\]", form[2]):
        raise InputError(f"{url}: the token would cross the network in clear; use https://")


def read_schedule(path: Path) -> dict[str, Any]:
    from daq_service.settings.schedule import load_schedule

    return load_schedule(path).model_dump(mode="json", exclude_defaults=True)
