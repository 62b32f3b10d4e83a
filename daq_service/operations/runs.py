"""Lists, verifies, annotates and deletes recorded runs."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from daq_service.errors import InputError, OperationError
from daq_service.operations.locating import RunLocator
from daq_service.recording.annotations import Edit, append_annotation
from daq_service.recording.catalogue import delete_run, summarise
from daq_service.recording.folder import is_being_written
from daq_service.recording.run import Run
from daq_service.recording.verification import Verification
from daq_service.service.interface import ProgressBar, Tell, ignore, no_bar

if TYPE_CHECKING:
    from daq_service.store.database import Store


def list_runs(
    locator: RunLocator, specimen: str | None = None, warn: Tell = ignore
) -> list[dict[str, Any]]:
    """Oldest first. A run that cannot be opened is left out, with a warning."""
    rows = []
    for path in locator.every_run():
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
    for path in [locator.find(name) for name in names] or locator.every_run():
        try:
            run = Run(path)
        except InputError as error:
            yield path.name, error
            continue
        with progress(run.name, run.size_bytes()) as advance:
            found = run.verify(advance)
        yield run.name, found


def annotate_run(
    run: Run,
    edit: Edit,
    steps: Sequence[int],
    database: AbstractContextManager["Store | None"],
    tell: Tell = ignore,
) -> None:
    """Apply `edit` to these steps, or with no steps to the whole run.

    The database is opened last, so that the edit is saved even if the database is down.
    """
    known = sorted({each.step for each in run.steps()})
    if unknown := [number for number in steps if number not in known]:
        has = f"it has steps {known[0]} to {known[-1]}" if known else "leave out --step"
        raise InputError(f"{run.path}: no step {unknown[0]}; {has}")
    for each in [replace(edit, step=number) for number in steps] or [edit]:
        append_annotation(run.path, each)
    tell(f"{run.name}: changed {f'{len(steps)} of its steps' if steps else 'the run'}.")
    with database as store:
        if store:
            store.index_edits(run)


def delete_runs(
    locator: RunLocator, names: Sequence[str], confirm: Callable[[str], bool], tell: Tell = ignore
) -> None:
    """`confirm` gets the runs' names before anything is deleted."""
    paths = list(dict.fromkeys(locator.find(name).resolve() for name in names))
    for path in filter(is_being_written, paths):
        raise OperationError(f"{path}: it is still being recorded; stop the run first")
    if not confirm(", ".join(path.name for path in paths)):
        raise OperationError("nothing was deleted")
    for path in paths:
        with locator.store_of(path) as store:  # first, because the folder can rebuild the rows
            if store:
                store.delete_run(path.name)
        left = delete_run(path)
        remark = f" Its folder stays, because it holds {', '.join(left)}." if left else ""
        tell(f"Deleted {path.name}.{remark}")
