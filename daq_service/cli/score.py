"""`rigwatch score`: a model's rows for recordings, without the service."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from daq_service.cli.options import (
    Channels,
    Cluster,
    DataDir,
    Json,
    Rate,
    RigOption,
    Rpm,
    Scale,
    Unit,
    read_options,
)
from daq_service.operations.locating import RunLocator

if TYPE_CHECKING:
    from daq_service.scoring.results import Row

app = typer.Typer()


@app.command("score")
def score(
    files: Annotated[list[Path], typer.Argument(metavar="FILE_OR_RUN...")],
    model: Annotated[Path, typer.Option(metavar="BUNDLE", help="The bundle's folder.")],
    save: Annotated[bool, typer.Option("--save", help="Add the rows to the run.")] = False,
    data: DataDir = None,
    rig_file: RigOption = None,
    channel: Channels = None,
    rate: Rate = None,
    unit: Unit = None,
    scale: Scale = None,
    rpm: Rpm = None,
    cluster: Cluster = None,
    as_json: Json = False,
) -> None:
    """Score recordings with a model: a summary for each channel, or with --json every window."""
    from daq_service.cli.output import print_json, progress
    from daq_service.cli.summary import Tally
    from daq_service.scoring.parallel import ScoringChunk, divide, score_chunks
    from daq_service.settings.bundles import load_bundle
    from daq_service.store.columns import estimate_fields

    archive = RunLocator(rig_file, data)
    options = read_options(channel, rate, unit, scale, rpm)
    given = list(dict.fromkeys(map(archive.locate, files)))
    paths = [path.absolute() for path in given]
    chunks = divide(paths, options, load_bundle(model).folder.absolute())
    scored: Iterator[tuple[ScoringChunk, list[Row]]]
    scored = zip(chunks, score_chunks(chunks, cluster), strict=True)
    if save:
        from daq_service.operations.saving_scores import check_savable, saving

        check_savable(chunks)
        named = archive.rig.database_url if rig_file or data else None
        urls = {path: named or archive.database_of(path, create=True) for path in paths}
        scored = saving(scored, urls)
    tally = Tally()
    names = {path.absolute(): str(path) for path in given}
    with progress("Scoring", len(chunks)) as advance:
        for chunk, rows in scored:
            for fields in map(estimate_fields, rows):
                if as_json:
                    print_json({"file": names[chunk.path], **fields})
                else:
                    tally.count(names[chunk.path], fields)
            advance()
    if not as_json:
        tally.print()
