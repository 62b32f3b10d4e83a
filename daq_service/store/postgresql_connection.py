"""A connection that gives up on a frozen server.

The machine of a frozen server still acknowledges every packet, so no timeout of TCP or of the
server ends the wait. A slow statement is told from a frozen server by connecting once more.
"""

import time
from typing import Any

import psycopg
from psycopg.abc import RV, PQGen

SILENCE_S = 2.0  # then the server must show that it is alive
PROBE_S = 2  # the shortest timeout that libpq takes
LONGEST_S = 120.0  # for one statement, even if the server answers others


class ImpatientConnection(psycopg.Connection[Any]):
    def wait(self, gen: PQGen[RV], *arguments: Any, **options: Any) -> RV:
        return super().wait(self._watched(gen), *arguments, **options)

    def _watched(self, steps: PQGen[RV]) -> PQGen[RV]:
        """psycopg resumes `steps` when the socket is ready, and ten times a second without."""
        heard = probed = time.monotonic()
        try:
            wanted = next(steps)
            while True:
                ready = yield wanted
                now = time.monotonic()
                if ready:
                    heard = probed = now
                elif now - probed > SILENCE_S:
                    if now - heard > LONGEST_S or not self._server_answers():
                        self.pgconn.finish()
                        raise psycopg.OperationalError("the server does not answer")
                    probed = time.monotonic()
                wanted = steps.send(ready)
        except StopIteration as end:
            result: RV = end.value
            return result

    def _server_answers(self) -> bool:
        address = psycopg.conninfo.make_conninfo(self.info.dsn, connect_timeout=PROBE_S)
        return psycopg.pq.PGconn.ping(address.encode()) != psycopg.pq.Ping.NO_RESPONSE
