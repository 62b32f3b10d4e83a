import subprocess
import sys

import pytest
from pydantic import ValidationError

from rigwatch_drivers.fc302.settings import Fc302Settings
from rigwatch_drivers.ni.settings import NidaqmxSettings, NiLoadSettings

DRIVE = {"driver": "fc302", "max_speed_rpm": 1500}
LOAD = {"driver": "nidaqmx", "output": "Dev1/ao0", "volts_at_0_percent": 0, "safe_volts": 0}
VOLTAGE = {"type": "voltage", "input": "Dev1/ai0"}


def source(channel, **keys):
    return {"driver": "nidaqmx", "sample_rate_hz": 1000, "channels": {"a": channel}} | keys


@pytest.mark.parametrize(
    ("model", "keys", "cause"),
    [
        (Fc302Settings, DRIVE, "exactly one link"),
        (Fc302Settings, DRIVE | {"tcp": "a:1", "serial": {"port": "COM3"}}, "exactly one link"),
        (Fc302Settings, DRIVE | {"tcp": "drive.lab"}, "HOST:PORT"),
        (Fc302Settings, DRIVE | {"tcp": "drive.lab:70000"}, "HOST:PORT"),
        (Fc302Settings, DRIVE | {"serial": {"port": "COM3"}, "address": 255}, "247"),
        (NiLoadSettings, LOAD, "volts_at_100_percent"),
        (NiLoadSettings, LOAD | {"volts_at_100_percent": 0}, "could not change"),
        (NidaqmxSettings, source(VOLTAGE | {"type": "accelerometer"}), "sensitivity_mv_per_g"),
        (NidaqmxSettings, source(VOLTAGE | {"amps_per_volt": 6}), "type current"),
        (NidaqmxSettings, source(VOLTAGE | {"input": "Dev1/ai0:3"}), "one analog channel"),
        (NidaqmxSettings, source(VOLTAGE, channels={"a": VOLTAGE, "b": VOLTAGE}), "both read"),
        (NidaqmxSettings, source(VOLTAGE, tls={"ca": "a"}), "only to a gRPC server"),
        (NidaqmxSettings, source(VOLTAGE, grpc="a:1", tls={"ca": "a", "key": "b"}), "both cert"),
    ],
)
def test_a_mistake_is_named(model, keys, cause):
    with pytest.raises(ValidationError, match=cause):
        model.model_validate(keys)


def test_certificates_lie_beside_the_rig_file(tmp_path):
    keys = source(VOLTAGE, grpc="[::1]:31763", tls={"ca": "ca.pem"})
    settings = NidaqmxSettings.model_validate(keys, context={"folder": tmp_path})
    assert settings.tls.ca == tmp_path / "ca.pem"


def test_settings_import_no_hardware_library():
    script = (
        "import sys, rigwatch_simulators.settings;"
        "print({'nidaqmx', 'grpc', 'pymodbus'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
