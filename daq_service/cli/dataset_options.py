"""The options with which `train` and `evaluate` read a data set and fit a model."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from daq_service.cli.options import positive
from daq_service.errors import InputError
from daq_service.operations.locating import RunLocator

if TYPE_CHECKING:
    from daq_service.datasets.request import DatasetRequest
    from rigwatch_models.bundles.bundle import Bundle
    from rigwatch_models.diagnostics.machine import Machine
    from rigwatch_models.training.examples import Examples
    from rigwatch_models.training.options import Options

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
LabelColumn = Annotated[
    str | None, typer.Option("--label", metavar="COLUMN", help="The column to predict.")
]
Where = Annotated[
    list[str] | None,
    typer.Option(
        "--where", metavar="COLUMN=VALUE", help="Keep these rows: load=0,1 or speed!=600 or n<300."
    ),
]
Ignore = Annotated[
    list[str] | None,
    typer.Option("--ignore", metavar="COLUMN", help="A table's column that is not a feature."),
]
FrontEnd = Annotated[
    str | None,
    typer.Option(
        "--front-end",
        metavar="NAME",
        help="wavelet-energies, wavelet-image, reservoir, indicators, envelope, findings, gears, "
        "currents, samples or table. The default suits the method.",
    ),
]
Window = Annotated[
    int | None, typer.Option(min=16, max=2**22, help="Samples in a window; 8192 if they fit.")
]
Hop = Annotated[
    int | None, typer.Option(min=1, max=2**31, help="Samples from one window to the next.")
]
ModelRate = Annotated[
    float | None,
    typer.Option(
        "--model-rate", metavar="HZ", callback=positive, help="Resample to this rate first."
    ),
]
EachChannel = Annotated[
    bool, typer.Option("--each-channel", help="Take each channel as an example of its own.")
]
Bearing = Annotated[
    str | None, typer.Option(help="For --front-end envelope: 6205, or balls=9,ball_mm=...")
]
RigFile = Annotated[
    Path | None, typer.Option("--rig", help="Take gears and bearings from this rig file.")
]
ReservoirUnits = Annotated[int, typer.Option(min=2, max=1000, help="The reservoir's size.")]
Leak = Annotated[
    float, typer.Option(max=1, callback=positive, help="The reservoir's leak; 1 is none.")
]
Seed = Annotated[
    int, typer.Option(min=0, max=2**32 - 1, help="The same seed gives the same model.")
]
Pretrain = Annotated[
    bool, typer.Option(help="wpd-dcnn: start each layer as a denoising autoencoder.")
]
Healthy = Annotated[
    list[str] | None,
    typer.Option("--healthy", metavar="LABEL", help="esn-vae, esn-svm: the label to learn from."),
]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="A classifier's setting, such as rule=median."),
]


def require_training() -> None:
    from importlib.util import find_spec

    if absent := [name for name in ("torch", "sklearn", "onnx") if find_spec(name) is None]:
        raise InputError(
            f"this command needs {', '.join(absent)}; run: pip install 'rigwatch[train]'"
        )


def machine_of(bearing: str | None, rig: Path | None) -> "Machine | None":
    if bearing is not None and rig is not None:
        raise InputError("--bearing and --rig both describe the machine; give one")
    if rig is not None:
        from daq_service.settings.rig import load_rig

        return load_rig(rig).machine
    from rigwatch_models.diagnostics.machine import machine_with_bearing

    return None if bearing is None else machine_with_bearing(bearing)


def fit_options(
    seed: int,
    pretrain: bool,
    healthy: list[str] | None,
    settings: list[str] | None,
    hold_out: str | None = None,
) -> "Options":
    from rigwatch_models.training.classifiers.options import ClassifierOptions
    from rigwatch_models.training.options import Options

    pairs = {}
    for setting in settings or ():
        key, equals, value = setting.partition("=")
        if not equals:
            raise InputError(f"--set {setting}: write KEY=VALUE")
        pairs[key.strip().replace("-", "_")] = value.strip()
    return Options(seed, pretrain, tuple(healthy or ()), hold_out, ClassifierOptions.parse(pairs))


def load(paths: list[Path], request: "DatasetRequest", like: "Bundle | None" = None) -> "Examples":
    """Shows progress, and says on standard error what was left out."""
    from daq_service.cli.output import printable, progress
    from daq_service.datasets.loading import load_examples

    paths = list(map(RunLocator(None, None).locate, paths))
    with progress("Reading", 1.0) as advance:
        examples = load_examples(paths, request, like, advance)
    for remark in examples.remarks:
        typer.echo(f"note: {printable(remark)}", err=True)
    return examples
