"""Who may read and who may command."""

import re
import shutil
import socket
import stat
import subprocess

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from daq_service.client.connection import Client
from daq_service.errors import InputError, OperationError
from daq_service.web.credentials import Credentials
from daq_service.web.server import serve_web
from tests.harness import missing
from tests.rows import record_run
from tests.web.system import STEADY

BODIES = {"/api/start": {"schedule": STEADY}, "/api/set": {"speed_rpm": 600}}


def paths(stub, method):
    """From the OpenAPI document, so that a new route is tested without being listed here."""
    document = stub.http.get("/openapi.json", headers=stub.key).json()
    return [
        re.sub(r"{\w+}", "x", path) for path, ways in document["paths"].items() if method in ways
    ]


def test_no_command_passes_without_the_token_or_from_elsewhere(stub):
    port = stub.server.url.rpartition(":")[2]
    refused = [
        (401, {}),
        (401, {"Authorization": "Bearer"}),
        (401, {"Authorization": f"Bearer {stub.token[:-1]}"}),
        (401, {"Authorization": f"Basic {stub.token}"}),
        (401, {"Authorization": b"Bearer \xe9"}),
        (401, {"Cookie": f"token={stub.token}"}),
        (403, stub.key | {"Origin": "https://example.org"}),
        (403, stub.key | {"Origin": "null"}),
        (403, stub.key | {"Origin": "http://127.0.0.1:1"}),
        (403, stub.key | {"Origin": f"http://127.0.0.1:{port}.example.org"}),
        (403, stub.key | {"Sec-Fetch-Site": "cross-site"}),
        (403, stub.key | {"Host": "example.org"}),
        (403, stub.key | {"Host": "localhost.example.org"}),
        (403, stub.key | {"Host": "example.org@localhost"}),
        (403, stub.key | {"Host": "[::1"}),
        (403, stub.key | {"Host": f"example.org:{port}", "Origin": f"http://example.org:{port}"}),
    ]
    changing = paths(stub, "post")
    assert {"/api/start", "/api/set", "/api/resume", "/api/runs/x/edits"} <= set(changing)
    for path in changing:
        for status, headers in refused:
            if (path, status) == ("/api/stop", 401):
                continue  # whoever may watch may stop
            answer = stub.http.post(path, json=BODIES.get(path, {}), headers=headers)
            assert answer.status_code == status, (path, headers)
    assert stub.commands == []

    for host in ("127.0.0.1", "localhost", "[::1]"):
        own = stub.key | {"Host": f"{host}:{port}", "Origin": f"http://{host}:{port}"}
        assert stub.http.post("/api/set", json={"speed_rpm": 600}, headers=own).is_success
    assert len(stub.commands) == 3


def test_reading_is_free_on_loopback_but_changes_nothing_and_shows_no_token(stub):
    for path in [*paths(stub, "get"), "/", "/api/token", "/api/token?code=guess"]:
        answer = stub.http.get(path)
        assert (answer.status_code == 401) == path.startswith("/api/token"), path
        assert stub.token not in answer.text
        assert stub.http.get(path, headers={"Host": "example.org"}).status_code == 403
    assert stub.http.get("/api/stop").status_code == 405
    assert stub.commands == []
    assert "frame-ancestors 'none'" in stub.http.get("/").headers["Content-Security-Policy"]


def test_behind_a_proxy_reading_needs_the_token_too(serve):
    stub = serve(behind_proxy=True, allowed_hosts=["rig.example.org"])
    for path in [*paths(stub, "get"), "/openapi.json", "/static/../api/status"]:
        assert (stub.http.get(path).status_code == 401) == (path != "/api/hello"), path
    assert stub.http.get("/").is_success
    assert Client().status()["rig"] == "bench"

    for host in ("rig.example.org", "127.0.0.1"):  # a proxy may pass Host on, or not
        for origin, status in (("https://rig.example.org", 200), ("https://example.org", 403)):
            headers = stub.key | {"Host": host, "Origin": origin}
            assert stub.http.post("/api/pause", headers=headers).status_code == status


def test_the_network_is_refused_without_tls_or_a_proxy(serve):
    with pytest.raises(InputError, match=r"bench.yaml: web.host.*tls_cert.*behind_proxy"):
        serve(host="0.0.0.0")


