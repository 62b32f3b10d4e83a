"""Adding a model's rows to runs that are already recorded."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from itertools import groupby
from pathlib import Path
from typing import NoReturn

from daq_service.errors import InputError
from daq_service.formats.readers.reading import ReadOptions, open_recording
from daq_service.recording.run import is_run, open_run
from daq_service.scoring.attachments import attach
from daq_service.scoring.choosing import recording_tasks
from daq_service.scoring.parallel import ScoringChunk
from daq_service.scoring.results import Row, Scored
from daq_service.scoring.tasks import bundle_tasks
from daq_service.settings.bundles import load_bundle
from daq_service.store.database import Store


def check_savable(chunks: Sequence[ScoringChunk]) -> None:
    for path, options in {(chunk.path, chunk.options) for chunk in chunks}:
        if not is_run(path):
            raise InputError(f"{path}: not a run, so --save has nowhere to add; `replay` makes one")
        if open_run(path).live:
            raise InputError(f"{path}: still being recorded; add the model with `rigwatch reload`")
        if options != ReadOptions(channels=options.channels):
            raise InputError(
                f"{path}: --save scores a run as it was recorded; "
                "leave out --rate, --unit, --scale and --rpm"
            )


def saving(
    scored: Iterable[tuple[ScoringChunk, list[Row]]], database_urls: Mapping[Path, str | None]
) -> Iterator[tuple[ScoringChunk, list[Row]]]:
    """Passes the rows on once they are stored, each run's in its own database."""
    urls = {path: url or _no_database(path) for path, url in database_urls.items()}
    with ExitStack() as stack:
        stores: dict[str, Store] = {}
        for path, of_run in groupby(scored, key=lambda pair: pair[0].path):
            run, url = open_run(path), urls[path]
            if url not in stores:
                stores[url] = stack.enter_context(Store(url))
            store = stores[url]
            store.index_run(run)
            for chunk, rows in of_run:
                store.write(rows)
                yield chunk, rows
            # With this in the run's folder, a rebuilt database gets these rows too.
            bundle = load_bundle(chunk.bundle)
            view = open_recording(path, chunk.options)
            for seen in recording_tasks(view, bundle, chunk.options):
                names = [name for joined in seen.names for name in joined.split("+")]
                for task in bundle_tasks(bundle, run.sources[seen.source], names):
                    attach(run.path, task, 0)
                    store.write([], [Scored(run.name, task.key, 0, run.extent(task.source)[1])])


def _no_database(run_path: Path) -> NoReturn:
    raise InputError(
        f"{run_path}: no rigwatch.db in {run_path.parent.parent}; give --rig or --data"
    )
