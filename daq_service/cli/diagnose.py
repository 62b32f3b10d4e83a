"""`rigwatch diagnose`: findings and their evidence, with no model."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from daq_service.cli.options import Channels, DataDir, Json, Rate, Rpm, Scale, Unit, read_options
from daq_service.errors import InputError
from daq_service.operations.locating import RunLocator
from daq_service.processes.atomic_files import check_output

if TYPE_CHECKING:
    from rigwatch_models.diagnostics.machine import Machine

app = typer.Typer()

PLOT_FORMATS = (".png", ".svg", ".pdf")
FAULTS = {
    "inner": "inner race",
    "outer": "outer race",
    "ball": "rolling element",
    "gear": "damaged tooth",
    "rotor": "rotor bar",
    "imbalance": "current imbalance",
}


@app.command("diagnose")
def diagnose(
    file: Annotated[Path, typer.Argument(metavar="FILE_OR_RUN")],
    rpm: Rpm = None,
    bearing: Annotated[
        str | None,
        typer.Option(help="6205, or balls=9,ball_mm=7.94,pitch_mm=39.04, or bpfo=3.58,bpfi=5.42."),
    ] = None,
    rig: Annotated[
        Path | None, typer.Option("--rig", metavar="RIG", help="Use this file's `machine` section.")
    ] = None,
    tachometer: Annotated[
        str | None, typer.Option(metavar="NAME", help="A channel that holds the shaft's pulses.")
    ] = None,
    pulses_per_rev: Annotated[int, typer.Option(min=1, max=100_000, help="Its pulses a turn.")] = 1,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the spectra: .png, .svg or .pdf.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace an existing plot.")] = False,
    channel: Channels = None,
    rate: Rate = None,
    unit: Unit = None,
    scale: Scale = None,
    data: DataDir = None,
    as_json: Json = False,
) -> None:
    """Name bearing, gear and motor faults in a file, a folder of snapshots or a run."""
    from daq_service.cli.output import print_json, progress
    from daq_service.formats.readers.reading import open_recording
    from daq_service.recording.run import Run
    from daq_service.scoring.diagnosis import WithTachometer, diagnose_recording

    if plot:
        _check_plot(plot, force)
    machine = _machine(bearing, rig)
    if channel and tachometer and tachometer not in channel:
        channel = [*channel, tachometer]
    options = read_options(channel, rate, unit, scale, rpm)
    recording = open_recording(RunLocator(_whole(rig), data).locate(file), options)
    if isinstance(recording, Run):
        machine = machine or recording.machine()
    read = WithTachometer(recording, tachometer, pulses_per_rev) if tachometer else recording
    with progress("Diagnosing", None) as advance:
        survey = diagnose_recording(read, machine, advance)
    summary = survey.summary()
    if as_json:
        print_json(summary)
    else:
        _print(summary)
    if plot:
        from daq_service.reports.diagnosis.plot import write_plot

        if not survey.plotted_windows:
            raise InputError(f"{file}: no accelerometer has a usable window; leave out --plot")
        write_plot(survey, plot)
        typer.echo(f"Wrote {plot}", err=True)


def _check_plot(plot: Path, force: bool) -> None:
    if plot.suffix.lower() not in PLOT_FORMATS:
        raise InputError(f"{plot}: not a picture's name; end it in {', '.join(PLOT_FORMATS)}")
    check_output(plot, force)


def _whole(rig: Path | None) -> Path | None:
    """A file with just a `machine` section says nothing of where the runs are."""
    from daq_service.settings.yaml_tree import read_tree

    return rig if rig and "name" in read_tree(rig).value() else None


def _machine(bearing: str | None, rig: Path | None) -> "Machine | None":
    from pydantic import BaseModel

    from daq_service.cli.dataset_options import machine_of
    from daq_service.settings.document import load_document
    from rigwatch_models.diagnostics.machine import Machine

    class Described(BaseModel):
        """A rig file or just its `machine` section: the rest has no bearing on a diagnosis."""

        machine: Machine

    if rig and bearing is None:
        return load_document(rig, Described).machine
    return machine_of(bearing, rig)


def _print(summary: dict[str, Any]) -> None:
    from daq_service.cli.output import print_table, printable

    for found in summary["findings"]:
        since = found["first_file"] or f"{found['first_s']:.1f} s"
        typer.echo(
            printable(
                f"{found['channel']}: {FAULTS.get(found['fault'], found['fault'])} "
                f"({found['part']}), strength {found['strength']:.1f}, "
                f"in {found['windows']} of {found['windows_judged']} windows from {since}"
            )
        )
        print_table(
            ("line", "order", "Hz", "height (dB)"), ([*line.values()] for line in found["evidence"])
        )
        typer.echo()
    channels = summary["channels"]
    if not summary["findings"]:
        counts = (
            c["windows"].get(kind, {}) for c in channels for kind in ("diagnostics", "currents")
        )
        judged = any(statuses.get("ok") for statuses in counts)
        typer.echo("No finding.\n" if judged else "Nothing could be diagnosed.\n")
    # Three channels side by side still fit a terminal.
    for group in (channels[first : first + 3] for first in range(0, len(channels), 3)):
        rows = [
            (f"{kind} windows", *(_counts(c["windows"].get(kind, {})) for c in group))
            for kind in sorted({kind for c in group for kind in c["windows"]})
        ]
        for name in dict.fromkeys(name for c in group for name in c["indicators"]):
            rows.append((name, *(c["indicators"].get(name) for c in group)))
        print_table(("median", *(c["name"] for c in group)), rows)
    for note in summary["notes"]:
        typer.echo(printable(f"note: {note}"))


def _counts(statuses: dict[str, int]) -> str | None:
    return ", ".join(f"{count} {status}" for status, count in statuses.items()) or None
