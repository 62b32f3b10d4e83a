"""Standard output and error that never make a thread wait, and never raise.

A write to a terminal waits after Ctrl-S, and a write to a pipe waits while nobody reads it. So
text is put in a queue, and a thread that has no other job writes it.
`rigwatch stop` imports this module, so it must import nothing heavy.
"""

import atexit
import io
import os
import signal
import sys
import threading
import time
from collections import deque
from contextlib import suppress
from functools import cache
from typing import TextIO

QUEUE_BYTES = 1 << 20  # past this the oldest text is dropped, so that a last traceback is kept
EXIT_PATIENCE_S = 3.0
ERASE_BELOW = "\x1b[J"
RETRY_S = 0.05


def _notice(lines: int, reason: str) -> str:
    return f"WARNING {lines} lines of output were dropped, because {reason}\n"


class _OutputQueue:
    """The text for one terminal, pipe or file, and the thread that writes it."""

    def __init__(self) -> None:
        self._changed = threading.Condition()  # never held during a write
        self._waiting: deque[tuple[io.FileIO, bytes, threading.Event | None]] = deque()
        self._waiting_bytes = 0
        self._writing: bytes | None = None
        self._dropped_lines = 0
        self._footer = b""
        threading.Thread(target=self._run, name="output", daemon=True).start()

    def put(self, file: io.FileIO, data: bytes, done: threading.Event | None = None) -> None:
        with self._changed:
            self._waiting.append((file, data, done))
            self._waiting_bytes += len(data)
            while self._waiting_bytes > QUEUE_BYTES and len(self._waiting) > 1:
                self._dropped_lines += self._take()[1].count(b"\n")
            self._changed.notify_all()

    def set_footer(self, file: io.FileIO, footer: bytes) -> None:
        with self._changed:
            self._footer = footer
            if not self._waiting:
                self.put(file, b"")

    def finish(self, deadline_monotonic: float) -> int:
        """Wait until all is written. Returns the lines that are missing and not yet reported."""
        with self._changed:
            self._changed.wait_for(
                lambda: not self._waiting and self._writing is None,
                deadline_monotonic - time.monotonic(),
            )
            unwritten = [self._writing or b"", *(data for _, data, _ in self._waiting)]
            return self._dropped_lines + sum(data.count(b"\n") for data in unwritten)

    def _take(self) -> tuple[io.FileIO, bytes, threading.Event | None]:
        file, data, done = self._waiting.popleft()
        self._waiting_bytes -= len(data)
        return file, data, done

    def _run(self) -> None:
        if sys.platform != "win32":
            # With `stty tostop`, a write from the background would suspend the whole process.
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTTOU])
        footer_shown, line_ended = False, True
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting)
                file, data, done = self._take()
                dropped, footer = self._dropped_lines, b"" if self._waiting else self._footer
                self._writing = data
            before = ERASE_BELOW if footer_shown else ""
            before += _notice(dropped, "they could not be written in time") if dropped else ""
            line_ended = data.endswith(b"\n") if data else line_ended
            footer = footer if line_ended else b""
            written = _write_all(file, before.encode() + data + footer)
            footer_shown = bool(footer)
            if written and done:
                done.set()
            with self._changed:
                self._dropped_lines += -dropped if written else data.count(b"\n")
                self._writing = None
                self._changed.notify_all()


def _write_all(file: io.FileIO, data: bytes) -> bool:
    """False if the terminal or the pipe is closed, or the disk is full."""
    with suppress(OSError):
        while data:
            if (count := file.write(data)) is None:  # another program made it non-blocking
                time.sleep(RETRY_S)
            data = data[count or 0 :]
        return True
    return False


class QueuedStream(io.TextIOBase):
    encoding = "utf-8"
    errors = "backslashreplace"

    def __init__(self, stream: TextIO, queue: _OutputQueue) -> None:
        self.encoding = stream.encoding
        self.queue = queue
        # Unbuffered, because Python aborts at exit if a waiting thread holds a buffer's lock.
        self._file = open(stream.fileno(), "wb", buffering=0, closefd=False)  # noqa: SIM115
        self._terminal = stream.isatty()

    def write(self, text: str) -> int:
        if data := self._encode(text):
            self.queue.put(self._file, data)
        return len(text)

    def write_confirmed(self, text: str) -> threading.Event:
        """The event is set once the text has been written, and never if it is dropped."""
        done = threading.Event()
        self.queue.put(self._file, self._encode(text), done)
        return done

    def show_footer(self, lines: list[str]) -> None:
        """Keep these lines on the terminal below all other text, in place of the earlier ones.

        The cursor is left above them, where another process of ours may write its next line.
        """
        footer = "".join(f"\n{line}" for line in lines) + f"\r\x1b[{len(lines)}A"
        self.queue.set_footer(self._file, self._encode(footer) if lines else b"")

    def fileno(self) -> int:
        return self._file.fileno()

    def isatty(self) -> bool:
        return self._terminal

    def writable(self) -> bool:
        return True

    def _encode(self, text: str) -> bytes:
        return text.replace("\n", os.linesep).encode(self.encoding, self.errors)


_streams: list[QueuedStream] = []


def queue_output(exit_patience_s: float = EXIT_PATIENCE_S) -> None:
    """Replace sys.stdout and sys.stderr for the rest of the process, unless they are redirected."""
    out, err = sys.stdout, sys.stderr
    if out is not sys.__stdout__ or err is not sys.__stderr__ or out is None or err is None:
        return
    queue = _OutputQueue()
    # One queue keeps the order in one destination. With two, neither can hold up the other.
    shared = os.path.sameopenfile(out.fileno(), err.fileno())
    _streams[:] = QueuedStream(out, queue), QueuedStream(err, queue if shared else _OutputQueue())
    sys.stdout, sys.stderr = _streams
    atexit.register(finish_output, exit_patience_s)


@cache
def terminal_stream() -> QueuedStream:
    """Writes to the terminal of standard input, also if the output goes to a file or a pipe."""
    # The input of a Windows console cannot be written to.
    stream = sys.stderr if sys.stderr.isatty() or sys.platform == "win32" else sys.stdin
    return stream if isinstance(stream, QueuedStream) else QueuedStream(stream, _OutputQueue())


def finish_output(patience_s: float) -> None:
    """Before the process ends: wait, at most this long, for the queued text to be written."""
    if _streams:
        out, err = _streams
        deadline = time.monotonic() + patience_s
        if (lines := out.queue.finish(deadline)) and err.queue is not out.queue:
            err.write(_notice(lines, "standard output did not take them"))
            deadline = max(deadline, time.monotonic() + patience_s / 5)
        err.queue.finish(deadline)
