import csv

import numpy as np
import pytest


@pytest.fixture
def table(tmp_path):
    """Writes a campaign's feature table: a few windows of each severity, repeat and speed."""

    def write(name="table.csv", levels=(0, 10, 20, 30), seed=0, windows=4, change=lambda row: row):
        generator = np.random.default_rng(seed)
        rows = [
            change(
                {
                    "file": f"R{repeat}F{speed}P{level}",
                    "label": f"P{level}",
                    "severity": level,
                    "specimen": f"gear {level}",
                    "repeat": repeat,
                    "speed": speed,
                    "wear": level / 10 + generator.normal(0, 0.05),
                    "noise": generator.normal(),
                }
            )
            for level in levels
            for repeat in (1, 2, 3)
            for speed in (900, 1200)
            for _ in range(windows)
        ]
        rows = [row for row in rows if row]
        with (tmp_path / name).open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
        return tmp_path / name

    return write


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RIGWATCH_CACHE", str(tmp_path / "cache"))
