"""What is typed while the rig runs.

`stop` counts at any time. Any other line answers a question only if all of it was typed after the
question had been on the terminal for a moment: an old Enter must not start the motor while
someone is at it.
"""

import os
import re
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, InvalidStateError
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from daq_service.cli import terminal_input
from daq_service.cli.output import printable, warn
from daq_service.processes.streams import terminal_stream

POLL_S = 0.02
READING_TIME_S = 0.7  # longer than a held key takes to repeat
READY = "> "
HINT = "That was ignored. To stop the motor, type stop and press Enter."
TOO_EARLY = f"That was typed too early to be an answer. Wait for the {READY.strip()} sign."


def in_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


@dataclass(slots=True)
class _Question:
    text: str
    answer: Future[str | None]
    written: threading.Event | None = None
    shown_monotonic: float | None = None
    ready: bool = False

    def settle(self, line: str | None) -> bool:
        """False if the question was already answered or withdrawn."""
        try:
            self.answer.set_result(line)
        except InvalidStateError:
            return False
        return True


class Keyboard:
    def __init__(self) -> None:
        self._question: _Question | None = None
        self._unfinished = ""
        self._early = 0  # how many characters of the unfinished line came before the question

    def ask(self, question: str) -> Future[str | None]:
        """In a terminal, it must be listening. Cancel the result to withdraw the question."""
        asked = _Question(printable(question), Future())
        if in_terminal():
            self._question = asked
        else:
            print(asked.text, end="", file=sys.stderr, flush=True)
            threading.Thread(target=_read_piped, args=[asked], name="keyboard", daemon=True).start()
        return asked.answer

    @contextmanager
    def listening(self, stop: Callable[[], None] = lambda: None) -> Iterator[None]:
        """`stop` is called when that word is typed and no question is there to take it."""
        if not in_terminal():
            yield
            return
        over = threading.Event()
        thread = threading.Thread(
            target=self._listen, args=[stop, over], name="keyboard", daemon=True
        )
        thread.start()
        try:
            yield
        finally:
            over.set()
            thread.join(1)

    def _listen(self, stop: Callable[[], None], over: threading.Event) -> None:
        terminal_input.prepare_thread()
        while not over.wait(POLL_S):
            question = self._question
            if question and question.answer.done():
                question = None
            if question and question.written is None:
                question.written = terminal_stream().write_confirmed(question.text)
            try:
                if terminal_input.is_ours(asking=question is not None):
                    self._read(question, stop)
            except OSError:  # the terminal is closed
                if question:
                    question.settle(None)

    def _read(self, question: _Question | None, stop: Callable[[], None]) -> None:
        opening = question is not None and not question.ready and _was_readable(question)
        typed = terminal_input.read_typed(unfinished=opening)
        if typed is None:
            if not self._unfinished and question and question.ready:
                question.settle(None)
            typed = "\n" if self._unfinished else ""
        *lines, self._unfinished = re.split(r"\r\n?|\n", self._unfinished + typed)
        for line in lines:
            self._take(line, question, stop)
        if opening and question and not lines:
            self._early, question.ready = len(self._unfinished), True
            terminal_stream().write(READY)

    def _take(self, line: str, question: _Question | None, stop: Callable[[], None]) -> None:
        early, self._early = self._early, 0
        if "stop" in (_word(line), _word(line[early:])):
            if not (question and question.settle("stop")):
                stop()
        elif question is None or question.answer.done():
            warn(HINT)
        elif question.ready and not early:
            question.settle(line)
        elif question.written:
            terminal_stream().write(f"\n{TOO_EARLY}\n")
            question.written, question.shown_monotonic, question.ready = None, None, False


def _was_readable(question: _Question) -> bool:
    if not (question.written and question.written.is_set()):
        return False
    question.shown_monotonic = question.shown_monotonic or time.monotonic()
    return time.monotonic() - question.shown_monotonic >= READING_TIME_S


def _word(line: str) -> str:
    """A Windows console leaves it to us to apply Backspace."""
    kept = ""
    for character in line:
        kept = kept[:-1] if character == "\b" else kept + character
    return kept.strip().lower()


def _read_piped(question: _Question) -> None:
    typed = b""
    # Unbuffered, because a thread that waits inside sys.stdin would hold its lock at exit.
    with suppress(OSError):
        typed = os.read(0, 1024)
    question.settle(typed.decode(errors="replace").partition("\n")[0] if typed else None)


def confirm(question: str) -> bool:
    """Asks, and waits. Only y or yes is a yes."""
    keyboard = Keyboard()
    answer = keyboard.ask(f"{question} [y/N] ")
    with keyboard.listening(), suppress(KeyboardInterrupt):
        return _word(answer.result() or "") in ("y", "yes")
    return False
