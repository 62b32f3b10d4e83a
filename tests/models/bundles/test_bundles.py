import json
import re
import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from daq_service.datasets.loading import load_examples
from daq_service.datasets.request import DatasetRequest
from daq_service.errors import InputError
from daq_service.settings.bundles import load_bundle
from rigwatch_models.bundles.bundle import Bundle
from rigwatch_models.diagnostics.machine import machine_with_bearing
from rigwatch_models.errors import ModelError
from rigwatch_models.training.fitted import Fitted, predict
from rigwatch_models.training.methods import fit
from tests.harness import rigwatch
from tests.toy_machine import score, vibration

PAGE = Path(__file__).parents[3] / "docs" / "bundles.md"


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.fixture
def folder(trained, tmp_path):
    return Path(shutil.copytree(trained("fda"), tmp_path / "fda"))


@pytest.fixture
def own(tmp_path, monkeypatch):
    """The bundle that the doc page builds, and the page's command."""
    section = PAGE.read_text(encoding="utf-8").split("## Your own ONNX file")[1]
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", section, re.DOTALL))
    monkeypatch.chdir(tmp_path)
    Path("make.py").write_text(blocks["python"])
    runpy.run_path("make.py")
    Path("loudness/model.yaml").write_text(blocks["yaml"])
    return Path("loudness"), blocks["sh"].split()[1:]


def test_the_doc_page_works(own):
    rows = [json.loads(line) for line in rigwatch(*own[1]).stdout.splitlines()]
    assert [row["label"] for row in rows] == ["quiet"] * 3 + ["loud"] * 3
    assert [row["severity"] for row in rows] == pytest.approx([0] * 3 + [100] * 3, abs=1)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("output: logits", "output: probabilities", "not probabilities; write `output: logits`"),
        ("window: 4096", "window: 2048", "but the front end gives"),
        ("severities: [0, 100]", "severities: [0]", "1 for 2 labels"),
        ("output: logits", "output: logits\noutput_name: y", "name one as output_name"),
        ("front_end: samples", "front_end: sample", "no front end is called 'sample'"),
        ("front_end: samples", "front_end: wavelet-image", "wavelets: missing"),
        ("output: logits", "output: logits\nnetwork: ../model.onnx", "holds its own files"),
        ("output: logits", "output: anomaly_score", "anomaly_threshold: missing"),
        ("format_version: 1", "format_version: 2", "upgrade"),
        ("sample_rate_hz: 12000", "sample_rate_hz: 48000", "lacks the model's bandwidth"),
    ],
)
def test_a_slip_in_a_hand_written_bundle_is_named(own, old, new, cause):
    edit(own[0] / "model.yaml", old, new)
    with pytest.raises((ModelError, InputError), match=f"(?s)loudness.*{cause}"):
        score(load_bundle(own[0]), np.zeros(20000), 12000)


@pytest.mark.parametrize("name", ["model.onnx", "familiar.npz"])
@pytest.mark.parametrize("kept", [0, 0.5, None])
def test_a_cut_or_missing_file_is_named(folder, name, kept):
    content = (folder / name).read_bytes()
    (folder / name).unlink()
    if kept is not None:
        (folder / name).write_bytes(content[: int(kept * len(content))])
    with pytest.raises(ModelError, match=name):
        score(load_bundle(folder), vibration("pit1", 720))


def test_the_id_follows_the_content_and_not_its_layout(folder, trained):
    original = load_bundle(trained("fda")).id
    edit(folder / "model.yaml", "method: fda", "# checked\nmethod:   fda")
    assert load_bundle(folder).id == original
    edit(folder / "model.yaml", "pit3", "pit9")
    assert load_bundle(folder).id != original


def test_a_loaded_bundle_outlives_its_folder(folder):
    bundle = load_bundle(folder)
    shutil.rmtree(folder)
    assert score(bundle, vibration("crack2", 720))[0].label == "crack2"


AWKWARD = ("1e3", "010", "no", "null", "~", "a: b", "# c", "0x1F", "1_0", "é\nü", "<<", "*a", " b")


@settings(max_examples=20)
@given(st.lists(st.sampled_from(AWKWARD) | st.text(min_size=1), min_size=4, max_size=4))
def test_any_label_survives_export(trained, tmp_path_factory, labels):
    bundle, folder = load_bundle(trained("fda")), tmp_path_factory.mktemp("labels")
    spec = bundle.spec.model_copy(update={"labels": tuple(labels)})
    written = Fitted(Bundle(folder, spec, bundle.files)).export(folder)
    assert load_bundle(folder).spec == spec
    assert load_bundle(folder).id == written.id


def test_a_front_end_that_needs_the_speed_keeps_its_machine_and_says_so(campaign, tmp_path):
    request = DatasetRequest("envelope", machine=machine_with_bearing("6205"))
    written = fit("fda", load_examples([campaign], request)).export(tmp_path)
    bundle = load_bundle(tmp_path)
    assert bundle.id == written.id
    assert score(bundle, vibration("pit3", 720), rpm=720)[0].status == "ok"
    assert score(bundle, vibration("pit3", 720))[0].detail == "the shaft speed is unknown"


def test_training_a_front_end_that_needs_the_speed_asks_for_it(tmp_path):
    np.save(tmp_path / "a.npy", vibration("pit3", 720))
    manifest = tmp_path / "manifest.csv"
    manifest.write_text("file,label,sample_rate_hz,unit\na.npy,pit3,8000,g\n")
    request = DatasetRequest("envelope", machine=machine_with_bearing("6205"))
    with pytest.raises((InputError, ModelError), match="give --rpm"):
        load_examples([manifest], request)


def test_a_table_s_model_is_exported_and_finds_its_columns_by_name(tmp_path):
    rows = [(i % 2, i % 2 + i / 100, np.sin(i)) for i in range(40)]
    for name, order in (("a.csv", 1), ("b.csv", -1)):
        lines = [",".join(map(str, row[::order])) for row in [("label", "p", "q"), *rows]]
        (tmp_path / name).write_text("\n".join(lines))
    fit("fda", load_examples([tmp_path / "a.csv"], DatasetRequest())).export(tmp_path / "model")
    bundle = load_bundle(tmp_path / "model")
    examples = load_examples([tmp_path / "b.csv"], DatasetRequest(), like=bundle)
    assert np.array_equal(predict(bundle, examples).labels, examples.labels)
