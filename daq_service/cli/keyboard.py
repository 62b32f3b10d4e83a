"""Answers typed while the rig runs. Only what is typed after a question can answer it."""

import os
import sys
import threading
from concurrent.futures import Future
from contextlib import suppress

import typer

from daq_service.cli.output import printable


class Keyboard:
    def __init__(self) -> None:
        self._answer: Future[str | None] | None = None

    def ask(self, question: str) -> Future[str | None]:
        """Discards earlier keys: an old Enter must not start the motor while someone is at it."""
        if sys.stdin.isatty():
            _discard_typed()
        typer.echo(printable(question), nl=False, err=True)
        if self._answer is None or self._answer.done():
            self._answer = Future()
            threading.Thread(
                target=_read, args=[self._answer], name="keyboard", daemon=True
            ).start()
        return self._answer


def _read(answer: Future[str | None]) -> None:
    typed = b""
    # Unbuffered, because a thread that waits inside sys.stdin would hold its lock at exit.
    with suppress(OSError):
        typed = os.read(sys.stdin.fileno(), 1024)
    # Spaces are kept, so that a space and Ctrl-D does not read as an empty line.
    answer.set_result(typed.decode(errors="replace").rstrip("\r\n") if typed else None)


def _discard_typed() -> None:
    if sys.platform == "win32":
        import msvcrt

        while msvcrt.kbhit():
            msvcrt.getwch()
    else:
        import termios

        termios.tcflush(sys.stdin, termios.TCIFLUSH)
