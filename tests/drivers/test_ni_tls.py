import shutil
import subprocess
from contextlib import closing

import pytest

from daq_service.simulators.bench import Bench
from rigwatch_drivers.errors import DeviceError, DeviceSetupError
from rigwatch_drivers.ni.source import NidaqmxSource
from rigwatch_simulators.ni.server import ServerTls
from tests.harness import missing


@pytest.fixture(scope="module")
def pems(tmp_path_factory):
    """Three self-signed certificates, each its own authority."""
    if not shutil.which("openssl"):
        missing("openssl")
    folder = tmp_path_factory.mktemp("pems")
    for name in ("server", "client", "stranger"):
        command = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 "
            f"-subj /CN={name} -addext subjectAltName=DNS:{name} -keyout {name}.key -out {name}.pem"
        )
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder


def read_one_block(pems, mutual, **tls):
    server = ServerTls(
        (pems / "server.pem").read_bytes(),
        (pems / "server.key").read_bytes(),
        (pems / "client.pem").read_bytes() if mutual else None,
    )
    keys = {key: pems / name for key, name in tls.items()} | {"server_name": "server"}
    with (
        Bench({"chassis": {"tls": keys if tls else None}}, tls=server) as bench,
        closing(NidaqmxSource("chassis", bench.source_settings())) as source,
    ):
        source.open()
        return source.read()


def test_tls_and_mutual_tls_carry_samples(pems):
    assert read_one_block(pems, False, ca="server.pem").size
    assert read_one_block(pems, True, ca="server.pem", cert="client.pem", key="client.key").size


@pytest.mark.parametrize(
    ("mutual", "tls"),
    [
        (False, {}),
        (False, {"ca": "stranger.pem"}),
        (True, {"ca": "server.pem"}),
        (True, {"ca": "server.pem", "cert": "stranger.pem", "key": "stranger.key"}),
    ],
)
def test_a_mismatch_is_refused_and_points_at_tls(pems, mutual, tls):
    with pytest.raises(DeviceError, match="tls"):
        read_one_block(pems, mutual, **tls)


def test_a_missing_or_foreign_file_is_named(pems):
    (pems / "server.der").write_bytes(b"0\x82\x01")
    for name, cause in (("absent.pem", "No such file"), ("server.der", "PEM")):
        with pytest.raises(DeviceSetupError, match=f"{name}.*{cause}"):
            read_one_block(pems, False, ca=name)
