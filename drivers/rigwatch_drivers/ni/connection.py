"""The way to NI's driver: this computer's own, or a gRPC Device Server's."""

import re
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import grpc
import nidaqmx
from nidaqmx import GrpcSessionOptions, SessionInitializationBehavior
from nidaqmx.system import Device, PhysicalChannel, System

from rigwatch_drivers.errors import DeviceError, DeviceSetupError
from rigwatch_drivers.ni.errors import MAY_NEED_RESERVING, code_of, optional, translated
from rigwatch_drivers.ni.settings import Route

_T = TypeVar("_T")

_DEADLINE_S = 2.0
_SLOW_DEADLINE_S = 20.0
_SLOW_CALLS = ("StartTask", "ReserveNetworkDevice", "GetTimingAttributeDouble")  # reach hardware
_STALLED_DEADLINE_S = 0.25
_SIMULATOR_MARK = "rigwatch simulator"


class _Deadlines(grpc.UnaryUnaryClientInterceptor):  # type: ignore[misc]
    """nidaqmx sets no deadline, so a stalled server would block its caller for ever."""

    def __init__(self) -> None:
        self._stalled = False

    def intercept_unary_unary(self, proceed: Any, details: Any, request: Any) -> Any:
        deadline_s = _SLOW_DEADLINE_S if details.method.endswith(_SLOW_CALLS) else _DEADLINE_S
        deadline_s += getattr(request, "timeout", 0.0)
        # Tidying up after a stall takes several calls; they must not each wait in full.
        outcome = proceed(
            details._replace(timeout=_STALLED_DEADLINE_S if self._stalled else deadline_s), request
        )
        self._stalled = outcome.code() == grpc.StatusCode.DEADLINE_EXCEEDED
        return outcome


def _pem(path: Path | None) -> bytes | None:
    if path is None:
        return None
    try:
        data = path.read_bytes()
    except OSError as error:
        raise DeviceSetupError(f"{path}: {error.strerror}; correct it under tls") from None
    if b"-----BEGIN " not in data or b"ENCRYPTED" in data:
        raise DeviceSetupError(f"{path}: not an unencrypted PEM file; convert it with openssl")
    return data


def _open_channel(route: Route) -> grpc.Channel:
    options: list[tuple[str, int | str]] = [
        ("grpc.enable_http_proxy", 0),
        ("grpc.max_receive_message_length", -1),  # a wide block is over the default 4 MiB
        # Or a new channel would inherit the old one's back-off, which grows to two minutes.
        ("grpc.use_local_subchannel_pool", 1),
    ]
    if not (tls := route.tls):
        return grpc.insecure_channel(route.grpc, options)
    if tls.server_name:
        options.append(("grpc.ssl_target_name_override", tls.server_name))
    credentials = grpc.ssl_channel_credentials(_pem(tls.ca), _pem(tls.key), _pem(tls.cert))
    return grpc.secure_channel(route.grpc, credentials, options)


class Connection:
    """Its methods raise NI's errors; `errors.translated` makes ours of them."""

    def __init__(self, route: Route) -> None:
        self._channel: grpc.Channel | None = None
        if route.grpc:
            self._channel = grpc.intercept_channel(_open_channel(route), _Deadlines())
        self._task: nidaqmx.Task | None = None

    def system(self) -> System:
        return System.remote(self._options()) if self._channel else System.local()

    def device(self, name: str) -> Device:
        return Device(name, grpc_options=self._options())

    def physical_channel(self, name: str) -> PhysicalChannel:
        return PhysicalChannel(name, grpc_options=self._options())

    def is_simulated(self, name: str) -> bool:
        """Asks the device, since a loopback address may be a tunnel to real hardware.

        A device that NI MAX simulates counts too, because its sine would blind the interlocks.
        """
        device = self.device(name)
        product = optional(lambda: device.product_type) or ""
        return _SIMULATOR_MARK in product or bool(optional(lambda: device.is_simulated))

    def build(self, name: str, devices: Iterable[str], set_up: Callable[[nidaqmx.Task], _T]) -> _T:
        """Make this connection's one task. It reserves a chassis if needed, never by override."""
        try:
            return set_up(self._fresh_task(name))
        except nidaqmx.DaqError as error:
            chassis = {found for device in devices if (found := self.chassis_of(device))}
            if code_of(error) not in MAY_NEED_RESERVING or not chassis:
                raise
            try:
                for each in chassis:
                    self.device(each).reserve_network_device(override_reservation=False)
            except nidaqmx.DaqError as refusal:
                # A chassis on USB cannot be reserved, and then the first error is the real one.
                raise (refusal if code_of(refusal) == -201420 else error) from None
        return set_up(self._fresh_task(name))

    def chassis_of(self, module: str) -> str | None:
        with suppress(nidaqmx.errors.Error):
            if name := self.device(module).compact_daq_chassis_device.name:
                return str(name)
        match = re.fullmatch(r"(.+)Mod\d+", module, re.IGNORECASE)  # NI's default naming
        return match[1] if match else None

    def close(self) -> None:
        self._clear_task()
        if self._channel:
            self._channel.close()

    def _fresh_task(self, name: str) -> nidaqmx.Task:
        self._clear_task()
        if not self._channel:
            self._task = nidaqmx.Task()  # unnamed, so that one which failed to clear blocks no name
            return self._task
        name = re.sub(r"\W", "_", f"rigwatch_{name}", flags=re.ASCII)
        # A dead client's task lives on in the server and holds the device: attach and clear.
        nidaqmx.Task(name, grpc_options=self._options()).close()
        fresh = self._options(SessionInitializationBehavior.INITIALIZE_SERVER_SESSION)
        self._task = nidaqmx.Task(name, grpc_options=fresh)
        return self._task

    def _clear_task(self) -> None:
        task, self._task = self._task, None
        if task is not None:
            with suppress(nidaqmx.errors.Error):
                task.close()

    def _options(
        self, behaviour: SessionInitializationBehavior = SessionInitializationBehavior.AUTO
    ) -> GrpcSessionOptions | None:
        if self._channel is None:
            return None
        return GrpcSessionOptions(self._channel, "", initialization_behavior=behaviour)


class Session:
    """The task of a source or a load. Each `open` makes a new connection."""

    def __init__(self, user: str, route: Route) -> None:
        self.place = f"{user} at {route.grpc}" if route.grpc else user
        self._route = route
        self._connection: Connection | None = None
        self._worked_before = False

    def open(
        self, name: str, devices: Iterable[str], set_up: Callable[[Connection, nidaqmx.Task], _T]
    ) -> _T:
        self.close()
        try:
            with translated(self.place, self._worked_before):
                self._connection = Connection(self._route)
                result = self._connection.build(name, devices, partial(set_up, self._connection))
        except DeviceError:
            self.close()
            raise
        self._worked_before = True
        return result

    def in_use(self) -> AbstractContextManager[None]:
        """Surrounds each call on the open task, and translates its errors."""
        if self._connection is None:
            raise DeviceError(f"{self.place}: it is closed; open it first")
        return translated(self.place, worked_before=True)

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            connection.close()
