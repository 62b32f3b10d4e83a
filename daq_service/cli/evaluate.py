"""`rigwatch evaluate`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from daq_service.cli import dataset_options as data
from daq_service.cli.options import Channels, Cluster, Json, Rate, Rpm, Scale, Unit, read_options
from daq_service.cli.output import print_json, print_table, printable, progress
from daq_service.errors import InputError
from daq_service.processes.atomic_files import check_output

if TYPE_CHECKING:
    from rigwatch_models.evaluation.summary import Evaluation

app = typer.Typer()

# A bundle states these itself, or they only bear on training.
METHOD_ONLY = (
    *("hold_out", "folds", "test_share", "levels", "front_end", "window", "hop", "model_rate"),
    *("bearing", "rig", "reservoir_units", "leak", "pretrain", "settings", "seed"),
)
WIDEST_CONFUSION = 25
# Up to this many feature values travel to a cluster. Its workers read more from a shared cache.
SENT_TO_CLUSTER = 2**26
# A bundle answers for fewer feature values than this before a second process has started.
WORTH_PROCESSES = 2**25


def _share(value: float | None) -> float | None:
    if value is not None and not 0 < value < 1:
        raise typer.BadParameter("must lie between 0 and 1, such as 0.3")
    return value


@app.command("evaluate")
def evaluate(
    context: typer.Context,
    dataset: data.Dataset,
    model: Annotated[
        Path | None, typer.Option(metavar="BUNDLE", help="Measure this bundle on all of the data.")
    ] = None,
    method: Annotated[
        str | None, typer.Option(help=f"Train and test on each fold: {data.METHOD_HELP}")
    ] = None,
    hold_out: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN[=VALUE]",
            help="Test each value of a column in turn, or only the given one. `time` tests spans "
            "within recordings. The default is `repeat`, or else whole recordings.",
        ),
    ] = None,
    folds: Annotated[
        int | None, typer.Option(min=2, max=100, help="How many folds or random splits.")
    ] = None,
    test_share: Annotated[
        float | None,
        typer.Option(callback=_share, help="Test this share of the recordings, in random splits."),
    ] = None,
    levels: Annotated[
        bool, typer.Option(help="With one specimen a class, also hold out each interior severity.")
    ] = True,
    label: data.LabelColumn = None,
    where: data.Where = None,
    ignore: data.Ignore = None,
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
    html: Annotated[
        Path | None,
        typer.Option("--html", "--out", metavar="FILE", help="Also write a page with plots."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the file at --html.")] = False,
    cluster: Cluster = None,
    json: Json = False,
) -> None:
    """Measure a bundle, or a method on recordings that it was not trained on."""
    _check(context, html, force)
    from daq_service.datasets.request import DatasetRequest, parse_condition, selected
    from daq_service.processes.pool import parallel_map
    from daq_service.settings.bundles import load_bundle
    from rigwatch_models.evaluation.evaluate import evaluate_bundle, evaluate_method, in_memory

    name, mapper = ", ".join(map(str, dataset)), partial(parallel_map, cluster=cluster)
    options = data.fit_options(seed, pretrain, healthy, settings)
    one_side = hold_out is not None and bool(set(hold_out) & set("=<>"))
    column = parse_condition(hold_out)[0] if one_side else hold_out
    request = partial(
        DatasetRequest,
        label=label,
        where=tuple(where or ()),
        not_features=(*(ignore or ()), *([column] if column and column != "time" else [])),
        read=read_options(channel, rate, unit, scale, rpm),
        each_channel=each_channel,
    )
    if model is not None:
        bundle = load_bundle(model)
        examples = data.load(dataset, request(), bundle)
        spread = cluster or len(examples) * examples.feature_store.width > WORTH_PROCESSES
        evaluation = evaluate_bundle(bundle, examples, options, mapper if spread else map)
    else:
        data.require_training()
        from rigwatch_models.evaluation.plan import Split
        from rigwatch_models.training.methods import default_front_end

        assert method is not None
        usual_front_end = default_front_end(method)
        wanted = request(
            front_end=front_end or usual_front_end,
            unlabelled=method == "ile-cskm",
            window=window,
            hop=hop,
            model_rate_hz=model_rate,
            machine=data.machine_of(bearing, rig),
            reservoir_units=reservoir_units,
            leak=leak,
            seed=seed,
        )
        examples = data.load(dataset, wanted)
        if cluster and len(examples) * examples.feature_store.width <= SENT_TO_CLUSTER:
            examples = in_memory(examples)
        only = None
        if hold_out and one_side:
            only = hold_out, selected(examples.columns, (hold_out,), name)
        split = Split(column, only, folds, test_share, levels)
        with progress("Training and testing", 1.0) as advance:
            evaluation = evaluate_method(method, examples, options, split, mapper, advance)
    _print(evaluation, json)
    if html is not None:
        from daq_service.reports.evaluation.report import evaluation_page

        html.write_text(evaluation_page(evaluation, name), encoding="utf-8")


def _check(context: typer.Context, html: Path | None, force: bool) -> None:
    """Before the long work."""
    given = context.params
    if (given["model"] is None) == (given["method"] is None):
        raise InputError("give one of --model BUNDLE and --method NAME")
    if given["model"] is not None:
        for option in context.command.params:
            if option.name in METHOD_ONLY and given[option.name] not in (option.default, (), []):
                raise InputError(
                    f"{option.opts[0]} goes with --method, as a bundle is already trained; "
                    "use --where to choose what it is tested on"
                )
    if given["hold_out"] is not None and given["test_share"] is not None:
        raise InputError("--hold-out and --test-share are two ways to split; give one")
    if html:
        check_output(html, force)


def _print(evaluation: "Evaluation", json: bool) -> None:
    from daq_service.reports.evaluation import tables

    if json:
        print_json(tables.as_json(evaluation))
    else:
        notes = list(tables.detail_tables(evaluation))
        if 0 < len(evaluation.labels) <= WIDEST_CONFUSION:
            notes.insert(0, tables.confusion_table(evaluation))
        for note in notes:
            print_table(note.columns, note.rows, note.title)
            typer.echo()
        headline = tables.headline(evaluation)
        title = f"{evaluation.subject}: {evaluation.split}"
        print_table(("windows", *headline), [(evaluation.windows, *headline.values())], title)
    for caution in evaluation.cautions:
        typer.echo(f"note: {printable(caution)}", err=json)
