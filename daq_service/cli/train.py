"""`rigwatch train`."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from daq_service.cli import dataset_options as data
from daq_service.cli.options import Channels, Json, Rate, Rpm, Scale, Unit, read_options
from daq_service.cli.output import print_json, print_table, progress

if TYPE_CHECKING:
    from rigwatch_models.bundles.bundle import Bundle
    from rigwatch_models.training.examples import Examples
    from rigwatch_models.training.fitted import Fitted

app = typer.Typer()


@app.command("train")
def train(
    dataset: data.Dataset,
    method: Annotated[str, typer.Option(help=data.METHOD_HELP)],
    out: Annotated[Path, typer.Option(metavar="BUNDLE", help="The folder to write.")],
    label: data.LabelColumn = None,
    where: data.Where = None,
    ignore: data.Ignore = None,
    hold_out: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN", help="What searches and thresholds validate on; else speed and load."
        ),
    ] = None,
    channel: Channels = None,
    each_channel: data.EachChannel = False,
    rate: Rate = None,
    unit: Unit = None,
    scale: Scale = None,
    rpm: Rpm = None,
    front_end: data.FrontEnd = None,
    window: data.Window = None,
    hop: data.Hop = None,
    model_rate: data.ModelRate = None,
    bearing: data.Bearing = None,
    rig: data.RigFile = None,
    reservoir_units: data.ReservoirUnits = 32,
    leak: data.Leak = 1.0,
    pretrain: data.Pretrain = True,
    healthy: data.Healthy = None,
    settings: data.Settings = None,
    seed: data.Seed = 0,
    severity_unit: Annotated[
        str | None, typer.Option(help="Such as % or mm, where the data set states none.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the bundle at --out.")] = False,
    json: Json = False,
) -> None:
    """Fit a model and export it as a bundle."""
    data.require_training()
    from daq_service.datasets.request import DatasetRequest
    from rigwatch_models.training.fitted import check_destination
    from rigwatch_models.training.methods import default_front_end, fit

    usual_front_end = default_front_end(method)
    check_destination(out, force)
    options = data.fit_options(seed, pretrain, healthy, settings, hold_out)
    request = DatasetRequest(
        front_end=front_end or usual_front_end,
        label=label,
        where=tuple(where or ()),
        not_features=(*(ignore or ()), *filter(None, [hold_out])),
        unlabelled=method == "ile-cskm",
        read=read_options(channel, rate, unit, scale, rpm),
        window=window,
        hop=hop,
        model_rate_hz=model_rate,
        each_channel=each_channel,
        machine=data.machine_of(bearing, rig),
        reservoir_units=reservoir_units,
        leak=leak,
        seed=seed,
    )
    examples = data.load(dataset, request)
    with progress("Training", 1.0) as advance:
        fitted = fit(method, examples, replace(options, severity_unit=severity_unit), advance)
    _report(fitted.export(out, force), fitted, examples, json)


def _report(bundle: "Bundle", fitted: "Fitted", examples: "Examples", json: bool) -> None:
    spec = bundle.spec
    summary = {
        "bundle": str(bundle.folder),
        "model": bundle.id,
        "method": spec.method,
        "chosen": fitted.chosen or None,
        "front_end": spec.front_end.kind,
        "features": examples.feature_store.width,
        "inputs": [each.name for each in spec.inputs],
        "sample_rate_hz": spec.sample_rate_hz or None,
        "window": spec.window or None,
        "examples": spec.training.windows,
        "labels": list(fitted.labels),
        "simulated": spec.simulated,
        **spec.scores,
    }
    if json:
        print_json({**summary, "notes": [asdict(note) for note in fitted.notes]})
        return
    for note in fitted.notes:
        print_table(note.columns, note.rows, note.title)
    shown = [
        (key.replace("_", " "), ", ".join(value) if isinstance(value, list) else value)
        for key, value in summary.items()
        if value or isinstance(value, float)
    ]
    print_table(("Trained", ""), shown)
