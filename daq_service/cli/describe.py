"""`rigwatch inspect`: what a recording holds."""

from pathlib import Path
from typing import Annotated

import typer

from daq_service.cli.options import (
    Channels,
    DataDir,
    Json,
    Rate,
    RigOption,
    Scale,
    Unit,
    read_options,
)
from daq_service.cli.output import print_json, print_table, printable
from daq_service.errors import InputError
from daq_service.operations.locating import RunLocator

app = typer.Typer()


@app.command("inspect")
def inspect(
    file: Annotated[Path, typer.Argument(metavar="FILE_OR_RUN")],
    channel: Channels = None,
    rate: Rate = None,
    unit: Unit = None,
    scale: Scale = None,
    data: DataDir = None,
    rig: RigOption = None,
    json: Json = False,
) -> None:
    """Describe a file, a folder of snapshots or a run: its channels, units and rates."""
    from dataclasses import asdict

    from daq_service.cli.runs.manage import print_gaps
    from daq_service.formats.readers.inspection import describe

    path = RunLocator(rig, data).locate(file)
    summary = describe(path, read_options(channel, rate, unit, scale))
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
            typer.echo(printable(line))
        if summary.steps:
            names = ("step", "repeat", "speed_rpm", "load_percent", "label", "severity", "specimen")
            names_and_state = (*names, "completed", "excluded", "note")
            steps = ([getattr(step, name) for name in names_and_state] for step in summary.steps)
            print_table(names_and_state, steps, "Steps")
        print_gaps(summary.gaps)
    if problem := next((each.problem for each in summary.channels if each.problem), None):
        raise InputError(f"{path}: {problem}")
