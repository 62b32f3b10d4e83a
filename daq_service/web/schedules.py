"""The routes that list and preview the files in the rig's schedule folder."""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from fastapi import APIRouter, HTTPException, Response

from daq_service.errors import InputError
from daq_service.operations.checking import SchedulePreview, preview_schedule
from daq_service.service.service import Service
from daq_service.settings.yaml_tree import read_tree
from daq_service.web.sharing import JsonResponse

MOST_FOLDERS = 1000


def schedule_routes(service: Service) -> APIRouter:
    routes = APIRouter(prefix="/api/schedules", tags=["schedules"])

    @routes.get("")
    def schedules() -> list[str]:
        """The schedule files, by their paths within the folder."""
        return sorted(_files(service.rig.schedules_dir), key=str.casefold)

    @routes.get("/{name:path}", response_model=SchedulePreview)
    def schedule(name: str) -> Response:
        """One of them, checked against the rig, with its duration, size and profile."""
        rig = service.rig
        # The name is only looked up, so that no path is built from a request.
        if (path := _files(rig.schedules_dir).get(name)) is None:
            raise HTTPException(404, "no such schedule; /api/schedules lists them")
        for profile in _profiles(read_tree(path).value()):
            if not (path.parent / profile).resolve().is_relative_to(rig.schedules_dir.resolve()):
                raise InputError(
                    f"{path}: its profile {profile} lies outside the schedule folder; "
                    "move it there, or use `rigwatch start`"
                )
        return JsonResponse(preview_schedule(path, rig))

    return routes


def _profiles(part: object) -> Iterator[str]:
    """The files that a schedule names, found before any of them is opened."""
    if isinstance(part, dict):
        if isinstance(name := part.get("profile"), str) and "\0" not in name:
            yield name
        part = list(part.values())
    for inner in part if isinstance(part, list) else ():
        yield from _profiles(inner)


def _files(folder: Path) -> dict[str, Path]:
    root = folder.resolve()
    paths = (
        Path(at, name) for at, _, names in islice(os.walk(root), MOST_FOLDERS) for name in names
    )
    return {
        name: path
        for path in paths
        if path.suffix.lower() in (".yaml", ".yml")
        and (name := path.relative_to(root).as_posix()).isprintable()
        and not path.name.startswith(".")
        and path.is_file()
        and path.resolve().is_relative_to(root)
    }
