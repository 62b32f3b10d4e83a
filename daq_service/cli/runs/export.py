"""`rigwatch runs export` and `rigwatch runs report`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from daq_service.cli.options import Channels, DataDir, Json, RigOption, RunName, RunNames, finite
from daq_service.cli.output import print_json, progress, say, warn
from daq_service.errors import InputError
from daq_service.operations.locating import RunLocator

if TYPE_CHECKING:
    from daq_service.formats.readers.description import Description

Force = Annotated[bool, typer.Option("--force", help="Replace files that exist.")]
_SECONDS = "Seconds from the run's first sample."


def export(
    names: RunNames,
    out: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="The file; with --per-step, the folder."),
    ] = None,
    form: Annotated[
        str | None,
        typer.Option("--format", metavar="tdms|hdf5|mat|csv", help="If --out does not say it."),
    ] = None,
    channel: Channels = None,
    step: Annotated[int | None, typer.Option(metavar="N", help="Only this step.")] = None,
    start: Annotated[
        float | None, typer.Option(metavar="SECONDS", min=0, callback=finite, help=_SECONDS)
    ] = None,
    end: Annotated[
        float | None, typer.Option(metavar="SECONDS", min=0, callback=finite, help=_SECONDS)
    ] = None,
    per_step: Annotated[
        bool, typer.Option("--per-step", help="A file for each test point, and a manifest.")
    ] = False,
    pattern: Annotated[
        str | None,
        typer.Option(help="Names the files of --per-step: {label}_{speed_rpm}rpm_{step:03}"),
    ] = None,
    estimates: Annotated[
        bool, typer.Option("--estimates", help="The estimates as CSV, not the samples.")
    ] = False,
    force: Force = False,
    data: DataDir = None,
    rig: RigOption = None,
    json: Json = False,
) -> None:
    """Export samples as TDMS, HDF5, MAT or CSV, or estimates as CSV."""
    from daq_service.formats.readers.reading import ReadOptions, RunView
    from daq_service.operations.exporting import export_estimates, export_samples, export_steps

    spanned = start is not None or end is not None
    if (step is not None) + spanned + per_step > 1:
        raise InputError("give only one of --step, --per-step, and --start with --end")
    if pattern and not per_step:
        raise InputError("--pattern names the files of --per-step; give both")
    if len(names) > 1 and not (per_step or estimates):
        raise InputError("several runs need --per-step or --estimates; or export them one by one")
    if estimates and (per_step or spanned or (form or "csv").lower() != "csv"):
        raise InputError("--estimates writes one CSV file; narrow it with --step or --channel")
    locator = RunLocator(rig, data)
    runs = [RunView(locator.find(name), ReadOptions(tuple(channel or ()))) for name in names]
    if estimates:
        out = out or Path(f"{runs[0].path.name}-estimates.csv")
        count = export_estimates(locator, runs, out, step, own_channels=bool(channel), force=force)
        say(f"{out}: {count} estimates")
        return
    out, span_s = out or Path(), (start, end)
    if per_step:
        written = export_steps(runs, out, form, pattern, force=force, progress=progress, warn=warn)
    else:
        written = export_samples(runs[0], out, form, step, span_s, force=force, progress=progress)
    for path, description in written.items():
        _print_file(path, description, json)


def _print_file(path: Path, description: "Description", json: bool) -> None:
    if json:
        print_json({"file": str(path)} | asdict(description))
        return
    held = (f"{len(s.info.channels)} x {s.samples} samples" for s in description.sources)
    say(f"{path}: {', '.join(held)}")
    if gaps := description.gaps:
        warn(
            f"warning: {path.name} leaves out {len(gaps)} gaps (the first: {gaps[0].cause}); "
            "the samples either side of each are adjacent in the file, and its `gaps` lists them"
        )


def report(
    name: RunName,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="RUN.html by default.")] = None,
    compare: Annotated[
        tuple[str, str] | None,
        typer.Option(
            metavar="MODEL MODEL", help="Two models to compare step by step, as name or name@hash."
        ),
    ] = None,
    hash_all: Annotated[
        bool, typer.Option("--hash-all", help="Give every file a SHA-256, however long it takes.")
    ] = False,
    force: Force = False,
    data: DataDir = None,
    rig: RigOption = None,
) -> None:
    """Write a run's report as one HTML file."""
    from daq_service.operations.exporting import report_run

    say(str(report_run(RunLocator(rig, data), name, out, compare, hash_all=hash_all, force=force)))
