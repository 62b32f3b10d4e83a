"""The daemon as a person starts it: in a terminal, which also sends it signals."""

import os
import select
import subprocess
import termios
import threading
from contextlib import suppress

from tests.system.safety.daemon import Daemon

# A login's usual limit on open files, and a session that the terminal controls.
AS_A_SHELL_WOULD = ["prlimit", "--nofile=1024:", "setsid", "--ctty"]


class TerminalDaemon(Daemon):
    """What the terminal shows is the log."""

    _keys = None

    def spawn(self, command):
        self.hang_up()
        self._keys, theirs = os.openpty()
        termios.tcsetwinsize(theirs, (40, 140))
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        environment = self.environment | {"TERM": "xterm"}
        process = subprocess.Popen([*AS_A_SHELL_WOULD, *command], env=environment, **streams)
        os.close(theirs)
        self._closing = threading.Event()
        self._reader = threading.Thread(target=self._show)
        self._reader.start()
        return process

    def press(self, keys):
        if self._keys is not None:
            os.write(self._keys, keys)

    def hang_up(self):
        if self._keys is not None:
            self._closing.set()
            self._reader.join()
            os.close(self._keys)
            self._keys = None

    def close(self):
        super().close()
        self.hang_up()

    def _show(self):
        waiting = select.poll()
        waiting.register(self._keys, select.POLLIN)
        # Reading fails once every process has left the terminal.
        with (self.folder / "log").open("ab", buffering=0) as log, suppress(OSError):
            while not self._closing.is_set():
                if waiting.poll(50):
                    log.write(os.read(self._keys, 65536))
