"""What each run still owes the database. Thread-safe and free of I/O.

A task owns a set of window starts. Each start is `free` until the live path or catch-up claims
it, and `owed` until its rows are committed. A claim that cannot be honoured is given back, so
every window is scored; the database's key makes sure that it is stored once.
"""

import threading
from dataclasses import dataclass, field
from pathlib import Path

from daq_service.recording.ranges import Ranges
from daq_service.scoring.attachments import ENDLESS
from daq_service.scoring.tasks import Task


@dataclass(eq=False)
class Account:
    """One task in one run."""

    book: "Book"
    task: Task
    length: int
    hop: int
    free: Ranges = field(default_factory=Ranges)
    owed: Ranges = field(default_factory=Ranges)
    live_frontier: int = ENDLESS  # the live path will claim what starts from here on


@dataclass(eq=False)
class Book:
    """One run."""

    run_id: str
    path: Path
    accounts: dict[str, Account] = field(default_factory=dict)
    reached: dict[str, int] = field(default_factory=dict)  # by source: the end of what is on disk
    recording: bool = True
    sealed: bool = False  # `reached` and the accounts are final


@dataclass(frozen=True, slots=True)
class Hole:
    account: Account
    first_sample: int
    end_sample: int


class Ledger:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._books: dict[str, Book] = {}

    def books(self) -> list[Book]:
        with self._lock:
            return list(self._books.values())

    def book(self, run_id: str, path: Path, *, recording: bool) -> Book:
        with self._lock:
            return self._books.setdefault(run_id, Book(run_id, path, recording=recording))

    def forget(self, book: Book) -> None:
        with self._lock:
            self._books.pop(book.run_id, None)

    def own(self, book: Book, task: Task, length: int, hop: int, starts: Ranges) -> Account:
        with self._lock:
            account = book.accounts.setdefault(task.key, Account(book, task, length, hop))
            for span in starts:
                account.free.add(*span)
                account.owed.add(*span)
            return account

    def claim(self, account: Account, first: int, end: int) -> None:
        with self._lock:
            account.free.remove(first, end)

    def give_back(self, account: Account, first: int, end: int) -> None:
        with self._lock:
            for span in account.owed.within(first, end):
                account.free.add(*span)

    def settle(self, account: Account, first: int, end: int) -> None:
        """These starts are committed, or no longer this task's."""
        with self._lock:
            account.free.remove(first, end)
            account.owed.remove(first, end)

    def next_hole(self) -> Hole | None:
        """The run being recorded comes first, and within a run the earliest samples."""
        with self._lock:
            for book in sorted(self._books.values(), key=lambda book: not book.recording):
                holes = [
                    Hole(account, *span)
                    for account in book.accounts.values()
                    if (span := next(account.free.within(0, _horizon(account)), None))
                ]
                if holes:
                    return min(holes, key=lambda hole: hole.first_sample)
            return None

    def owes(
        self, book: Book, source: str | None = None, first: int = 0, end: int = ENDLESS
    ) -> bool:
        """Whether any window that touches these samples still lacks its rows."""
        with self._lock:
            return any(
                next(account.owed.within(first - account.length, min(end, _end(account))), None)
                for account in book.accounts.values()
                if source in (None, account.task.source)
            )

    def backlog_s(self) -> float:
        with self._lock:
            return sum(
                max(map(_backlog_s, book.accounts.values()), default=0.0)
                for book in self._books.values()
            )


def _end(account: Account) -> int:
    book = account.book
    return book.reached.get(account.task.source, 0) if book.sealed else ENDLESS


def _complete_before(account: Account) -> int:
    """A window that starts later may need samples that are not yet on disk."""
    reached = account.book.reached.get(account.task.source, 0)
    return reached if account.book.sealed else reached - account.length + 1


def _horizon(account: Account) -> int:
    return min(account.live_frontier, _complete_before(account))


def _backlog_s(account: Account) -> float:
    owed = sum(end - first for first, end in account.owed.within(0, _complete_before(account)))
    return owed / account.task.recipe.sample_rate_hz
