"""Train on two loads of the CWRU bearings, and replay the third through the live pipeline."""

import csv
import json
from pathlib import Path

from tests.harness import rigwatch
from tests.system.rigs import RESULT, estimates, runs

HEALTHY_TRAINED_S = 3  # of 5.1; it is the only file at 48 kHz


def test_an_unseen_load_gets_the_right_labels(datasets, tmp_path):
    folder = datasets / "cwru"
    with (folder / "manifest.csv").open() as file:
        records = list(csv.DictReader(file))
    with (tmp_path / "train.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, [*records[0], "end_s"])
        writer.writeheader()
        for record in records:
            end_s = HEALTHY_TRAINED_S if record["label"] == "normal" else ""
            writer.writerow(record | {"file": folder / record["file"], "end_s": end_s})
    bundle, data = tmp_path / "bearing", tmp_path / "data"
    rigwatch(
        "train",
        tmp_path / "train.csv",
        "--where",
        "load_hp=0,1",
        "--method",
        "wpd-dcnn",
        "--out",
        bundle,
    )

    truth = {record["file"]: record["label"] for record in records if record["load_hp"] == "2"}
    reading = ("--model", bundle, "--channel", "*_DE_time")
    arguments = (*(folder / name for name in truth), *reading, "--rate", 12_000)
    rigwatch("replay", *arguments, "--data", data)
    rows = {Path(run.header.replay_of).name: estimates(data, run.name) for run in runs(data)}
    right = [row[4] == truth[name] for name in truth for row in rows[name] if row[3] == "ok"]
    assert len(truth) == 9
    assert sum(right) >= 0.99 * len(right)
    assert len(right) >= 0.98 * sum(map(len, rows.values())) > 100

    scored = [
        json.loads(line) for line in rigwatch("score", *arguments, "--json").stdout.splitlines()
    ]
    assert [tuple(row[key] for key in RESULT.split(", ")) for row in scored] == [
        row for name in truth for row in rows[name]
    ]

    healthy = rigwatch("score", folder / "97.mat", *reading, "--rate", 48_000, "--json").stdout
    unseen = [
        r
        for r in map(json.loads, healthy.splitlines())
        if r["first_sample"] >= HEALTHY_TRAINED_S * 48_000
    ]
    assert [row["label"] for row in unseen] == ["normal"] * 2
