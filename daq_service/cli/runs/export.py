"""`rigwatch runs export` and `rigwatch runs report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from daq_service.cli.options import Channels, DataDir, Json, RigOption, RunName, RunNames, finite
from daq_service.cli.output import print_json, printable, progress
from daq_service.errors import InputError
from daq_service.operations.locating import RunLocator

if TYPE_CHECKING:
    from daq_service.formats.exporters.export import ExportPart
    from daq_service.formats.readers.description import Description
    from daq_service.formats.readers.reading import RunView
    from daq_service.recording.run import Run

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
    from daq_service.formats.exporters.export import export_run
    from daq_service.formats.exporters.per_step import DEFAULT_PATTERN, export_steps
    from daq_service.formats.exporters.sinks import SINKS, choose_format
    from daq_service.formats.readers.reading import ReadOptions, RunView

    spanned = start is not None or end is not None
    if (step is not None) + spanned + per_step > 1:
        raise InputError("give only one of --step, --per-step, and --start with --end")
    if pattern and not per_step:
        raise InputError("--pattern names the files of --per-step; give both")
    if len(names) > 1 and not (per_step or estimates):
        raise InputError("several runs need --per-step or --estimates; or export them one by one")
    archive, options = RunLocator(rig, data), ReadOptions(tuple(channel or ()))
    if estimates:
        if per_step or spanned or (form or "csv").lower() != "csv":
            raise InputError("--estimates writes one CSV file; narrow it with --step or --channel")
        runs = [RunView(archive.find(name), options) for name in names]
        out = out or Path(f"{runs[0].path.name}-estimates.csv")
        choose_format(out, "csv")
        _export_estimates(archive, runs, out, step, bool(channel), force)
        return
    runs = [RunView(archive.find(name), options) for name in names]
    out = out or Path()
    form = choose_format(Path(pattern) if pattern and not form else out, form)
    parts = _step_parts(runs) if per_step else [_one_part(runs[0], step, start, end)]
    with progress("Exporting", sum(part.values() for part in parts)) as advance:
        if per_step:
            written = export_steps(
                parts, out, form, pattern or DEFAULT_PATTERN, force=force, advance=advance
            )
        else:
            out = out / runs[0].path.resolve().name if out.is_dir() else out
            if out.suffix.lower() not in SINKS[form][1]:  # or it would not read back
                out = out.with_name(out.name + SINKS[form][1][0])
            written = export_run(parts[0], out, form, force=force, advance=advance)
    for path, description in written.items():
        _print_file(path, description, json)


def _one_part(run: "Run", step: int | None, start: float | None, end: float | None) -> "ExportPart":
    from daq_service.formats.exporters.export import span_part, step_parts

    if step is None:
        return span_part(run, start, end)
    for part in step_parts(run):
        if part.step and part.step.step == step:
            return part
    raise InputError(f"{run.path}: no step {step}; `rigwatch inspect` lists its steps")


def _step_parts(runs: "list[RunView]") -> "list[ExportPart]":
    from daq_service.formats.exporters.export import step_parts
    from daq_service.formats.exporters.per_step import why_left_out

    parts = []
    for part in (part for run in runs for part in step_parts(run)):
        if part.step and (why := why_left_out(part)):
            typer.echo(
                printable(f"{part.run.name}: step {part.step.step} left out: {why}"), err=True
            )
        else:
            parts.append(part)
    if not parts:
        raise InputError(f"{runs[0].path}: no completed step to export; leave out --per-step")
    return parts


def _print_file(path: Path, description: "Description", json: bool) -> None:
    from dataclasses import asdict

    if json:
        print_json({"file": str(path)} | asdict(description))
        return
    held = (f"{len(s.info.channels)} x {s.samples} samples" for s in description.sources)
    typer.echo(printable(f"{path}: {', '.join(held)}"))
    if gaps := description.gaps:
        warning = (
            f"warning: {path.name} leaves out {len(gaps)} gaps (the first: {gaps[0].cause}); "
            "the samples either side of each are adjacent in the file, and its `gaps` lists them"
        )
        typer.echo(printable(warning), err=True)


def _export_estimates(
    archive: RunLocator,
    runs: "list[RunView]",
    out: Path,
    step: int | None,
    narrow: bool,
    force: bool,
) -> None:
    from collections.abc import Iterator

    from daq_service.formats.exporters.export import write_rows
    from daq_service.processes.atomic_files import refuse_existing, staging
    from daq_service.store.columns import ESTIMATE_COLUMNS
    from daq_service.store.history import History

    def rows() -> Iterator[dict[str, object]]:
        for run in runs:
            chosen = {channel.name for info in run.sources.values() for channel in info.channels}
            with archive.results_of(run) as store:
                for row in History(store).estimates(run.name):
                    wanted = not narrow or chosen & {row["channel"], *row["channel"].split("+")}
                    if wanted and step in (None, row["step"]):
                        yield row

    refuse_existing([out], force)
    with staging(out.parent) as stage:
        if not (count := write_rows(stage / out.name, ESTIMATE_COLUMNS, rows())):
            raise InputError(
                f"{runs[0].path}: no estimates to export; `rigwatch score RUN --model BUNDLE "
                "--save` makes some"
            )
    typer.echo(printable(f"{out}: {count} estimates"))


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
    from daq_service.processes.atomic_files import refuse_existing, staging
    from daq_service.reports.run.report import write_report

    archive = RunLocator(rig, data)
    run = archive.open(name)
    out = out or Path(f"{run.path.resolve().name}.html")
    refuse_existing([out], force)
    with archive.results_of(run) as store, staging(out.parent) as stage:
        write_report(run, store, stage / out.name, compare, hash_all=hash_all)
    typer.echo(printable(str(out)))
