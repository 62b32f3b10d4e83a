"""`rigwatch manifest`."""

import csv
import io
import os
from pathlib import Path
from typing import Annotated

import typer

from daq_service.cli.options import Channels, Json, Rate, Rpm, Scale, Unit
from daq_service.cli.output import print_json, printable
from daq_service.processes.atomic_files import check_output

app = typer.Typer()


@app.command("manifest")
def manifest(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The archive.")],
    pattern: Annotated[
        str, typer.Option(help="The file names, such as 'R{repeat}F{speed}L{load}P{label}.mat'.")
    ],
    maps: Annotated[
        list[Path] | None,
        typer.Option(
            "--map", metavar="TABLE", help="What a field's codes mean: columns speed,rpm, say."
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
    from daq_service.datasets.file_names import apply_map, list_archive
    from daq_service.formats.delimited import spreadsheet_text

    if out is not None:
        check_output(out, force)
    listing = list_archive(folder, pattern)
    for table in maps or ():
        apply_map(listing.rows, table)
    stated = {
        "channel": ";".join(channel or ()),
        "sample_rate_hz": rate,
        "unit": unit,
        "scale": scale,
        "rpm": rpm,
    }
    same = {name: str(value) for name, value in stated.items() if value}
    rows = [{**row, **same, **row} for row in listing.rows]
    for row in rows:
        # Standard output may be saved anywhere, so there the paths are absolute.
        path = folder.resolve() / row["file"]
        name = Path(os.path.relpath(path, out.resolve().parent) if out else path).as_posix()
        row["file"] = name if spreadsheet_text(name) == name else f"./{name}"

    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows(map(spreadsheet_text, cells) for cells in (rows[0], *map(dict.values, rows)))
    if out is not None:
        out.write_text(text.getvalue(), encoding="utf-8")
    if json:
        print_json(rows)
    elif out is None:
        typer.echo(printable(text.getvalue()), nl=False)
    summary = f"{len(rows)} file(s) listed"
    if listing.skipped:
        summary += f"; {len(listing.skipped)} do not fit, such as {listing.skipped[0]}"
    if "label" not in rows[0]:
        summary += "; there is no label yet: add {label} to the pattern, or a --map"
    typer.echo(printable(summary), err=True)
