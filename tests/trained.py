import pytest

from daq_service.datasets.loading import load_examples
from daq_service.datasets.request import DatasetRequest
from rigwatch_models.training.methods import METHODS, fit
from tests.toy_machine import SPEEDS, STATES, WINDOW, write_campaign


@pytest.fixture(scope="session")
def campaign(tmp_path_factory):
    """A manifest of four states at three speeds."""
    return write_campaign(tmp_path_factory.mktemp("campaign"), STATES, SPEEDS)


@pytest.fixture(scope="session")
def trained(campaign, tmp_path_factory):
    """The folder of a method's bundle, trained on the outer two speeds."""
    folders = {}

    def train(method):
        if method not in folders:
            request = DatasetRequest(METHODS[method].front_end, where=("rpm!=720",), window=WINDOW)
            folders[method] = tmp_path_factory.mktemp("bundles") / method
            fit(method, load_examples([campaign], request)).export(folders[method])
        return folders[method]

    return train
