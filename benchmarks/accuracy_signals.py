"""The accuracy rows of `wpd-dcnn`, the one-class methods and the `unfamiliar` check."""

from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.accuracy_rows import Row, at_least, by_fold, evaluate, manifest
from benchmarks.launch import json_lines
from daq_service.formats.readers.reading import ReadOptions, open_recording

PRETRAINING = {"`wpd-dcnn`": "--pretrain", "`wpd-dcnn --no-pretrain`": "--no-pretrain"}
CWRU_HZ = 12_000
LEVELS_G = (0.03, 0.07, 0.15, 0.3, 0.6)  # RMS; they span those of the cwru files


def _dcnn(data, target, *arguments):
    rows = []
    for method, flag in PRETRAINING.items():
        figures = evaluate(*arguments, "--method", "wpd-dcnn", flag, "--no-levels")
        remark = by_fold(figures) if len(figures["folds"]) > 1 else ""
        wanted = target if flag == "--pretrain" else None
        rows.append(at_least(data, method, figures["accuracy"], wanted, remark=remark))
    return rows


def cwru_dcnn(datasets):
    split = "--where", "label!=normal", "--hold-out", "load_hp=2"
    return _dcnn("`cwru`, nine faults, load 2 held out", 99, datasets / "cwru", *split)


def hit_dcnn(datasets):
    data = "`hit_sm_mfs`, 7 classes, each speed held out"
    return _dcnn(data, 85, datasets / "hit_sm_mfs", "--hold-out", "rpm")


def gearbox(datasets):
    rows = []
    for method in ("esn-vae", "esn-svm"):
        folder = datasets / "gearbox_spectraquest"
        aucs, alarms = [], {}
        for load in (0, 30, 60, 90):
            figures = evaluate(folder, "--method", method, "--hold-out", f"load_percent={load}")
            aucs.append(figures["auc"])
            alarms[load] = figures["confusion"][0][1]
        ours = (
            f"lowest AUROC {min(aucs):.3f}; false alarms at loads 0, 30, 60, 90: "
            f"{', '.join(map(str, alarms.values()))}"
        )
        met = min(aucs) >= 0.99 and alarms[30] == alarms[60] == 0
        target = ("AUROC 0.99; none at 30 and 60", met) if method == "esn-vae" else ()
        data = "`gearbox_spectraquest`, healthy only, each load held out"
        rows.append(Row(data, f"`{method}`", ours, *target))
    return rows


def ims(datasets):
    folder = datasets / "ims_test2"
    index_of = {row["file"]: int(row["index_in_test"]) for row in manifest(folder)}
    reading = "--channel", 1, "--rate", 20480
    with TemporaryDirectory() as bundle:
        fitting = "--where", "index_in_test<300", "--method", "esn-vae", "--out", bundle
        json_lines("train", folder, *reading, *fitting)
        files = [folder / name for name, index in index_of.items() if index <= 981]
        results = json_lines("score", *files, *reading, "--model", bundle)
    scores = defaultdict(list)
    for row in results:
        scores[index_of[Path(row["file"]).name]].append(row["anomaly_score"] or 0.0)
    medians = {index: float(np.median(held)) for index, held in scores.items()}
    before = max(median for index, median in medians.items() if index < 525)
    after = min(median for index, median in medians.items() if index >= 545)
    ours = f"snapshot median at most {before:.2f} before 525, at least {after:.2f} from 545 to 981"
    data = "`ims_test2` bearing 1, trained below index 300"
    return [Row(data, "`esn-vae`", ours, "under 1, then over 1", before < 1 < after)]


def _unfamiliar_signals(datasets):
    """(kind, rate, samples). Other machines come as recorded, and at the level of `cwru`."""
    random, n = np.random.default_rng(0), 40 * CWRU_HZ
    seconds = np.arange(n) / CWRU_HZ
    for level in LEVELS_G:
        white = random.standard_normal(n)
        pink = np.fft.irfft(np.fft.rfft(white) / np.sqrt(1 + np.arange(n // 2 + 1)))
        hum = sum(np.sin(2 * np.pi * 50 * k * seconds) / k for k in (1, 3, 5)) + 0.05 * white
        for kind, x in (("noise", white), ("noise", pink), ("hum", hum)):
            yield kind, CWRU_HZ, level * x / x.std()
    for name, step in (("hit_sm_mfs", 1), ("gearbox_spectraquest", 1), ("ims_test2", 2)):
        for row in manifest(datasets / name)[::step]:
            rate = float(row["sample_rate_hz"])
            options = ReadOptions(channels=(row.get("channel", "1"),), rate_hz=rate)
            blocks = open_recording(datasets / name / row["file"], options).blocks()
            x = np.concatenate([block.samples[0] for block in blocks])
            yield from (("other machines", rate, each) for each in (x, 0.15 * x / x.std()))


def unfamiliar(datasets):
    cwru, rows = datasets / "cwru", []
    with TemporaryDirectory() as scratch:
        files = defaultdict(list)
        for number, (kind, rate, x) in enumerate(_unfamiliar_signals(datasets)):
            files[kind, rate].append(Path(scratch, f"{number}.npy"))
            np.save(files[kind, rate][-1], x.astype(np.float32))
        for method in ("wpd-dcnn", "fda"):
            bundle = Path(scratch, method)
            json_lines("train", cwru, "--where", "load_hp=0,1", "--method", method, "--out", bundle)
            withheld = defaultdict(list)
            for (kind, rate), paths in files.items():
                results = json_lines("score", *paths, "--rate", rate, "--model", bundle)
                # A window that a sensor check stopped first says nothing about this check.
                judged = [r["status"] for r in results if r["status"] in ("ok", "unfamiliar")]
                withheld[kind] += [status == "unfamiliar" for status in judged]
            shares = {kind: 100 * np.mean(flags) for kind, flags in withheld.items()}
            own = 100 * evaluate(cwru, "--where", "load_hp=2", "--model", bundle)["withheld"]
            ours = ", ".join(f"{kind} {share:.1f} %" for kind, share in shares.items())
            rows.append(
                Row(
                    "withheld by the `cwru` model of loads 0 and 1, no speed given",
                    f"`unfamiliar` on `{method}`",
                    f"{ours}; its own load 2 {own:.1f} %",
                    "99 %; at most 2 % of its own",
                    bool(min(shares.values()) >= 99 and own <= 2),
                )
            )
    return rows


MEASUREMENTS = {
    "cwru-dcnn": cwru_dcnn,
    "hit-dcnn": hit_dcnn,
    "gearbox": gearbox,
    "ims": ims,
    "unfamiliar": unfamiliar,
}
