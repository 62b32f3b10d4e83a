import json

import numpy as np
import pytest

from daq_service.datasets.file_names import apply_map, list_archive
from daq_service.errors import InputError
from daq_service.settings.bundles import load_bundle
from tests.harness import rigwatch
from tests.toy_machine import RATE, vibration

PATTERN = "R{repeat}F{speed}P{label}.npy"


@pytest.fixture
def archive(tmp_path):
    folder = tmp_path / "old" / "2017"
    folder.mkdir(parents=True)
    for code, label in ((1, "healthy"), (10, "pit3")):
        for speed, rpm in ((1, 600), (2, 840)):
            np.save(folder / f"R1F{speed}P{code}.npy", vibration(label, rpm))
    (folder / "notes.txt").write_text("new belt")
    return folder.parent


def test_an_archive_becomes_a_bundle(archive, tmp_path):
    (tmp_path / "speeds.csv").write_text("speed;rpm\n01;600\n02;840\n")
    (tmp_path / "states.csv").write_text("label,severity\n1,0\n10,2.5\n")
    listed = f"manifest old --pattern {PATTERN} --map speeds.csv --map states.csv --out set.csv"
    done = rigwatch(*listed.split(), "--rate", RATE, cwd=tmp_path)
    assert "4 file(s) listed; 1 do not fit" in done.stderr
    assert "already exists" in rigwatch(*listed.split(), cwd=tmp_path, expect=2).stderr

    train = ["train", "set.csv", "--method", "fda", "--window", 1024, "--out", "model", "--json"]
    summary = json.loads(rigwatch(*train, cwd=tmp_path).stdout)
    bundle = load_bundle(tmp_path / "model")
    assert summary["model"] == bundle.id
    assert (bundle.spec.labels, bundle.spec.severities) == (("1", "10"), (0, 2.5))
    assert bundle.spec.training.speed_rpm == (600, 840)
    assert "--force" in rigwatch(*train, cwd=tmp_path, expect=2).stderr


def test_train_never_writes_over_a_folder_that_is_no_bundle(campaign, archive):
    done = rigwatch("train", campaign, "--method", "fda", "--out", archive, "--force", expect=2)
    assert "is not a bundle" in done.stderr


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("R{repeat}.mat", "no file fits .* names there look like 2017/"),
        ("R{a}{b}.npy", "text between them"),
        ("R{a}F{a}.npy", "cannot name a column"),
        ("R{a.npy", "no partner"),
    ],
)
def test_a_wrong_pattern_is_named(archive, pattern, cause):
    with pytest.raises(InputError, match=cause):
        list_archive(archive, pattern)


def test_folders_can_be_fields_and_a_map_must_cover_every_code(archive, tmp_path):
    rows = list_archive(archive, "{year}/*P{label}.npy").rows
    assert rows[1] == {"file": "2017/R1F1P10.npy", "year": "2017", "label": "10"}
    (tmp_path / "map.csv").write_text("label,severity\n1,0\n")
    with pytest.raises(InputError, match="no row for label 10"):
        apply_map(rows, tmp_path / "map.csv")
