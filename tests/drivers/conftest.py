from contextlib import ExitStack, closing

import pytest

from daq_service.simulators.bench import Bench
from rigwatch_drivers.fc302.drive import Fc302Drive
from rigwatch_drivers.ni.source import NidaqmxSource


@pytest.fixture
def held():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def on_drive(held):
    """Makes a bench and an open driver. The drive is patient, so a busy machine cannot trip it."""

    def make(link="tcp", parameters=None, **settings):
        bench = held.enter_context(Bench(sources={}, link=link, drive=settings))
        for name, counts in {"3-41": 10, "3-42": 10, "8-03": 20, **(parameters or {})}.items():
            bench.set_parameter(name, counts)
        drive = held.enter_context(closing(Fc302Drive(bench.drive_settings)))
        drive.open()
        return bench, drive

    return make


@pytest.fixture
def on_source(held):
    """Makes a bench and a source that is not yet open."""

    def make(at_rest=lambda: False, **settings):
        bench = held.enter_context(Bench(sources={"chassis": settings}))
        source = NidaqmxSource("chassis", bench.source_settings(), at_rest)
        return bench, held.enter_context(closing(source))

    return make
