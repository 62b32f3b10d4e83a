"""Measures when this computer stalls: a process that only sleeps, and notes when it wakes late.

It uses the standard library alone, and knows nothing of rigwatch.
"""

import json
import select
import subprocess
import sys
import threading
import time

NAP_S = 0.02
# Every deadline that trips a rig is 1 s or more, and up to 0.2 s of that passes in normal work.
STALL_S = 0.8
MOST_EXCUSES = 2  # for one test or trial


class StallProbe:
    def __init__(self):
        self.process = subprocess.Popen(
            [sys.executable, "-I", "-S", __file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self._lock = threading.Lock()
        self.stall_since(0)  # returns once it measures

    def close(self):
        self.process.kill()
        self.process.communicate()

    def stall_since(self, since_s):
        """The longest stall after that `time.monotonic()`, or 0 if none could explain a trip."""
        with self._lock:
            print(file=self.process.stdin, flush=True)
            stalls = json.loads(self.process.stdout.readline())
        longest_s = max((woke_s - max(due_s, since_s) for due_s, woke_s in stalls), default=0)
        return longest_s if longest_s >= STALL_S else 0


def measure():
    """Answers each line with every stall so far."""
    stalls, woke_s = [], time.monotonic()
    while True:
        due_s = woke_s + NAP_S
        asked = select.select([sys.stdin], [], [], NAP_S)[0]
        woke_s = time.monotonic()
        if woke_s - due_s >= STALL_S:
            stalls.append((due_s, woke_s))
        if asked:
            if not sys.stdin.readline():
                return
            print(json.dumps(stalls), flush=True)


if __name__ == "__main__":
    measure()
