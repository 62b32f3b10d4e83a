"""An evaluation as one HTML file, with the confusion matrix, ROC curves and importances."""

from itertools import islice

import numpy as np

from daq_service.reports.evaluation.tables import confusion_table, detail_tables, headline
from daq_service.reports.figures import COLOURS, drawing, embed
from daq_service.reports.page import render
from rigwatch_models.evaluation.summary import Evaluation

FEATURES_SHOWN = 25
CURVES_SHOWN = 21
_DASHES = ("-", "--", ":")
_LONGEST_NAME = 40


def evaluation_page(evaluation: Evaluation, dataset: str) -> str:
    counts = np.array(evaluation.confusion, dtype=float, ndmin=2)
    return render(
        "evaluation/report.html",
        evaluation=evaluation,
        dataset=dataset,
        headline=headline(evaluation),
        confusion=confusion_table(evaluation),
        shares=(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)).tolist(),
        tables=list(detail_tables(evaluation)),
        roc=_roc(evaluation) if evaluation.curves else None,
        importances=_importances(evaluation.importances) if evaluation.importances else None,
    )


def _roc(evaluation: Evaluation) -> str:
    """Shows up to CURVES_SHOWN classes, starting with the smallest area."""
    areas = {each.label: each.auc for each in evaluation.classes}
    shown = sorted(evaluation.curves, key=areas.__getitem__)[:CURVES_SHOWN]
    with drawing(4.6, 7.5) as figure:
        axes = figure.subplots()
        axes.plot([0, 1], [0, 1], color="0.75", linewidth=0.8)
        lines = [
            axes.plot(*evaluation.curves[label], _DASHES[at // len(COLOURS)], clip_on=False)[0]
            for at, label in enumerate(shown)
        ]
        axes.set(xlabel="False positive rate", ylabel="True positive rate", aspect="equal")
        names = [f"{label[:_LONGEST_NAME]} ({areas[label]:.3f})" for label in shown]
        axes.legend(lines, names, title="Class (AUC)", loc="upper left", bbox_to_anchor=(1.02, 1))
        return embed(figure)


def _importances(importances: dict[str, float]) -> str:
    names, shares = zip(*islice(importances.items(), FEATURES_SHOWN), strict=True)
    with drawing(0.7 + 0.19 * len(names), 7.5) as figure:
        axes = figure.subplots()
        at = np.arange(len(names))
        axes.barh(at, 100 * np.array(shares))
        axes.set_yticks(at, [name[-_LONGEST_NAME:] for name in names])
        axes.set(xlabel="Share of the importance, %", ylim=(len(names) - 0.4, -0.6))
        axes.grid(axis="y", visible=False)
        return embed(figure)
