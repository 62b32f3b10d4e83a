"""`rigwatch runs`: list, verify, annotate and delete recorded runs."""

import sys
from collections.abc import Sequence
from dataclasses import asdict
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
from daq_service.cli.output import print_json, print_table, printable, progress, say, warn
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
        (g.source, g.first_sample, "the end" if g.end_sample is None else g.end_sample, g.cause)
        for g in gaps[:_GAPS_SHOWN]
    ]
    if rows:
        more = f" (the first {_GAPS_SHOWN} of {len(gaps)})" if len(gaps) > len(rows) else ""
        print_table(("source", "from sample", "up to", "cause"), rows, f"Gaps{more}")


@group.command("list")
def list_runs(
    data: DataDir = None, rig: RigOption = None, specimen: Specimen = None, json: Json = False
) -> None:
    """List the runs, oldest first."""
    from daq_service.operations import runs

    rows = runs.list_runs(RunLocator(rig, data), specimen, warn)
    if json:
        print_json(rows)
    elif rows:
        columns = ("run_id", "kind", "state", "seconds", "mb", "steps", "gaps", "specimen", "label")
        print_table(columns, ([row[column] for column in columns] for row in rows))
    else:
        say("No runs.")


@group.command("verify")
def verify(
    names: Annotated[list[str] | None, typer.Argument(metavar="[RUN...]")] = None,
    data: DataDir = None,
    rig: RigOption = None,
    json: Json = False,
) -> None:
    """Check every checksum of these runs, or of all. Exits 1 on damage, or a cut-off run."""
    from daq_service.operations.runs import verify_runs

    damaged = []
    for name, found in verify_runs(RunLocator(rig, data), names or (), progress):
        if isinstance(found, InputError):
            warn(str(found))
        elif json:
            print_json(asdict(found) | {"intact": found.intact})
        else:
            _print_verification(found)
        if isinstance(found, InputError) or not found.intact:
            damaged.append(name)
    if damaged:
        raise OperationError(
            f"damaged or cut off: {', '.join(damaged)}; every intact block can still be read"
        )


def _print_verification(found: "Verification") -> None:
    samples = ", ".join(f"{count} samples of {source}" for source, count in found.samples.items())
    verdict = "intact" if found.intact else "DAMAGED" if found.state != "cut off" else "NOT CLOSED"
    held = f"{found.blocks} good blocks in {found.segments} segments"
    say(f"{found.run_id}: {verdict}, {found.state}; {held}; {samples}")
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
    from daq_service.operations.runs import annotate_run
    from daq_service.recording.annotations import Edit

    if all(value is None for value in (label, severity, specimen, exclude, note)):
        raise InputError(
            "nothing to change; give --label, --severity, --specimen, --exclude or --note"
        )
    locator = RunLocator(rig, data)
    run, edit = locator.open(name), Edit(None, None, label, severity, specimen, exclude, note)
    annotate_run(run, edit, step or (), locator.store_of(run.path), say)


@group.command("delete")
def delete(
    names: RunNames,
    yes: Annotated[bool, typer.Option("--yes", help="Delete without asking.")] = False,
    data: DataDir = None,
    rig: RigOption = None,
) -> None:
    """Delete runs for good: their samples, and their rows in the database."""
    from daq_service.operations.runs import delete_runs

    def confirm(listed: str) -> bool:
        listed = printable(listed)
        if not yes and not sys.stdin.isatty():
            raise InputError(f"this would delete {listed} for good; confirm it with --yes")
        return yes or typer.confirm(f"Delete {listed} for good?")

    delete_runs(RunLocator(rig, data), names, confirm, say)
