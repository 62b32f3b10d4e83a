import numpy as np
import pytest

from daq_service.formats.readers.reading import ReadOptions, open_recording


@pytest.fixture(scope="session")
def read():
    """A recording of one source: its SourceInfo, and its samples joined."""

    def read(path, **options):
        recording = open_recording(path, ReadOptions(**options))
        (info,) = recording.sources.values()
        return info, np.concatenate([block.samples for block in recording.blocks()], axis=1)

    return read
