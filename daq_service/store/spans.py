"""Which samples of a run each task has scored, kept as few spans."""

from collections.abc import Sequence

from sqlalchemy import Connection, bindparam, delete, select

from daq_service.recording.ranges import Range, merge
from daq_service.scoring.results import Scored
from daq_service.store.link import put
from daq_service.store.tables import scored_spans, storable

_FORGET = delete(scored_spans).where(
    *(column == bindparam(column.name) for column in scored_spans.c)
)


def read_spans(connection: Connection, run_id: str, reaching: int = 0) -> dict[str, list[Range]]:
    """By task, the stored spans that end at or after the sample `reaching`."""
    c = scored_spans.c
    found: dict[str, list[Range]] = {}
    query = select(scored_spans).where(c.run_id == run_id, c.end_sample >= reaching)
    for _, task, first, end in connection.execute(query):
        found.setdefault(task, []).append((first, end))
    return found


def add_spans(connection: Connection, scored: Sequence[Scored]) -> None:
    """No span is ever shortened, so a second process that does the same loses nothing."""
    by_run: dict[str, dict[str, list[Range]]] = {}
    for span in scored:
        spans = by_run.setdefault(span.run_id, {}).setdefault(storable(span.task), [])
        spans.append((int(span.first_sample), int(span.end_sample)))
    names = scored_spans.c.keys()
    grown, swallowed = [], []
    for run_id, tasks in by_run.items():
        stored = read_spans(connection, run_id, min(min(spans)[0] for spans in tasks.values()))
        for task, spans in sorted(tasks.items()):
            old = stored.get(task, [])
            new = dict(merge(old + spans))
            grown += [(run_id, task, *span) for span in set(new.items()).difference(old)]
            swallowed += [(run_id, task, *span) for span in old if span[0] not in new]
    rows = [dict(zip(names, span, strict=True)) for span in grown]
    put(connection, scored_spans, rows, raised=["end_sample"])
    if swallowed:
        connection.execute(_FORGET, [dict(zip(names, span, strict=True)) for span in swallowed])
