"""The process that makes one report or export, so that the service keeps its time and memory."""

import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from daq_service.errors import InputError, OperationError
from daq_service.processes.children import orders, when_released

Export = Literal["estimates", "tdms", "hdf5", "mat", "csv"]

PRODUCT = "product"  # the folder that ends up holding the one file to send
REFUSAL = "refusal.txt"


class DownloadRequest(BaseModel):
    run: Path
    database_url: str
    folder: Path
    room_bytes: int
    kind: Literal["report"] | Export
    step: int | None = None
    compare: list[str] | None = None


def _write_results(job: DownloadRequest, out: Path) -> None:
    from daq_service.formats.exporters.export import write_rows
    from daq_service.recording.run import open_run
    from daq_service.store.columns import ESTIMATE_COLUMNS
    from daq_service.store.database import Store
    from daq_service.store.history import History

    run = open_run(job.run)
    with Store(job.database_url) as store:
        if job.kind == "report":
            from daq_service.reports.run.report import write_report

            write_report(run, store, out / f"{job.run.name}.html", job.compare)
            return
        path = out / f"{job.run.name}-estimates.csv"

        def rows() -> Iterator[dict[str, object]]:
            for count, row in enumerate(History(store).estimates(run.name)):
                if count % 10_000 == 0:
                    _check_size(job, path.stat().st_size)
                if job.step in (None, row["step"]):
                    yield row

        write_rows(path, ESTIMATE_COLUMNS, rows())


def _write_samples(job: DownloadRequest, out: Path) -> None:
    from daq_service.formats.exporters.export import export_run, span_part, step_parts
    from daq_service.formats.exporters.sinks import SINKS
    from daq_service.recording.run import open_run

    run = open_run(job.run)
    if job.step is None:
        part, name = span_part(run), job.run.name
    else:
        steps = {part.step.step: part for part in step_parts(run) if part.step}
        if job.step not in steps:
            raise InputError(f"the run has no step {job.step}")
        part, name = steps[job.step], f"{job.run.name}-step{job.step}"
    _, endings, bytes_per_value = SINKS[job.kind]
    _check_size(job, part.values() * bytes_per_value)
    export_run(part, out / f"{name}{endings[0]}", job.kind)
    if len(list(out.iterdir())) > 1:  # CSV has a description beside it, and a file for each source
        parts = out.rename(out.with_name("parts"))
        shutil.make_archive(str(out / name), "zip", parts)
        shutil.rmtree(parts)


def _check_size(job: DownloadRequest, size_bytes: int) -> None:
    if size_bytes > job.room_bytes:
        raise InputError(
            f"this is more than the {job.room_bytes / 1e9:.3g} GB that a download may take; "
            "choose one step, or use `rigwatch runs export`"
        )


def main() -> None:
    job = DownloadRequest.model_validate_json(orders())
    when_released(lambda: os._exit(1))
    if sys.platform != "win32":
        os.nice(10)
    out = job.folder / PRODUCT
    out.mkdir()
    try:
        (_write_results if job.kind in ("report", "estimates") else _write_samples)(job, out)
    except (InputError, OperationError, OSError) as error:
        (job.folder / REFUSAL).write_text(str(error), encoding="utf-8")
        sys.exit(2 if isinstance(error, InputError) else 1)


if __name__ == "__main__":
    main()
