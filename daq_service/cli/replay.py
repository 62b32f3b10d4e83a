"""`rigwatch replay`: recordings through the live pipeline."""

from pathlib import Path
from typing import Annotated

import typer

from daq_service.cli.options import Channels, DataDir, Rate, Rpm, Scale, Unit, read_options
from daq_service.errors import InputError, OperationError
from daq_service.operations.locating import RunLocator

app = typer.Typer()

MAX_PACE = 1e6


def _pace(text: str) -> float | None:
    if text == "max":
        return None
    try:
        if 0 < (pace := float(text)) < MAX_PACE:
            return pace
    except ValueError:
        pass
    raise InputError(f"--pace {text}: give a multiple of real time, such as 1 or 10, or max")


@app.command("replay")
def replay(
    files: Annotated[list[Path], typer.Argument(metavar="FILE_OR_RUN...")],
    model: Annotated[
        list[Path] | None,
        typer.Option(metavar="BUNDLE", help="Repeat it for several. A run defaults to its own."),
    ] = None,
    pace: Annotated[str, typer.Option(metavar="N|max", help="Times real time.")] = "max",
    data: DataDir = None,
    rig_file: Annotated[
        Path | None,
        typer.Option("--rig", metavar="RIG", help="Use its machine, alarms and database."),
    ] = None,
    bearing: Annotated[
        str | None, typer.Option(help="Diagnose this bearing: 6205, or balls=9,ball_mm=...")
    ] = None,
    channel: Channels = None,
    rate: Rate = None,
    unit: Unit = None,
    scale: Scale = None,
    rpm: Rpm = None,
) -> None:
    """Play recordings through the live pipeline, each as its own run. No hardware is touched."""
    from daq_service.acquisition.protocol import Playback
    from daq_service.cli.summary import print_run
    from daq_service.formats.readers.reading import open_recording
    from daq_service.processes.locks import RigHeldError
    from daq_service.recording.run import list_runs
    from daq_service.scoring.choosing import replay_tasks
    from daq_service.scoring.planning import ReplayPlanner
    from daq_service.service.lifecycle import foreground
    from daq_service.service.service import AcquisitionMode
    from daq_service.settings.bundles import load_bundle
    from rigwatch_models.diagnostics.machine import machine_with_bearing

    speed = _pace(pace)
    archive = RunLocator(rig_file, data)
    # Old data must not page anyone.
    rig = archive.rig.with_keys(alarms=archive.rig.without_secrets().get("alarms"))
    machine = machine_with_bearing(bearing) if bearing else rig.machine
    bundles = [load_bundle(path) for path in model or ()]
    options = read_options(channel, rate, unit, scale, rpm)
    paths = [archive.locate(file) for file in files]
    chosen = {
        str(path.absolute()): replay_tasks(open_recording(path, options), bundles, machine, options)
        for path in paths
    }
    playbacks = tuple(Playback(str(path.absolute()), options) for path in paths)
    earlier = set(list_runs(rig.runs_dir))
    try:
        with foreground(
            rig, ReplayPlanner(rig, chosen), AcquisitionMode(None, playbacks, speed)
        ) as front:
            front.until(lambda: not front.service.acquiring, show=True)
    except RigHeldError as error:
        raise OperationError(
            f"{rig.data_dir}: another rigwatch is using this folder or its rig; replay "
            f"{paths[0]} with --data OTHER_FOLDER and no --rig, or use `rigwatch score`"
        ) from error
    for path in list_runs(rig.runs_dir):
        if path not in earlier:
            _copy_edits(archive, path)
            print_run(rig, path.name)
    if front.signals.cause:
        raise OperationError(f"ended by {front.signals.cause}")


def _copy_edits(archive: RunLocator, path: Path) -> None:
    """A replayed run has the original's labels as people have corrected them."""
    from daq_service.recording.annotations import Edit, append_annotation, read_annotations
    from daq_service.recording.run import is_run, open_run

    run = open_run(path)
    if not is_run(original := Path(run.header.replay_of or "")):
        return
    for note in read_annotations(original):
        if isinstance(note, Edit):
            append_annotation(path, note)
    with archive.store_of(path) as store:
        if store:
            store.index_edits(run)
