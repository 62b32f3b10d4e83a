"""How long ago a request was sent. A frozen daemon must not start the motor when it resumes."""

import asyncio
import secrets
import time
from collections import deque

TICK_S = 0.1


class Freshness:
    """Gives the earliest monotonic time at which a request can have been sent.

    Our own clients fetch a stamp and send it back with the command. For other clients, the event
    loop's ticks give the time: the loop reads all its sockets between two ticks, so a request that
    it reads now arrived after the oldest of the last few ticks.
    """

    def __init__(self) -> None:
        self._instance = secrets.token_hex(4)
        self._ticks = deque([time.monotonic()], maxlen=4)

    async def tick(self) -> None:
        while True:
            self._ticks.append(time.monotonic())
            await asyncio.sleep(TICK_S)

    def stamp(self) -> str:
        return f"{self._instance}-{time.monotonic_ns()}"

    def sent_monotonic(self, stamp: str | None) -> float:
        if stamp is None:
            return self._ticks[0]
        instance, _, digits = stamp.partition("-")
        ours = instance == self._instance and digits.isdecimal() and len(digits) < 20
        if ours and int(digits) <= time.monotonic_ns():
            return int(digits) / 1e9
        return time.monotonic() - 86400  # from before a restart, or made up
