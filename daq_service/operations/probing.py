"""`rigwatch doctor`: what is connected, and what is wrong with it."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from daq_service.cli.options import Json
from daq_service.errors import InputError

if TYPE_CHECKING:
    from rigwatch_drivers.checkup import Checkup

app = typer.Typer()


@app.command("doctor")
def doctor(
    rig: Annotated[Path | None, typer.Argument(metavar="RIG", show_default=False)] = None,
    grpc: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", help="Also list this NI gRPC server's devices."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Probe the hardware without changing it. Lists devices, and each fault with its remedy."""
    from dataclasses import asdict

    from daq_service.acquisition.hardware import probe_hardware
    from daq_service.cli.output import print_json
    from daq_service.settings.rig import load_rig
    from rigwatch_drivers.checkup import Checkup

    checkup = probe_hardware(load_rig(rig)) if rig else Checkup()
    if grpc or not rig:
        _look_around(grpc, checkup)
    if as_json:
        print_json({"ok": not checkup.faults, **asdict(checkup)})
    else:
        _show(checkup)
    raise typer.Exit(1 if checkup.faults else 0)


def _look_around(grpc: str | None, checkup: "Checkup") -> None:
    from rigwatch_drivers.fc302.probe import list_serial_ports
    from rigwatch_drivers.ni.probe import probe_ni
    from rigwatch_drivers.ni.settings import Route
    from rigwatch_drivers.settings import split_address

    if grpc:
        try:
            split_address(grpc)
        except ValueError as error:
            raise InputError(f"--grpc: {error}") from None
    probe_ni(Route(grpc=grpc), {}, None, checkup)
    if not grpc:  # with no rig file, nothing says that this computer needs NI's driver
        checkup.notes += checkup.faults
        checkup.faults.clear()
    list_serial_ports(checkup)


def _show(checkup: "Checkup") -> None:
    from daq_service.cli.output import print_table, printable

    if checkup.devices:
        print_table(
            ("device", "product", "where", "channels"),
            [(d.name, d.product, d.place, ", ".join(d.channels)) for d in checkup.devices],
        )
    lines = [f"note: {note}" for note in checkup.notes]
    lines += [f"FAULT: {fault}" for fault in checkup.faults] or ["No fault found."]
    typer.echo(printable("\n".join(lines)))
