"""Runs as entries in a list, and their removal."""

import re
import shutil
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from daq_service.recording.folder import BUNDLES_FOLDER, DESCRIPTION
from daq_service.recording.ranges import total_length
from daq_service.recording.run import Run

_OURS = re.compile(r"\d{6,}\.(mcap|index|index\.new|partial)|annotations\.(jsonl|lock)")


def summarise(run: Run) -> dict[str, Any]:
    end, labels = run.end, run.labels()
    seconds = [
        total_length(run.held(name)) / info.sample_rate_hz for name, info in run.sources.items()
    ]
    started = datetime.fromtimestamp(run.header.started_ns // 10**9, UTC)
    return {
        "run_id": run.name,
        "path": str(run.path),
        "rig": run.header.rig_name,
        "kind": run.header.kind,
        "started": started.isoformat(),
        "state": end.outcome if end else "recording" if run.live else "cut off",
        "never_started": run.never_started,
        "cause": end.cause if end else None,
        "seconds": max(seconds, default=0.0),
        "mb": run.size_bytes() / 1e6,
        "steps": sum(step.completed for step in run.steps()),
        "gaps": len(run.gaps()),
        "specimen": labels.specimen,
        "label": labels.label,
        "severity": labels.severity,
        "excluded": labels.excluded,
        "note": labels.note,
    }


def delete_run(path: Path) -> list[str]:
    """Returns the names of people's own files in the folder, which are left where they are."""
    if (path / BUNDLES_FOLDER).is_dir():
        shutil.rmtree(path / BUNDLES_FOLDER)
    for file in path.iterdir():
        if _OURS.fullmatch(file.name):
            file.unlink()
    (path / DESCRIPTION).unlink(missing_ok=True)  # last, so that a second attempt finds the run
    left = sorted(file.name for file in path.iterdir())
    if not left:
        path.rmdir()
    return left
