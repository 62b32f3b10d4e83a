"""The options that `train` and `evaluate` share, and how options become a job's keywords."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from daq_service.cli.options import Channels, Json, Rate, Rpm, Scale, Unit
from daq_service.cli.output import printable

Dataset = Annotated[
    list[Path],
    typer.Argument(
        metavar="DATASET...", help="Labelled runs or their folder, manifests, or feature tables."
    ),
]
METHOD_HELP = (
    "wpd-dcnn, wpd-forest, esn-vae, esn-svm, mlp, pnn, fda, forest, svm, aggregate, mlp-search, "
    "ile-cskm, or auto to compare classifiers."
)
_FRONT_END_HELP = (
    "wavelet-energies, wavelet-image, reservoir, indicators, envelope, findings, gears, "
    "currents, samples or table. The default suits the method."
)


def _shared_options(
    label: Annotated[str | None, Option(metavar="COLUMN", help="The column to predict.")] = None,
    where: Annotated[
        list[str] | None,
        Option(metavar="COLUMN=VALUE", help="Keep these rows: load=0,1 or speed!=600 or n<300."),
    ] = None,
    ignore: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="A table's column that is not a feature.")
    ] = None,
    channel: Channels = None,
    each_channel: Annotated[
        bool, Option("--each-channel", help="Take each channel as an example of its own.")
    ] = False,
    rate: Rate = None,
    unit: Unit = None,
    scale: Scale = None,
    rpm: Rpm = None,
    front_end: Annotated[str | None, Option(metavar="NAME", help=_FRONT_END_HELP)] = None,
    window: Annotated[int | None, Option(help="Samples in a window; 8192 if they fit.")] = None,
    hop: Annotated[int | None, Option(help="Samples from one window to the next.")] = None,
    model_rate: Annotated[
        float | None, Option(metavar="HZ", help="Resample to this rate first.")
    ] = None,
    bearing: Annotated[
        str | None, Option(help="For --front-end envelope: 6205, or balls=9,ball_mm=...")
    ] = None,
    rig: Annotated[Path | None, Option(help="Take gears and bearings from this rig file.")] = None,
    reservoir_units: Annotated[int, Option(help="The reservoir's size, from 2 to 1000.")] = 32,
    leak: Annotated[float, Option(help="The reservoir's leak, above 0; 1 is no leak.")] = 1.0,
    pretrain: Annotated[
        bool, Option(help="wpd-dcnn: start each layer as a denoising autoencoder.")
    ] = True,
    healthy: Annotated[
        list[str] | None, Option(metavar="LABEL", help="esn-vae, esn-svm: the label to learn from.")
    ] = None,
    set: Annotated[
        list[str] | None,
        Option(metavar="KEY=VALUE", help="A classifier's setting, such as rule=median."),
    ] = None,
    seed: Annotated[int, Option(help="The same seed gives the same model.")] = 0,
    json: Json = False,
) -> None:
    """Only the signature is used."""


def with_shared_options(command: Callable[..., None]) -> Callable[..., None]:
    """Shows typer the shared options in place of the command's last parameter, `**shared`."""
    *own, _ = inspect.signature(command).parameters.values()
    shared = inspect.signature(_shared_options).parameters.values()
    command.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
    return command


def keywords(context: typer.Context, *omit: str) -> dict[str, Any]:
    """The options that differ from their defaults, as keywords for the job."""
    values = ((option, context.params[str(option.name)]) for option in context.command.params)
    given = {str(option.name): value for option, value in values if value != option.default}
    return {name: value for name, value in given.items() if name not in omit and value != ()}


def print_remark(remark: str) -> None:
    typer.echo(f"note: {printable(remark)}", err=True)
