"""`rigwatch evaluate`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from daq_service.cli import dataset_options as data
from daq_service.cli.options import Cluster
from daq_service.cli.output import print_json, print_table, printable, progress
from daq_service.processes.atomic_files import check_output

app = typer.Typer()

WIDEST_CONFUSION = 25


@app.command("evaluate")
@data.with_shared_options
def evaluate(
    context: typer.Context,
    dataset: data.Dataset,
    model: Annotated[
        Path | None, typer.Option(metavar="BUNDLE", help="Measure this bundle on all of the data.")
    ] = None,
    method: Annotated[
        str | None, typer.Option(help=f"Train and test on each fold: {data.METHOD_HELP}")
    ] = None,
    hold_out: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN[=VALUE]",
            help="Test each value of a column in turn, or only the given one. `time` tests spans "
            "within recordings. The default is `repeat`, or else whole recordings.",
        ),
    ] = None,
    folds: Annotated[
        int | None, typer.Option(help="How many folds or random splits, from 2 to 100.")
    ] = None,
    test_share: Annotated[
        float | None, typer.Option(help="Test this share of the recordings, in random splits.")
    ] = None,
    levels: Annotated[
        bool, typer.Option(help="With one specimen per class, also hold out each interior level.")
    ] = True,
    html: Annotated[
        Path | None,
        typer.Option("--html", "--out", metavar="FILE", help="Also write a page with plots."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the file at --html.")] = False,
    cluster: Cluster = None,
    **shared: Any,
) -> None:
    """Measure a bundle, or a method on recordings that it was not trained on."""
    from daq_service.operations.training import evaluate
    from daq_service.reports.evaluation import tables

    if html:
        check_output(html, force)
    # The figures are printed first, so that they are not lost if the page cannot be written.
    keywords = data.keywords(context, "json", "html")
    result = evaluate(**keywords, progress=progress, on_remark=data.print_remark)
    evaluation = result.evaluation
    if shared["json"]:
        print_json(result)
    else:
        notes = list(tables.detail_tables(evaluation))
        if 0 < len(evaluation.labels) <= WIDEST_CONFUSION:
            notes.insert(0, tables.confusion_table(evaluation))
        for note in notes:
            print_table(note.columns, note.rows, note.title)
            typer.echo()
        headline = tables.headline(evaluation)
        title = f"{evaluation.subject}: {evaluation.split}"
        print_table(("windows", *headline), [(evaluation.windows, *headline.values())], title)
    for caution in evaluation.cautions:
        typer.echo(f"note: {printable(caution)}", err=shared["json"])
    if html:
        result.write_html(html, force)
