"""The threads that turn recorded samples into committed rows, and their order of ending."""

import math
from collections.abc import Callable
from contextlib import suppress

from daq_service.errors import InputError
from daq_service.pipeline.backlog import Backlog
from daq_service.pipeline.catch_up import CatchUp
from daq_service.pipeline.database_writer import DatabaseWriter
from daq_service.pipeline.dispatcher import Dispatcher
from daq_service.pipeline.recent import Recent
from daq_service.pipeline.run_folder_writer import RunFolderWriter
from daq_service.processes.pool import usable_cores
from daq_service.processes.threads import vital_thread
from daq_service.recording.retention import Retention
from daq_service.scoring.planning import Planner
from daq_service.scoring.results import Row
from daq_service.settings.rig import Rig
from daq_service.store.database import Store, StoreError

SAMPLES_PER_S_PER_WORKER = 1e6  # about half of what one core scores with the default models
MAX_BATCH_WORKERS = 8  # more than one dispatcher can feed
EXIT_PATIENCE_S = 10.0


def worker_count(rig: Rig, *, live: bool) -> int:
    """A live rig gets what its rate needs. Work from the disk gets every core."""
    rate = sum(source.sample_rate_hz * len(source.channels) for source in rig.sources.values())
    wanted = max(1, math.ceil(rate / SAMPLES_PER_S_PER_WORKER)) if live else MAX_BATCH_WORKERS
    return rig.workers or min(wanted, usable_cores())


class Pipeline:
    def __init__(self, rig: Rig, store: Store, planner: Planner, *, live: bool) -> None:
        self.on_rows: Callable[[list[Row]], None] = lambda rows: None
        self.backlog = Backlog()
        self.recent = Recent()
        retention = Retention(rig.runs_dir, lambda *span: self.catch_up.scored(*span))
        self.folder_writer = RunFolderWriter(
            lambda: self.catch_up.shrunk(retention.tidy(rig.storage) if live else ())
        )
        self.database_writer = DatabaseWriter(store, self.backlog, rig.runs_dir)
        parts = self.backlog, self.folder_writer, self.database_writer
        self.dispatcher = Dispatcher(
            rig.runs_dir,
            planner,
            (*parts, self.recent),
            worker_count(rig, live=live),
            lambda rows: self.on_rows(rows),
            replaying=not live,
        )
        self.catch_up: CatchUp = CatchUp(
            store, parts, self.dispatcher.late, lambda: self.dispatcher.planner
        )
        stages = (self.catch_up, self.dispatcher, self.database_writer, self.folder_writer)
        self._stages = [(stage, vital_thread(type(stage).__name__, stage.run)) for stage in stages]

    @property
    def drained(self) -> bool:
        """Every run that it knows of is closed, scored and marked so in the database."""
        return not self.backlog.run_backlogs()

    def close(self) -> None:
        for stage, thread in self._stages:
            stage.stop()
            thread.join(EXIT_PATIENCE_S)
        # The clerk's last act is to let samples go.
        with suppress(StoreError, InputError, OSError):
            self.catch_up.list_losses()
