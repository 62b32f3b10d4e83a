"""`rigwatch inspect` and `rigwatch manifest`: what a recording or an archive holds."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from daq_service.cli.options import Commands, Json, Locator, Reader, Rpm
from daq_service.cli.output import print_json, print_table, printable, say, warn
from daq_service.cli.runs import print_gaps
from daq_service.errors import InputError

app = Commands()


@app.command("inspect")
def inspect(
    file: Annotated[Path, typer.Argument(metavar="FILE_OR_RUN")],
    reader: Reader,
    locator: Locator,
    json: Json = False,
) -> None:
    """Describe a file, a folder of snapshots or a run: its channels, units and rates."""
    from daq_service.operations.describing import inspect_recording

    path, summary = inspect_recording(locator, file, **vars(reader))
    if json:
        print_json(asdict(summary))
    else:
        rows = []
        for each in summary.channels:
            hz = each.sample_rate_hz
            timing = (f"{hz:.10g}", each.samples / hz) if hz else (None, None)
            rows.append((each.name, each.unit, each.samples, *timing, each.rms, each.peak))
        columns = ("channel", "unit", "samples", "rate (Hz)", "seconds", "rms", "peak")
        print_table(columns, rows, f"{summary.file} ({summary.format})")
        facts = [f"speed: {summary.speed_rpm:g} rpm"] if summary.speed_rpm else []
        facts += [f"label: {summary.label}"] if summary.label else []
        for line in facts + summary.notes:
            say(line)
        if summary.steps:
            names = ("step", "repeat", "speed_rpm", "load_percent", "label", "severity", "specimen")
            names_and_state = (*names, "completed", "excluded", "note")
            steps = ([getattr(step, name) for name in names_and_state] for step in summary.steps)
            print_table(names_and_state, steps, "Steps")
        print_gaps(summary.gaps)
    if problem := next((each.problem for each in summary.channels if each.problem), None):
        raise InputError(f"{path}: {problem}")


@app.command("manifest")
def manifest(
    reader: Reader,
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
    rpm: Rpm = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the file at --out.")] = False,
    json: Json = False,
) -> None:
    """List an archive's files, with the fields in their names, for `train`."""
    from daq_service.operations.describing import make_manifest, manifest_text

    listing = make_manifest(folder, pattern, maps or (), out, force, rpm=rpm, **vars(reader))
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
    warn(summary)
