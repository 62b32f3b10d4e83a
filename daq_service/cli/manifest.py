"""`rigwatch manifest`."""

from pathlib import Path
from typing import Annotated

import typer

from daq_service.cli.options import Channels, Json, Rate, Rpm, Scale, Unit, read_options
from daq_service.cli.output import print_json, printable

app = typer.Typer()


@app.command("manifest")
def manifest(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder of recordings.")],
    pattern: Annotated[
        str, typer.Option(help="The file names, such as 'R{repeat}F{speed}L{load}P{label}.mat'.")
    ],
    maps: Annotated[
        list[Path] | None,
        typer.Option(
            "--map", metavar="TABLE", help="A table that decodes a field, such as speed to rpm."
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write here, not to standard output.")
    ] = None,
    channel: Channels = None,
    rate: Rate = None,
    unit: Unit = None,
    scale: Scale = None,
    rpm: Rpm = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the file at --out.")] = False,
    json: Json = False,
) -> None:
    """List an archive's files, with the fields in their names, for `train`."""
    from daq_service.operations.manifests import make_manifest, manifest_text

    read = read_options(channel, rate, unit, scale, rpm)
    listing = make_manifest(folder, pattern, maps or (), read, out, force)
    rows = listing.rows
    if json:
        print_json(rows)
    elif out is None:
        typer.echo(printable(manifest_text(rows)), nl=False)
    summary = f"{len(rows)} file(s) listed"
    if listing.skipped:
        summary += f"; {len(listing.skipped)} do not fit, such as {listing.skipped[0]}"
    if "label" not in rows[0]:
        summary += "; there is no label yet: add {label} to the pattern, or a --map"
    typer.echo(printable(summary), err=True)
