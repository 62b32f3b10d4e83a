"""Shares the workers' time among the monitors, so that none is starved when time is short."""

from collections import deque
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

Job = TypeVar("Job")


class FairQueue(Generic[Job]):
    """The next job is the oldest of the owner that has had the least time.

    An owner that needs less than an equal share gets all that it needs, and the others divide the
    rest. An owner cannot save up time while it has no jobs.
    """

    def __init__(self) -> None:
        self._jobs: dict[Hashable, deque[Job]] = {}
        self._ahead_s: dict[Hashable, float] = {}  # of the owner that was served last

    def add(self, owner: Hashable, job: Job) -> None:
        self._jobs.setdefault(owner, deque()).append(job)

    def take(self) -> Job | None:
        if not self._jobs:
            return None
        owner = min(self._jobs, key=lambda each: self._ahead_s.get(each, 0.0))
        least_s = self._ahead_s.get(owner, 0.0)
        self._ahead_s = {each: s - least_s for each, s in self._ahead_s.items() if s > least_s}
        jobs = self._jobs.pop(owner)
        job = jobs.popleft()
        if jobs:
            self._jobs[owner] = jobs  # behind those that have had the same time
        return job

    def charge(self, owner: Hashable, used_s: float) -> None:
        self._ahead_s[owner] = self._ahead_s.get(owner, 0.0) + used_s

    def keep_only(self, wanted: Callable[[Job], bool]) -> None:
        kept = ((owner, deque(filter(wanted, jobs))) for owner, jobs in self._jobs.items())
        self._jobs = {owner: jobs for owner, jobs in kept if jobs}
