"""Which folder holds which run. A run is known by the id in its header, not by its folder's name.

Where several folders of one data folder hold the same run, one of them counts and the others are
copies. Only the one that counts is listed, scored, trained on and shown in the database.
"""

from collections import defaultdict
from pathlib import Path

from daq_service.errors import InputError
from daq_service.recording.folder import is_run, list_runs, read_header, segment_numbers
from daq_service.recording.run import Run


def run_id_of(folder: Path) -> str:
    """The folder's name stands in if no copy of the header is readable."""
    try:
        return (read_header(folder) or Run(folder).header).run_id
    except (InputError, OSError):
        return folder.name


def folders_by_id(runs_dir: Path) -> dict[str, list[Path]]:
    """Oldest run first. Of each run, the folder that counts and then its copies.

    The folder that is named after the id counts, or else the first by name among the longest.
    """
    found: dict[str, list[Path]] = defaultdict(list)
    for folder in list_runs(runs_dir):
        found[run_id_of(folder)].append(folder)
    for run_id, folders in found.items():
        if folders[1:]:
            folders.sort(key=lambda f: (f.name != run_id, -len(segment_numbers(f)), f.name))
    return dict(found)


def distinct_runs(runs_dir: Path) -> list[Path]:
    """As `list_runs`, without the copies."""
    return [folders[0] for folders in folders_by_id(runs_dir).values()]


def folder_of(runs_dir: Path, run_id: str) -> Path | None:
    """`run_id` must come from a header or be checked, since it is tried as a folder's name."""
    if is_run(usual := runs_dir / run_id) and run_id_of(usual) == run_id:
        return usual
    return next(iter(folders_by_id(runs_dir).get(run_id, ())), None)


def original_of(folder: Path) -> Path | None:
    """If this folder is a copy, the folder beside it that counts."""
    folder = folder.resolve()
    counting = folder_of(folder.parent, run_id_of(folder))
    return counting if counting and counting.resolve() != folder else None


def find_run(name_or_path: str | Path, data_dir: Path) -> Path:
    """By a path, an id, a folder's name, a unique start or end of either, or `latest`."""
    if is_run(Path(name_or_path)):
        return Path(name_or_path)
    name, runs_dir = str(name_or_path), data_dir / "runs"
    runs = folders_by_id(runs_dir)
    if name == "latest" and runs:
        return _latest([folders[0] for folders in runs.values()])

    def fits(whole: str) -> bool:
        return bool(name) and (whole.startswith(name) or whole.endswith(name))

    found = (
        runs.get(name, [])[:1]
        or [folder for folders in runs.values() for folder in folders if folder.name == name]
        or [folders[0] for run_id, folders in runs.items() if fits(run_id) or fits(folders[0].name)]
    )
    if len(found) > 1:
        raise InputError(
            f"{name}: fits {len(found)} runs, such as {found[0].name}; give more of the id"
        )
    if not found:
        raise InputError(
            f"{name}: no such run in {runs_dir}; see `rigwatch runs list`, or give --data"
        )
    return found[0]


def _latest(folders: list[Path]) -> Path:
    """The newest test that began; else the newest rolling buffer; else the newest of all."""
    runs = sorted(map(Run, folders), key=lambda run: run.header.started_ns, reverse=True)
    tests = (run for run in runs if run.header.kind != "buffer" and not run.never_started)
    buffers = (run for run in runs if run.header.kind == "buffer")
    return (next(tests, None) or next(buffers, runs[0])).path
