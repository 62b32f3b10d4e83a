"""Reads what is typed in the terminal, without waiting and without taking another job's input."""

import os
import sys
from functools import cache

if sys.platform == "win32":
    import msvcrt

    def prepare_thread() -> None:
        pass

    def is_ours(*, asking: bool) -> bool:
        return True

    def read_typed(*, unfinished: bool = False) -> str | None:
        typed = ""
        while msvcrt.kbhit():
            typed += msvcrt.getwche()
            if typed.endswith("\r"):
                msvcrt.putwch("\n")
        return None if "\x1a" in typed else typed  # Ctrl-Z is the end of the input

else:
    import select
    import signal
    import termios

    def prepare_thread() -> None:
        """If the job goes to the background just before a read, the process is not suspended."""
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTTIN, signal.SIGTTOU])

    def is_ours(*, asking: bool) -> bool:
        """False while the keys are meant for a shell or for another job."""
        try:
            return os.tcgetpgrp(0) == os.getpgrp()
        except OSError:  # it is not our controlling terminal, as after `setsid`
            return asking or not _controls_another_session()

    @cache
    def _controls_another_session() -> bool:
        import psutil

        name = os.ttyname(0)
        return any(each.info["terminal"] == name for each in psutil.process_iter(["terminal"]))

    def read_typed(*, unfinished: bool = False) -> str | None:
        """None at the end of the input. With `unfinished`, also a line that has no Enter yet."""
        if not unfinished:
            if not select.select([0], [], [], 0)[0]:
                return ""
            # Unbuffered, because a thread inside sys.stdin would hold its lock at exit.
            return os.read(0, 4096).decode(errors="replace") or None
        try:
            usual, by_key = termios.tcgetattr(0), termios.tcgetattr(0)
            by_key[3] &= ~termios.ICANON
            by_key[6][termios.VMIN] = by_key[6][termios.VTIME] = 0
            termios.tcsetattr(0, termios.TCSANOW, by_key)
            try:
                return os.read(0, 4096).decode(errors="replace")
            finally:
                termios.tcsetattr(0, termios.TCSANOW, usual)
        except termios.error as error:
            raise OSError(*error.args) from None
