"""How much room there is, and how fast a recording takes it."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from rigwatch_drivers.devices import SourceSettings

# The buffer pauses, and resumes, with room for this much recording above the reserve.
BUFFER_PAUSES_S = 2.0
BUFFER_RESUMES_S = 10.0

_SAMPLE_BYTES = 4
_SOURCE_OVERHEAD_BYTES_PER_S = 6000  # ten blocks' headers and index entries


def free_bytes(folder: Path) -> int:
    """Free space on the disk that holds `folder`, or will hold it."""
    folder = folder.absolute()
    return shutil.disk_usage(next(p for p in (folder, *folder.parents) if p.exists())).free


def bytes_per_second(sources: Mapping[str, SourceSettings]) -> float:
    return sum(
        source.sample_rate_hz * len(source.channels) * _SAMPLE_BYTES + _SOURCE_OVERHEAD_BYTES_PER_S
        for source in sources.values()
    )
