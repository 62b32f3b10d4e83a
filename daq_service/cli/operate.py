"""The commands that run the system: demo, serve, run and catch-up."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from daq_service.cli.options import DataDir, Label, Severity, Specimen, Yes, positive
from daq_service.errors import InputError, OperationError
from daq_service.operations.locating import RunLocator

if TYPE_CHECKING:
    from daq_service.scoring.planning import RigPlanner
    from daq_service.service.lifecycle import Foreground
    from daq_service.settings.rig import Rig

app = typer.Typer()

RigFile = Annotated[Path, typer.Argument(metavar="RIG", help="The rig file.")]
Port = Annotated[
    int | None, typer.Option(min=0, max=65535, help="The dashboard's port; 0 picks a free one.")
]
DEMO_FOLDER = Path("rigwatch-demo")


def _planner(rig: "Rig") -> "RigPlanner":
    from daq_service.scoring.planning import RigPlanner

    planner = RigPlanner(rig)
    planner.check()
    return planner


def _conclude(front: "Foreground") -> None:
    """Print what the schedule left, and fail unless it was completed."""
    from daq_service.cli.summary import print_run

    report = front.service.last_report
    if report is None or report.run_id is None:
        raise OperationError(f"ended by {front.signals.cause} before anything was started")
    end = print_run(front.service.rig, report.run_id)
    if front.service.rig.drive:
        if not report.control.at_rest:
            raise OperationError("standstill is NOT confirmed; check the rig")
        typer.echo("The motor is stopped.")
    if end is None or end.outcome != "completed":
        raise OperationError(f"{end.outcome}: {end.cause}" if end else "the run was cut off")


@app.command("demo")
def demo(
    data: DataDir = None,
    stay: Annotated[bool, typer.Option("--stay", help="Keep the dashboard up afterwards.")] = False,
    port: Port = 0,
) -> None:
    """Run a short test on a simulated gearbox whose tooth fault grows."""
    from daq_service.cli.prepare import EXAMPLES
    from daq_service.control.messages import Start
    from daq_service.control.schedule.check import load_checked
    from daq_service.service.lifecycle import foreground
    from daq_service.service.service import AcquisitionMode
    from daq_service.settings.rig import load_rig

    rig = load_rig(EXAMPLES / "rig.yaml", data or DEMO_FOLDER)
    start = Start(load_checked(EXAMPLES / "schedules" / "demo.yaml", rig), specimen="demo pinion")
    with foreground(rig, _planner(rig), AcquisitionMode(None if stay else start), port) as front:
        front.run_schedule(start, confirmed=False, reset=True)
        if stay and not front.signals.cause:
            typer.echo("The schedule is over. The dashboard stays up until Ctrl-C.")
            front.until(lambda: False)
    if not stay:
        _conclude(front)


@app.command("serve")
def serve(
    rig_file: RigFile,
    duration: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", callback=positive, help="End after this long."),
    ] = None,
    data: DataDir = None,
    port: Port = None,
) -> None:
    """Run the daemon. It records and scores, and never starts the motor by itself."""
    import sys

    from daq_service.processes.systemd import notify_systemd
    from daq_service.service.lifecycle import foreground
    from daq_service.service.service import AcquisitionMode
    from daq_service.settings.rig import load_rig

    rig = load_rig(rig_file, data)
    if not rig.sources:
        raise InputError(
            f"{rig_file}: has no sources, so nothing would watch the motor; "
            "add some, or commission the drive with `rigwatch run`"
        )
    with foreground(rig, _planner(rig), AcquisitionMode(), port) as front:
        if front.until(lambda: front.service.last_report):
            notify_systemd("READY=1")
            end = time.monotonic() + (duration or float("inf"))
            front.until(lambda: time.monotonic() > end, show=sys.stdout.isatty())


@app.command("run")
def run(
    rig_file: RigFile,
    schedule: Annotated[Path, typer.Argument(metavar="SCHEDULE", help="The schedule file.")],
    yes: Yes = False,
    data: DataDir = None,
    specimen: Specimen = None,
    label: Label = None,
    severity: Severity = None,
    reset: Annotated[bool, typer.Option("--reset", help="First clear an earlier trip.")] = False,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on from the step at which it was interrupted.")
    ] = False,
    port: Port = 0,
) -> None:
    """Run one schedule in the foreground. Exits 0 only if it was completed."""
    from daq_service.control.journal import read_entry
    from daq_service.control.messages import Order, Start
    from daq_service.control.schedule.check import load_checked
    from daq_service.service.lifecycle import foreground
    from daq_service.service.service import AcquisitionMode
    from daq_service.settings.rig import load_rig

    rig = load_rig(rig_file, data)
    start = Start(load_checked(schedule, rig), specimen, label, severity)
    if resume:
        bookmark = read_entry(rig.data_dir).bookmark
        if bookmark is None or bookmark.start.schedule != start.schedule:
            raise InputError(f"{schedule}: not interrupted on this rig; leave out --resume")
        if start not in (bookmark.start, Start(start.schedule)):
            raise InputError(f"{schedule}: was begun with other labels; leave them out to resume")
        start = bookmark.start
    with foreground(rig, _planner(rig), AcquisitionMode(start), port) as front:
        front.run_schedule(Order("resume") if resume else start, confirmed=yes, reset=reset)
    _conclude(front)


@app.command("catch-up")
def catch_up(
    rig_file: Annotated[
        Path | None, typer.Argument(metavar="[RIG]", help="The rig file, if there is one.")
    ] = None,
    data: DataDir = None,
) -> None:
    """Score what is recorded and not in the database. From an empty one, this rebuilds it."""
    from daq_service.processes.children import start_logging
    from daq_service.scoring.planning import RigPlanner
    from daq_service.service.lifecycle import Signals, drain
    from daq_service.service.service import open_pipeline

    rig = RunLocator(rig_file, data).rig
    if not rig.runs_dir.is_dir():
        raise InputError(f"{rig.runs_dir}: no such folder; give the rig file, or --data")
    start_logging()
    with open_pipeline(rig, RigPlanner(rig), live=False) as (_, pipeline):
        pipeline.catch_up.recover(rig.runs_dir)
        drained = drain(pipeline, Signals())
    typer.echo(f"{pipeline.database_writer.rows_written} rows written.")
    if failures := pipeline.catch_up.failures:
        raise OperationError(f"could not finish {', '.join(failures)}; see the warnings above")
    if not drained:
        raise OperationError(pipeline.database_writer.fault or "interrupted before the end")
