"""Feeds the alarm engine, and carries out what it decides."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial

from daq_service.alarms.baselines import learn_baselines
from daq_service.alarms.blindness import LiveView
from daq_service.alarms.engine import Alarms
from daq_service.alarms.notify import Notifier
from daq_service.alarms.states import ActiveAlarm, Notice
from daq_service.control.messages import Order
from daq_service.pipeline.pipeline import Pipeline
from daq_service.recording.annotations import Kept, append_annotation
from daq_service.scoring.results import Row
from daq_service.settings.alarms import AlarmSettings
from daq_service.settings.rig import Rig
from daq_service.store.database import Store
from daq_service.store.history import History

log = logging.getLogger(__name__)

# By the alarm's name. None means no fault, and each place in a tuple has an alarm of its own.
Faults = Mapping[str, str | tuple[str | None, ...] | None]


class AlarmRunner:
    """Thread-safe. After it is made, nothing here waits for the disk or the database."""

    def __init__(
        self, rig: Rig, store: Store, pipeline: Pipeline, order: Callable[[Order], object]
    ) -> None:
        self._rig = rig
        self._store = store
        self._folder_writer = pipeline.folder_writer
        self._database_writer = pipeline.database_writer
        self._order = order
        self._lock = threading.Lock()
        self._alarms = Alarms(rig.alarms, learn_baselines(store, rig.alarms))
        self._notifier = Notifier(rig.name, rig.alarms.notify)
        self._active: tuple[ActiveAlarm, ...] = ()

    def restore(self) -> None:
        """Restore the alarms that were open when the service last ended."""
        open_alarms = History(self._store).open_alarms(self._rig.name)
        with self._deciding():
            self._alarms.states.restore(open_alarms)

    def configure(self, settings: AlarmSettings) -> None:
        """Raises, and changes nothing, if the settings cannot be used."""
        baselines = learn_baselines(self._store, settings)
        notifier = Notifier(self._rig.name, settings.notify)
        with self._deciding() as notices:
            notifier, self._notifier = self._notifier, notifier
            notices += self._alarms.configure(settings, baselines, time.time_ns())
        notifier.close()

    def active(self) -> tuple[ActiveAlarm, ...]:
        """Takes no lock, so that the status can be read even if the engine hangs."""
        return self._active

    def observe(self, rows: list[Row], open_run_id: str | None) -> None:
        with self._deciding() as notices:
            notices += self._alarms.observe(rows, open_run_id)

    def tick(self, run_id: str, expected: dict[tuple[str, str], float], faults: Faults) -> None:
        """`expected` is the seconds between results."""
        now_ns = time.time_ns()
        with self._deciding() as notices:
            alarms = self._alarms
            notices += alarms.tick(time.monotonic(), now_ns, run_id, expected)
            for name, texts in faults.items():
                for place, text in enumerate(texts if isinstance(texts, tuple) else (texts,)):
                    notices += alarms.external(name, text, now_ns, run_id, tag=str(place or ""))
            notices += alarms.external("notify", self._notifier.fault, now_ns, run_id, "warning")

    def check_sight(self, run_id: str, view: LiveView) -> None:
        """The pause is ordered on every call until the motor stops, so a lost order is repeated."""
        with self._deciding() as notices:
            found, pause = self._alarms.check_sight(time.monotonic(), time.time_ns(), run_id, view)
            notices += found
        if pause:
            self._order(Order("pause", f"rigwatch, because {pause}", run_id))

    def acknowledge(self, alarm_id: str | None) -> int:
        with self._deciding() as notices:
            notices += self._alarms.states.acknowledge(alarm_id, time.time_ns())
        return len(notices)

    def close(self) -> None:
        self._notifier.close()

    @contextmanager
    def _deciding(self) -> Iterator[list[Notice]]:
        """Holds the engine. The notices that are added to the list are then carried out."""
        notices: list[Notice] = []
        with self._lock:
            yield notices
            self._active = self._alarms.states.active()
            self._queue(notices)
        for notice in notices:
            if "stop" in notice.actions:
                self._order(Order("stop", notice.change.text, notice.change.run_id))
        for change in (notice.change for notice in notices):
            level = logging.WARNING if change.change == "raised" else logging.INFO
            log.log(level, "%s %s: %s", change.level, change.change, change.text)

    def _queue(self, notices: list[Notice]) -> None:
        """Under the lock, so that changes are stored in order. It only appends to queues."""
        for notice in notices:
            change = notice.change
            run_path = self._rig.runs_dir / change.run_id
            self._folder_writer.later(run_path, partial(append_annotation, run_path, change))
            self._database_writer.note(change.run_id, change)
            if "keep" in notice.actions:
                around_ns = round(self._rig.storage.around_alarm_s * 1e9)
                kept = Kept(change.time_ns - around_ns, change.time_ns + around_ns, change.text)
                self._folder_writer.later(run_path, partial(append_annotation, run_path, kept))
            if "notify" in notice.actions:
                self._notifier.send(change)