def test_tls_with_a_self_signed_certificate(serve, tmp_path, monkeypatch):
    if not shutil.which("openssl"):
        missing("openssl")
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=rig"
    subprocess.run(
        [*make.split(), "-keyout", "key.pem", "-out", "cert.pem"],
        cwd=tmp_path,
        check=True,
        capture_output=True,
    )
    with pytest.raises(InputError, match="PEM certificate and its private key"):
        serve(tls_cert="cert.pem")
    both = tmp_path / "both.pem"
    both.write_text((tmp_path / "key.pem").read_text() + (tmp_path / "cert.pem").read_text())
    stub = serve(tls_cert="both.pem", tls_key="both.pem")

    client = Client()
    assert client.url.startswith("https://")
    assert client.pause() == "Done."
    assert "PRIVATE" not in client.service.certificate

    monkeypatch.setenv("RIGWATCH_SERVICES", str(tmp_path / "elsewhere"))
    with pytest.raises(OperationError, match="SSL_CERT_FILE"):
        Client(stub.server.url, stub.token).pause()


def test_a_code_opens_one_path_once(serve):
    stub = serve(behind_proxy=True)
    code = Client().dashboard_link().partition("#code=")[2]
    assert stub.http.get("/api/status", params={"code": code}).status_code == 401
    assert stub.http.post("/api/pause", params={"code": code}).status_code == 401
    assert stub.http.get("/api/token", params={"code": code}).json() == {"token": stub.token}
    assert stub.http.get("/api/token", params={"code": code}).status_code == 401


def test_the_token_is_private_and_lasts_unless_it_was_exposed(tmp_path):
    path, first = tmp_path / "token", Credentials(tmp_path).token
    assert stat.S_IMODE(path.stat().st_mode) == 0o640
    assert Credentials(tmp_path).token == first
    path.chmod(0o644)
    assert Credentials(tmp_path).token != first
    assert stat.S_IMODE(path.stat().st_mode) == 0o640
    path.write_text("")
    with pytest.raises(InputError, match="not a token; delete it"):
        Credentials(tmp_path)


def test_a_taken_port_is_named(stub):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        with pytest.raises(OperationError, match=f"port {port}.*--port"), serve_web(stub, port):
            pass


def test_oversized_and_malformed_bodies_are_refused(stub):
    headers = stub.key | {"Content-Type": "application/json"}
    chunks = (b" " * 4096 for _ in range(17))
    assert stub.http.post("/api/set", content=chunks, headers=headers).status_code == 413
    huge = b" " * (16 * 2**20 + 1)
    assert stub.http.post("/api/start", content=huge, headers=headers).status_code == 413

    @given(st.sampled_from(["/api/set", "/api/start"]), st.binary(max_size=40))
    @example("/api/set", b'{"speed_rpm": NaN}')
    @example("/api/set", b'{"speed_rpm": 1e999}')
    @example("/api/set", b'{"speed_rpm": true}')
    @example("/api/set", b'{"speed_rpm": 1, "confirmed": "no"}')
    @example("/api/set", b'{"\\ud800": 1}')
    @example("/api/set", b"{}")
    @example("/api/start", b"[" * 100_000)
    @example("/api/start", b'{"schedule": "steady.yaml"}')
    @example("/api/start", b'{"schedule": {"steps": [{"profile": "token"}]}}')
    @settings(max_examples=30)
    def refused(path, body):
        answer = stub.http.post(path, content=body, headers=headers)
        assert answer.status_code in (400, 422)
        assert isinstance(answer.json()["detail"], str)

    refused()
    assert stub.commands == []
    assert stub.http.post("/api/stop", content=b"{broken", headers=headers).is_success


def test_no_request_reaches_a_file_outside_the_folders(stub, tmp_path):
    schedules = stub.rig.schedules_dir
    schedules.mkdir()
    outside = tmp_path / "outside.yaml"
    outside.write_text("steps: [{speed_rpm: 123, record_s: 1}]")
    shutil.copy(outside, schedules / "inside.yaml")
    (schedules / "link.yaml").symlink_to(outside)
    (schedules / "up").symlink_to(tmp_path)
    (stub.rig.runs_dir / "link").symlink_to(record_run(tmp_path).path)

    assert stub.http.get("/api/schedules").json() == ["inside.yaml"]
    assert stub.http.get("/api/schedules/inside.yaml").json()["summary"]["steps"] == 1
    for name in ("link.yaml", "up/outside.yaml", "..%2Foutside.yaml", str(outside), "%00"):
        assert stub.http.get(f"/api/schedules/{name}").status_code == 404, name
    (tmp_path / "secret.csv").write_text("time_s,speed_rpm\n0,123\n1,123\n")
    nested = "steps: [{loop: {repeats: 2, steps: [{profile: ../secret.csv}]}}]"
    (schedules / "inside.yaml").write_text(nested)
    assert "outside the schedule folder" in stub.http.get("/api/schedules/inside.yaml").text
    for name in ("link", "..%2F..%2Frun", "%2E%2E", "%00", "x" * 300):
        for part in ("signal?channel=z", "report", "export?format=csv"):
            assert stub.http.get(f"/api/runs/{name}/{part}").status_code == 404, (name, part)
    assert stub.http.get("/static/..%2Fapp.py").status_code == 404
