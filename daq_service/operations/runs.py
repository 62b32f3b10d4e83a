"""Lists, verifies and deletes recorded runs."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from daq_service.errors import InputError, OperationError
from daq_service.operations.locating import RunLocator
from daq_service.recording.catalogue import delete_run, summarise
from daq_service.recording.folder import is_being_written, is_run
from daq_service.recording.naming import folders_by_id, run_id_of
from daq_service.recording.run import Run
from daq_service.recording.verification import Verification
from daq_service.service.interface import ProgressBar, Tell, ignore, no_bar


def list_runs(
    locator: RunLocator, specimen: str | None = None, warn: Tell = ignore
) -> list[dict[str, Any]]:
    """Oldest first. A run that cannot be opened is left out, with a warning."""
    rows = []
    for run_id, (path, *copies) in locator.folders_by_id().items():
        for copy in copies:
            warn(f"warning: {copy} is a copy of run {run_id}; only {path} is listed and used")
        try:
            run = Run(path)
        except InputError as error:
            warn(f"warning: {error}")
            continue
        if specimen in (None, run.labels().specimen, *(step.specimen for step in run.steps())):
            rows.append(summarise(run))
    return rows


def verify_runs(
    locator: RunLocator, names: Sequence[str] = (), progress: ProgressBar = no_bar
) -> Iterator[tuple[str, Verification | InputError]]:
    """Yields the name and the result of these runs, or of all. An unreadable run gives an error."""
    named = [locator.find(name) for name in names]
    for path in named or chain.from_iterable(locator.folders_by_id().values()):
        try:
            run = Run(path)
        except InputError as error:
            yield path.name, error
            continue
        with progress(run.name, run.size_bytes()) as advance:
            found = run.verify(advance)
        yield run.name, found


def delete_runs(
    locator: RunLocator, names: Sequence[str], confirm: Callable[[str], bool], tell: Tell = ignore
) -> None:
    """`confirm` gets the runs' names before anything is deleted."""
    paths = list(dict.fromkeys(locator.find(name).resolve() for name in names))
    beside = {parent: folders_by_id(parent) for parent in {path.parent for path in paths}}
    holding = {path: beside[path.parent].get(run_id_of(path), [path]) for path in paths}
    given = {Path(name).name for name in names} | {Path(name).resolve().name for name in names}
    for path, folders in holding.items():
        if folders[1:] and path.name not in given:
            raise InputError(
                f"run {run_id_of(path)} is in {len(folders)} folders: "
                f"{', '.join(f.name for f in folders)}; give the whole name of the one to delete"
            )
    for path in filter(is_being_written, paths):
        raise OperationError(f"{path}: it is still being recorded; stop the run first")
    if not confirm(", ".join(path.name for path in paths)):
        raise OperationError("nothing was deleted")
    for path in paths:
        run_id = run_id_of(path)
        others = [each for each in holding[path] if each.resolve() != path and is_run(each)]
        with locator.store_of(path) as store:  # first, because the folder can rebuild the rows
            if store and others:
                store.index_edits(Run(others[0]))
            elif store:
                store.delete_run(run_id)
        left = delete_run(path)
        remark = f" Its folder stays, because it holds {', '.join(left)}." if left else ""
        if others:
            remark += f" Run {run_id} is also in {others[0]}, so its results stay."
        tell(f"Deleted {path.name}.{remark}")
