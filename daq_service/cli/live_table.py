"""The running system in a terminal: a live table, or a line now and then where output is logged."""

import logging
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Group
from rich.live import Live
from rich.text import Text

from daq_service.cli.output import cell, console, printable, table
from daq_service.processes.children import start_logging
from daq_service.scoring.results import Row
from daq_service.service.service import Service
from daq_service.service.status import ServiceStatus

LOG_EVERY_S = 2.0
COLUMNS = ("channel", "RMS", "status", "label", "severity", "anomaly", "finding")


def headline(status: ServiceStatus) -> str:
    control = status.control
    state = control.state if control else "waiting for acquisition"
    parts = ["replaying"] if status.run_kind == "replay" else [status.rig, state]
    if control and (progress := control.progress):
        parts.append(f"step {progress.step}/{progress.steps} {progress.phase}")
        parts.append(f"{progress.remaining_s:.0f} s left")
    if control and control.drive:
        parts.append(f"{control.drive.speed_rpm:.0f}/{control.commanded_rpm:.0f} rpm")
    if control and control.load_percent is not None:
        parts.append(f"load {control.load_percent:.0f} %")
    if status.backlog_s > LOG_EVERY_S:
        parts.append(f"{status.backlog_s:.0f} s to score")
    if control and control.cause:
        parts.append(control.cause)
    if control and control.state == "prompt":
        parts.append("`rigwatch resume` goes on")
    return printable(" | ".join(parts))


def channel_rows(service: Service) -> list[tuple[object, ...]]:
    """In the rig file's order, with the channels that a model watches first."""
    by_channel: dict[str, list[Row]] = defaultdict(list)
    places = {name: place for place, name in enumerate(service.rig.channel_kinds)}
    for row in sorted(
        service.latest(), key=lambda r: (r.kind != "bundle", places.get(r.channel, len(places)))
    ):
        by_channel[row.channel].append(row)
    lines: list[tuple[object, ...]] = []
    for channel, rows in by_channel.items():
        results = [row.result for row in rows]
        models = [row.result for row in rows if row.kind == "bundle"] or [
            max(rows, key=lambda row: row.time_ns).result
        ]
        levels = [(k, v) for r in results for k, v in r.indicators.items() if k.startswith("rms")]
        unit = levels[0][0].removeprefix("rms").lstrip("_").replace("a", "A") if levels else ""
        lines.append(
            (
                channel,
                f"{levels[0][1]:.3g} {unit}" if levels else None,
                next((r.status for r in models if r.status != "ok"), "ok"),
                next((r.label for r in models if r.label is not None), None),
                next((f"{r.severity:.3g}" for r in models if r.severity is not None), None),
                next(
                    (f"{r.anomaly_score:.2f}" for r in models if r.anomaly_score is not None), None
                ),
                next((f"{f.part}: {f.fault}" for r in results for f in r.findings), None),
            )
        )
    return lines


class _LogLines:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._logged = time.monotonic()

    def refresh(self) -> None:
        if time.monotonic() - self._logged >= LOG_EVERY_S:
            self._logged = time.monotonic()
            line = headline(self._service.status())
            for row in channel_rows(self._service)[:1]:
                shown = zip(COLUMNS[2:], row[2:], strict=True)
                line += f" | {cell(row[0])}: " + ", ".join(f"{k} {cell(v)}" for k, v in shown if v)
            print(line, flush=True)


def _screen(service: Service) -> Group:
    status = service.status()
    alarms = [
        Text(printable(f"{a.raised.level.upper()}: {a.raised.text}"), style="bold red")
        for a in status.alarms
        if not a.cleared
    ]
    channels = table(COLUMNS, channel_rows(service))
    return Group(Text(headline(status), style="bold"), channels, *alarms[:5])


@contextmanager
def live_view(service: Service) -> Iterator[_LogLines | Live]:
    """Yields something to `refresh` a few times a second."""
    if not sys.stdout.isatty():
        yield _LogLines(service)
        return
    with Live(
        get_renderable=lambda: _screen(service), console=console(), auto_refresh=False
    ) as live:
        start_logging(logging.StreamHandler(sys.stderr))  # now the one that rich has redirected
        try:
            yield live
        finally:
            start_logging(logging.StreamHandler(sys.__stderr__))
