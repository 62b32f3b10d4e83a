"""Results on standard output, progress on standard error. Users' text is never markup."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table

PIPE_WIDTH = 400  # a pipe has no width, and rich would cut cells to fit 80 columns


def print_json(value: object) -> None:
    sys.stdout.write(json.dumps(value, allow_nan=False, default=str) + "\n")


def printable(text: str) -> str:
    """Text without the control characters that a terminal would obey."""
    return "".join(c if c.isprintable() or c == "\n" else " " for c in text)


def say(text: str) -> None:
    typer.echo(printable(text))


def warn(text: str) -> None:
    typer.echo(printable(text), err=True)


def print_remark(remark: str) -> None:
    warn(f"note: {remark}")


def cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.4g}"
    return "-" if value is None else printable(str(value))


def console() -> "Console":
    from rich.console import Console

    width = None if sys.stdout.isatty() else PIPE_WIDTH
    return Console(markup=False, emoji=False, highlight=False, width=width)


def table(
    columns: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None
) -> "Table":
    from rich import box
    from rich.table import Table
    from rich.text import Text

    built = Table(
        title=Text(printable(title)) if title else None,
        title_justify="left",
        box=box.SIMPLE_HEAD,
        show_edge=False,
        min_width=min(len(title or ""), 80),
    )
    for name in columns:
        built.add_column(Text(cell(name)), overflow="fold")
    for row in rows:
        built.add_row(*(Text(cell(value)) for value in row))
    return built


def print_table(
    columns: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None
) -> None:
    console().print(table(columns, rows, title))


@contextmanager
def progress(task: str, total: float | None) -> Iterator[Callable[..., None]]:
    """Yields `advance(amount=1)`. A terminal gets a bar; a log gets nothing."""
    if not sys.stderr.isatty():
        yield lambda amount=1: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task_id = bar.add_task(escape(printable(task)), total=total)
        yield lambda amount=1: bar.advance(task_id, amount)
