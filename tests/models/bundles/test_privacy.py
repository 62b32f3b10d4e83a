import os
import subprocess
import sys


def test_onnx_runtime_leaves_no_identifier_for_usage_reports(tmp_path):
    script = (
        "from daq_service.settings.bundles import STARTERS, load_bundle\n"
        "from rigwatch_drivers.block import Channel\n"
        "load_bundle(STARTERS / 'gear-anomaly')"
        ".monitor(51200, [Channel('z', 'accelerometer', 'g')])"
    )
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("ORT_", "XDG_"))}
    environment = inherited | {"HOME": str(tmp_path)}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
    assert not list(tmp_path.iterdir())
