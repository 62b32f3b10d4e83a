"""`rigwatch train`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from daq_service.cli import dataset_options as data
from daq_service.cli.output import print_json, print_table, progress

app = typer.Typer()


@app.command("train")
@data.with_shared_options
def train(
    context: typer.Context,
    dataset: data.Dataset,
    method: Annotated[str, typer.Option(help=data.METHOD_HELP)],
    out: Annotated[Path, typer.Option(metavar="BUNDLE", help="The folder to write.")],
    hold_out: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN", help="Validate on this column; the default is speed and load."
        ),
    ] = None,
    severity_unit: Annotated[
        str | None, typer.Option(help="Such as % or mm, where the data set states none.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the bundle at --out.")] = False,
    **shared: Any,
) -> None:
    """Fit a model and export it as a bundle."""
    from daq_service.operations.training import train

    summary = train(
        **data.keywords(context, "json"), progress=progress, on_remark=data.print_remark
    )
    if shared["json"]:
        print_json(summary)
        return
    for note in summary.pop("notes"):
        print_table(note["columns"], note["rows"], note["title"])
    shown = [
        (key.replace("_", " "), ", ".join(value) if isinstance(value, list) else value)
        for key, value in summary.items()
        if value or isinstance(value, float)
    ]
    print_table(("Trained", ""), shown)
