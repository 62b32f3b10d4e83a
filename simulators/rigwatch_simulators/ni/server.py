"""Serves the simulated NI driver as NI's gRPC Device Server would."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import grpc
from google.protobuf.wrappers_pb2 import BytesValue
from nidaqmx._stubs import nidaqmx_pb2

from rigwatch_drivers.errors import DeviceSetupError
from rigwatch_simulators.ni.calls import Calls, Fields
from rigwatch_simulators.ni.devices import NiError
from rigwatch_simulators.ni.driver import NiDriver

_THREADS = 32
_POLL_S = 0.02
_LENGTH_DELIMITED = 2


@dataclass(frozen=True, slots=True)
class ServerTls:
    """PEM data. With `client_ca`, only clients that it has signed are admitted."""

    cert: bytes
    key: bytes
    client_ca: bytes | None = None


def _serialise(reply: Any, fields: Fields) -> bytes:
    """Packed doubles lie on the wire as bytes do, which spares a Python float for each sample."""
    samples = fields.pop("read_array", None)
    data: bytes = reply(**fields).SerializeToString()
    if samples is not None and samples.size:
        as_bytes = BytesValue(value=samples.astype("<f8", copy=False).tobytes()).SerializeToString()
        tag = reply.DESCRIPTOR.fields_by_name["read_array"].number << 3 | _LENGTH_DELIMITED
        data = b"".join((data, bytes([tag]), memoryview(as_bytes)[1:]))
    return data


class NiServer:
    def __init__(self, driver: NiDriver) -> None:
        self.driver = driver
        self._calls = Calls(driver)
        self._threads = ThreadPoolExecutor(_THREADS, "simulated NI")
        service = nidaqmx_pb2.DESCRIPTOR.services_by_name["NiDAQmx"]
        handlers = {name: self._handler(name) for name in vars(Calls) if name[0].isupper()}
        self._server = grpc.server(
            self._threads,
            [grpc.method_handlers_generic_handler(service.full_name, handlers)],
            options=[("grpc.so_reuseport", 0)],
        )

    def listen(self, host: str = "127.0.0.1", port: int = 0, tls: ServerTls | None = None) -> int:
        """Start serving, and return the port."""
        address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        try:
            if tls:
                credentials = grpc.ssl_server_credentials(
                    [(tls.key, tls.cert)], tls.client_ca, require_client_auth=bool(tls.client_ca)
                )
                port = self._server.add_secure_port(address, credentials)
            else:
                port = self._server.add_insecure_port(address)
        except RuntimeError:
            raise DeviceSetupError(
                f"the simulated NI server cannot listen on {address}; choose a free port"
                + (", and check that the certificate and key are a PEM pair" if tls else "")
            ) from None
        self._server.start()
        return int(port)

    def close(self) -> None:
        self._server.stop(grace=None).wait()
        for name in list(self.driver.tasks):
            self.driver.clear_task(name)
        self._threads.shutdown()

    def _handler(self, name: str) -> grpc.RpcMethodHandler:
        call, reply = getattr(self._calls, name), getattr(nidaqmx_pb2, f"{name}Response")

        def wait_out_a_stall(context: grpc.ServicerContext) -> None:
            while "ni_stall" in self.driver.plant.faults:
                time.sleep(_POLL_S)
                # Checked last, so that an abandoned call does not act when the stall ends.
                if not context.is_active():
                    context.abort(grpc.StatusCode.CANCELLED, "the client gave up")

        def handle(request: Any, context: grpc.ServicerContext) -> bytes:
            wait_out_a_stall(context)
            try:
                fields = call(request) or {}
            except NiError as error:
                metadata = [("ni-error", str(error.code))]
                if name.startswith("Read"):
                    metadata.append(("ni-samps-per-chan-read", "0"))
                context.set_trailing_metadata(metadata)
                context.abort(grpc.StatusCode.UNKNOWN, str(error))
            wait_out_a_stall(context)
            return _serialise(reply, fields)

        return grpc.unary_unary_rpc_method_handler(
            handle, getattr(nidaqmx_pb2, f"{name}Request").FromString
        )
