"""`rigwatch runs`: list, verify, annotate and delete recorded runs."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from daq_service.cli.options import (
    DataDir,
    Json,
    Label,
    RigOption,
    RunName,
    RunNames,
    Severity,
    Specimen,
)
from daq_service.cli.output import print_json, print_table, printable, progress
from daq_service.cli.runs import export as runs_export
from daq_service.errors import InputError, OperationError
from daq_service.operations.locating import RunLocator

if TYPE_CHECKING:
    from daq_service.recording.records import Gap
    from daq_service.recording.verification import Verification

app = typer.Typer()
group = typer.Typer(no_args_is_help=True, help="List, verify, export, report on and edit runs.")
app.add_typer(group, name="runs")

_GAPS_SHOWN = 40


def print_gaps(gaps: Sequence["Gap"]) -> None:
    rows = [
        (
            gap.source,
            gap.first_sample,
            "the end" if gap.end_sample is None else gap.end_sample,
            gap.cause,
        )
        for gap in gaps[:_GAPS_SHOWN]
    ]
    if rows:
        more = f" (the first {_GAPS_SHOWN} of {len(gaps)})" if len(gaps) > len(rows) else ""
        print_table(("source", "from sample", "up to", "cause"), rows, f"Gaps{more}")


@group.command("list")
def list_runs(
    data: DataDir = None, rig: RigOption = None, specimen: Specimen = None, json: Json = False
) -> None:
    """List the runs, oldest first."""
    from daq_service.recording.catalogue import summarise
    from daq_service.recording.run import Run

    rows = []
    for path in RunLocator(rig, data).every_run():
        try:
            run = Run(path)
        except InputError as error:
            typer.echo(printable(f"warning: {error}"), err=True)
            continue
        if specimen is None or specimen in {
            run.labels().specimen,
            *(s.specimen for s in run.steps()),
        }:
            rows.append(summarise(run))
    if json:
        print_json(rows)
    elif rows:
        columns = ("run_id", "kind", "state", "seconds", "mb", "steps", "gaps", "specimen", "label")
        print_table(columns, ([row[column] for column in columns] for row in rows))
    else:
        typer.echo("No runs.")


@group.command("verify")
def verify(
    names: Annotated[list[str] | None, typer.Argument(metavar="[RUN...]")] = None,
    data: DataDir = None,
    rig: RigOption = None,
    json: Json = False,
) -> None:
    """Check every checksum of these runs, or of all. Exits 1 on damage, or a cut-off run."""
    from dataclasses import asdict

    from daq_service.recording.run import Run

    archive, unsound = RunLocator(rig, data), []
    for path in [archive.find(name) for name in names] if names else archive.every_run():
        try:
            run = Run(path)
        except InputError as error:
            typer.echo(printable(str(error)), err=True)
            unsound.append(path.name)
            continue
        with progress(run.name, run.size_bytes()) as advance:
            found = run.verify(advance)
        if json:
            print_json(asdict(found) | {"intact": found.intact})
        else:
            _print_verification(found)
        unsound += [] if found.intact else [run.name]
    if unsound:
        raise OperationError(
            f"damaged or cut off: {', '.join(unsound)}; every intact block can still be read"
        )


def _print_verification(found: "Verification") -> None:
    samples = ", ".join(f"{count} samples of {source}" for source, count in found.samples.items())
    verdict = "intact" if found.intact else "DAMAGED" if found.state != "cut off" else "NOT CLOSED"
    held = f"{found.blocks} good blocks in {found.segments} segments"
    typer.echo(printable(f"{found.run_id}: {verdict}, {found.state}; {held}; {samples}"))
    print_gaps(found.gaps)
    if found.damage:
        rows = [(d.file, d.first_byte, d.end_byte, d.cause) for d in found.damage[:_GAPS_SHOWN]]
        print_table(("file", "from byte", "up to", "damage"), rows)


group.command("export")(runs_export.export)
group.command("report")(runs_export.report)


@group.command("annotate")
def annotate(
    name: RunName,
    step: Annotated[
        list[int] | None, typer.Option(metavar="N", help="A step to change; repeat it for several.")
    ] = None,
    label: Label = None,
    severity: Severity = None,
    specimen: Specimen = None,
    exclude: Annotated[
        bool | None,
        typer.Option("--exclude/--include", help="Leave out of training and per-step exports."),
    ] = None,
    note: Annotated[str | None, typer.Option(help="A remark to keep with it.")] = None,
    data: DataDir = None,
    rig: RigOption = None,
) -> None:
    """Relabel or exclude steps, or the whole run. What was recorded stays as it is."""
    from daq_service.recording.annotations import Edit, append_annotation

    if all(value is None for value in (label, severity, specimen, exclude, note)):
        raise InputError(
            "nothing to change; give --label, --severity, --specimen, --exclude or --note"
        )
    archive = RunLocator(rig, data)
    run = archive.open(name)
    known = sorted({each.step for each in run.steps()})
    if unknown := [number for number in step or [] if number not in known]:
        has = f"it has steps {known[0]} to {known[-1]}" if known else "leave out --step"
        raise InputError(f"{run.path}: no step {unknown[0]}; {has}")
    numbers: Sequence[int | None] = step or [None]
    for number in numbers:
        append_annotation(run.path, Edit(number, None, label, severity, specimen, exclude, note))
    typer.echo(
        printable(f"{run.name}: changed {f'{len(step)} of its steps' if step else 'the run'}.")
    )
    with archive.store_of(run.path) as store:
        if store:
            store.index_edits(run)


@group.command("delete")
def delete(
    names: RunNames,
    yes: Annotated[bool, typer.Option("--yes", help="Delete without asking.")] = False,
    data: DataDir = None,
    rig: RigOption = None,
) -> None:
    """Delete runs for good: their samples, and their rows in the database."""
    from daq_service.recording.catalogue import delete_run
    from daq_service.recording.folder import is_being_written

    archive = RunLocator(rig, data)
    paths = list(dict.fromkeys(archive.find(name).resolve() for name in names))
    for path in filter(is_being_written, paths):
        raise OperationError(f"{path}: it is still being recorded; stop the run first")
    listed = printable(", ".join(path.name for path in paths))
    if not yes and not sys.stdin.isatty():
        raise InputError(f"this would delete {listed} for good; confirm it with --yes")
    if not yes and not typer.confirm(f"Delete {listed} for good?"):
        raise OperationError("nothing was deleted")
    for path in paths:
        with archive.store_of(path) as store:  # first, because the folder can rebuild the rows
            if store:
                store.delete_run(path.name)
        left = delete_run(path)
        remark = f" Its folder stays, for {', '.join(left)}." if left else ""
        typer.echo(printable(f"Deleted {path.name}.{remark}"))
