"""Options that several commands take."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from daq_service.formats.readers.reading import ReadOptions


def finite(value: float | None) -> float | None:
    if value is not None and value - value != 0:
        raise typer.BadParameter("must be a finite number")
    return value


def positive(value: float | None) -> float | None:
    if finite(value) is not None and value is not None and value <= 0:
        raise typer.BadParameter("must be above 0")
    return value


Channels = Annotated[
    list[str] | None,
    typer.Option(
        "--channel",
        metavar="NAME",
        help="A channel to read; repeat it for several. * is a wildcard.",
    ),
]
Rate = Annotated[
    float | None,
    typer.Option(
        "--rate", metavar="HZ", callback=positive, help="The sample rate, if the file states none."
    ),
]
Unit = Annotated[
    str | None, typer.Option("--unit", help="The unit after --scale, such as g, m/s^2 or A.")
]
Scale = Annotated[
    float | None, typer.Option("--scale", callback=finite, help="Multiply the samples by this.")
]
Rpm = Annotated[
    float | None,
    typer.Option("--rpm", callback=positive, help="The shaft speed, if the file holds none."),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
DataDir = Annotated[
    Path | None, typer.Option("--data", metavar="DIR", help="The folder of runs and database.")
]
_RUN_HELP = "A run's folder, its id, a unique start or end of the id, or `latest`."
RunName = Annotated[str, typer.Argument(metavar="RUN", help=_RUN_HELP)]
RunNames = Annotated[list[str], typer.Argument(metavar="RUN...", help=_RUN_HELP)]
RigOption = Annotated[
    Path | None, typer.Option("--rig", metavar="RIG", help="Use its data folder and database.")
]
Cluster = Annotated[
    str | None,
    typer.Option("--cluster", metavar="ADDRESS", help="A Dask scheduler to use, not local cores."),
]
Specimen = Annotated[str | None, typer.Option(help="The part under test.")]
Label = Annotated[str | None, typer.Option(help="Its known state, for training.")]
Severity = Annotated[
    float | None, typer.Option(callback=finite, help="Its known severity, for training.")
]
Yes = Annotated[bool, typer.Option("--yes", help="Start a real motor without asking.")]


def read_options(
    channel: list[str] | None,
    rate: float | None,
    unit: str | None,
    scale: float | None,
    rpm: float | None = None,
) -> "ReadOptions":
    from daq_service.formats.readers.reading import ReadOptions

    return ReadOptions(channels=tuple(channel or ()), rate_hz=rate, unit=unit, scale=scale, rpm=rpm)
