"""An evaluation as tables, for the terminal and for the page."""

from collections.abc import Iterator

from rigwatch_models.evaluation.summary import Evaluation
from rigwatch_models.training.metrics import SeverityError
from rigwatch_models.training.notes import TextTable, decimal, percent

_ERRORS = ("windows", "MAE", "MedAE", "MSE")


def headline(evaluation: Evaluation) -> dict[str, str]:
    """The figures that apply to this kind of model."""
    figures = {"accuracy": percent(evaluation.accuracy), "withheld": percent(evaluation.withheld)}
    if evaluation.withheld:
        figures["accuracy of the rest"] = percent(evaluation.accuracy_when_ok)
    if evaluation.detector:
        healthy, faulty = evaluation.classes
        figures["false alarms"] = percent(1 - healthy.recall)
        figures["faults detected"] = percent(faulty.recall)
    else:
        figures["precision"] = decimal(evaluation.precision)
        figures["recall"] = decimal(evaluation.recall)
        figures["F"] = decimal(evaluation.f)
    figures["AUC"] = decimal(evaluation.auc)
    figures["calibration error"] = decimal(evaluation.calibration_error)
    return {name: value for name, value in figures.items() if value != "-"}


def confusion_table(evaluation: Evaluation) -> TextTable:
    rows = zip(evaluation.labels, evaluation.confusion, strict=True)
    return TextTable(
        "Confusion: a row for each true class, a column for each answer",
        ("", *evaluation.labels),
        tuple((label, *map(str, counts)) for label, counts in rows),
    )


def detail_tables(evaluation: Evaluation) -> Iterator[TextTable]:
    if evaluation.classes:
        yield TextTable(
            "Classes",
            ("class", "windows", "precision", "recall", "F", "AUC"),
            tuple(
                (c.label, str(c.windows), *map(decimal, (c.precision, c.recall, c.f, c.auc)))
                for c in evaluation.classes
            ),
        )
    if any(fold.train_windows for fold in evaluation.folds):
        yield _folds(evaluation)
    if evaluation.severity:
        errors = [("all", evaluation.severity), *evaluation.severity_by_family.items()]
        yield TextTable(
            "Severity error",
            ("family", *_ERRORS),
            tuple((family, *_errors(error)) for family, error in errors),
        )
    if evaluation.interior_levels:
        yield TextTable(
            "Severity error with each interior level held out of training",
            ("level", "classes", "median estimate", "withheld", *_ERRORS),
            tuple(
                (
                    f"{level.severity:g}",
                    ", ".join(level.labels),
                    decimal(level.median_estimate, ".3g"),
                    percent(level.withheld),
                    *_errors(level.error),
                )
                for level in evaluation.interior_levels
            ),
        )


def _folds(evaluation: Evaluation) -> TextTable:
    rows = [
        {
            "tested": fold.name,
            "training windows": str(fold.train_windows),
            "test windows": str(fold.test_windows),
            "accuracy": percent(fold.accuracy),
            "withheld": percent(fold.withheld),
            "AUC": decimal(fold.auc),
            "false alarms": percent(fold.false_alarms),
            "missing from training": ", ".join(fold.missing_classes) or "-",
            "model": fold.chosen or "-",
        }
        for fold in evaluation.folds
    ]
    columns = tuple(name for name in rows[0] if any(row[name] != "-" for row in rows))
    return TextTable("Folds", columns, tuple(tuple(row[name] for name in columns) for row in rows))


def _errors(error: SeverityError | None) -> tuple[str, ...]:
    if error is None:
        return ("-",) * len(_ERRORS)
    return (str(error.windows), *(f"{each:.3g}" for each in (error.mae, error.medae, error.mse)))
