"""Ends the motion of a script that has died, hangs or is finished.

The lease belongs to whoever last started or resumed the rig, or set its speed. If that command
named no lease, there is none, so the end of a lease never stops what another person began. A
change of only the load leaves the lease with its holder.
"""

from daq_service.control.messages import LeaseOrder, Reply, RigCommand, SetPoint
from daq_service.control.sequencer import EndRun, Instant, Sequencer

LEASE_S = 3.0


class Lease:
    def __init__(self, sequencer: Sequencer) -> None:
        self._sequencer = sequencer
        self._holder: str | None = None
        self._renewed_s = 0.0

    def command(self, command: RigCommand, now: Instant) -> Reply:
        """Pass a command to the sequencer, and note who holds the motion after it."""
        if isinstance(command, SetPoint):
            takes_over = bool(command.speed_rpm) or self._sequencer.state == "idle"
        else:
            takes_over = command.action in ("start", "resume")
        reply = self._sequencer.command(command, now)
        if reply.accepted and takes_over:
            self._holder, self._renewed_s = command.lease, now.monotonic_s
        return reply

    def order(self, order: LeaseOrder, now: Instant) -> Reply:
        if order.lease != self._holder:
            return Reply(True, "This lease holds no motion.")
        if order.action == "renew":
            self._renewed_s = now.monotonic_s
            return Reply(True, "The lease is renewed.")
        self._end("the script that ran the motor left its `with` block", now)
        return Reply(True, "The lease has ended.")

    def tick(self, now: Instant) -> None:
        if self._holder is not None and now.monotonic_s - self._renewed_s > LEASE_S:
            self._end(f"the script that ran the motor was silent for {LEASE_S:g} s", now)

    def _end(self, cause: str, now: Instant) -> None:
        self._holder = None
        self._sequencer.end(EndRun("stopped", cause), now)
