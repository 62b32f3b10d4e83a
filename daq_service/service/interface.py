"""The callbacks through which a job reaches its user. The defaults show and ask nothing."""

from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from daq_service.service.service import Service

Tell = Callable[[str], None]
# Takes a title and the total amount, if it is known. Yields `advance(amount=1)`.
ProgressBar = Callable[[str, float | None], AbstractContextManager[Callable[..., None]]]


def ignore(*_: object) -> None:
    pass


def no_bar(title: str, total: float | None) -> AbstractContextManager[Callable[..., None]]:
    return nullcontext(ignore)


@dataclass(frozen=True, slots=True)
class UserInterface:
    tell: Tell = ignore
    progress: ProgressBar = no_bar
    # Returns at once. The result is the typed line, or None at the end of the input.
    # Cancelling the result withdraws the question.
    ask: Callable[[str], Future[str | None]] | None = None
    answers_prompts: bool = False  # `ask` may also answer a schedule's prompts
    # While it is open, it calls the given function when the user types stop.
    listen: Callable[[Callable[[], None]], AbstractContextManager[object]] = nullcontext
    # Yields a function that redraws the live values.
    show: Callable[["Service"], AbstractContextManager[Callable[[], None]]] | None = None
    serve_web: Callable[["Service"], AbstractContextManager[object]] = nullcontext
    catch_signals: bool = False  # takes over Ctrl-C and SIGTERM for the rest of the process


UNATTENDED = UserInterface()
