"""What the control loop needs from the process that runs it."""

from typing import Protocol

from daq_service.control.messages import Start
from daq_service.recording.records import DriveLog, Event, Outcome, StepLog


class RecorderPort(Protocol):
    """No call waits for the disk, so a stalled disk cannot hold up a stop."""

    def record(self, record: DriveLog | StepLog | Event) -> None:
        """Add to the open run."""

    def begin_run(self, start: Start | None) -> None:
        """Open a kept run: for a schedule, or with None for manual operation."""

    def end_run(self, outcome: Outcome, cause: str) -> None:
        """Close the kept run and go back to the rolling buffer."""

    def recorder_fault(self) -> str | None:
        """Why the recorder cannot be relied on now: failed, too far behind or out of space."""

    def room_fault(self, kept_s: float) -> str | None:
        """Why that many seconds of every source would not fit on the disk."""
