import pytest

from daq_service.operations.examples import EXAMPLES
from daq_service.settings.rig import load_rig


@pytest.fixture
def rig(tmp_path):
    """The example rig, with a data folder of its own."""
    return load_rig(EXAMPLES / "rig.yaml", tmp_path / "data")
