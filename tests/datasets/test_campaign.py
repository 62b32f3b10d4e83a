"""From recorded runs, or their export by step, to a model that reads its own runs rightly."""

import json

import numpy as np
import pytest

import daq_service
from daq_service.datasets.loading import load_examples
from daq_service.datasets.request import DatasetRequest
from daq_service.errors import InputError
from daq_service.formats.exporters.export import step_parts
from daq_service.formats.exporters.per_step import export_steps
from daq_service.formats.readers.reading import ReadOptions
from daq_service.recording.run import list_runs, open_run
from rigwatch_models.training.methods import fit
from tests.harness import rigwatch
from tests.runs import full_run


@pytest.fixture(scope="module")
def two_speeds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("two-speeds")
    states = ("--label", "P1", "--label", "P6", "--label", "P10")
    matrix = ("--speed-rpm", "480,900", "--load-percent", 0, "--seconds", 1.5, "--rate", 25600)
    rigwatch("simulate", "dataset", folder / "data", *states, *matrix)
    return folder / "data"


def test_a_model_that_fails_between_two_speeds_still_gives_their_severities(two_speeds):
    examples = load_examples([two_speeds], DatasetRequest())
    fitted = fit("svm", examples)
    severities = fitted.predict(examples).severity
    for level in (0, 50, 100):
        assert np.median(severities[examples.severities == level]) == pytest.approx(level, abs=10)
    assert "use it only there" in json.dumps(fitted.notes[-1].rows)


def test_runs_are_named_by_their_ids(two_speeds, tmp_path, monkeypatch):
    monkeypatch.chdir(two_speeds.parent)
    first, second, _ = list_runs(two_speeds / "runs")
    trained = daq_service.train([run.name[-6:] for run in (first, second)], "fda", tmp_path / "fda")
    assert set(trained.labels) == {open_run(run).labels().label for run in (first, second)}


def _noise(info, first, end):
    return np.random.default_rng(first).standard_normal((len(info.channels), end - first), "f4")


@pytest.mark.parametrize("form", ["mat", "csv"])
@pytest.mark.parametrize("channels", [(), ("i u",)])
def test_an_export_by_step_gives_the_examples_of_its_run(tmp_path, monkeypatch, form, channels):
    monkeypatch.setattr("tests.runs.signal", _noise)
    run = full_run(tmp_path / "runs")  # two sources, and three kinds of channel
    export_steps(step_parts(open_run(run)), tmp_path / "steps", form)
    request = DatasetRequest("samples", read=ReadOptions(channels), window=171, hop=171)
    recorded, exported = (load_examples([path], request) for path in (run, tmp_path / "steps"))
    assert len(recorded) == 20
    assert np.array_equal(exported.features, recorded.features)
    assert np.array_equal(exported.speeds_rpm, recorded.speeds_rpm)
    assert set(exported.column("rpm")) == {"300", "600"}
    with pytest.raises(InputError, match="holds no x; choose among z, i u, tach"):
        load_examples([tmp_path / "steps"], DatasetRequest(read=ReadOptions(("x",))))
