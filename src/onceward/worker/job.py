"""A background job, and what it is given to work with."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from typing import NamedTuple, Protocol, TypeVar

from onceward.core.errors import Error, NotFound, StorageUnavailable
from onceward.core.times import to_micros
from onceward.internal import transactions_of
from onceward.ledger import jobs
from onceward.ledger.scope import WHOLE_STORE, Scope
from onceward.ledger.transaction import Transaction
from onceward.store import Store

Item = TypeVar("Item")
_A_BATCH = 100
_SECOND = 1_000_000
_LONGEST_REST = 600 * _SECOND


class Observer(Protocol):
    """Is told how the work goes, in terms that hold no text of a user's."""

    def done(self, job: str, count: int) -> None: ...

    def failed(self, job: str, why: str | Exception) -> None: ...


class Stopped(Exception):
    """Ends a job's pass early, as when the worker is stopping. What is left stays queued."""


class JobContext:
    """What the jobs of one worker share."""

    def __init__(self, store: Store, observer: Observer, sweep_seconds: float, only: str | None) -> None:
        self.store = store
        self.transactions = transactions_of(store)
        self.observer = observer
        self.sweep_seconds = sweep_seconds
        self.only = only
        self.scope = WHOLE_STORE if only is None else Scope(names=(only,))
        self.stopping = threading.Event()
        self.failed_items = 0
        # By job and item: how long it was last left alone after raising, and until when.
        self._rests: dict[tuple[str, object], tuple[int, int]] = {}

    def now(self) -> int:
        return to_micros(self.transactions.clock())

    def cautious_now(self, job: str) -> datetime:
        """The time by which a job may delete what is old."""
        with self.transactions.database.transaction(write=False) as sql:
            now, notes = self.transactions.clock_check.cautious(sql, self.transactions.clock())
        for note in notes:
            self.observer.failed(job, note.cause)
        return now

    def check_running(self) -> None:
        if self.stopping.is_set():
            raise Stopped

    def drain(self, job: str, batch: Callable[[int], Iterable[Item]], work: Callable[[Item], int]) -> None:
        """Does each item that is due, once. `work` returns how much it did, and takes it off the queue.

        `batch` gives up to so many items. One that raises rests, twice as long each time. It stays at the
        head of the queue, so each batch is longer by the number of those.
        """
        tried: set[Item] = set()
        stuck = 0
        while items := [item for item in batch(_A_BATCH + stuck) if item not in tried]:
            for item in items:
                self.check_running()
                tried.add(item)
                rest, until = self._rests.get((job, item), (0, 0))
                if self.now() < until:
                    stuck += 1
                    continue
                self._rests.pop((job, item), None)
                try:
                    self.observer.done(job, work(item))
                except NotFound:
                    continue  # its memory was erased meanwhile
                except (Stopped, StorageUnavailable):
                    raise
                except Exception as error:  # noqa: BLE001 - it is reported, and must not hold up the rest
                    stuck += 1
                    rest = min(2 * rest or _SECOND, _LONGEST_REST)
                    self._rests[job, item] = rest, self.now() + rest
                    self.item_failed(job, error.code if isinstance(error, Error) else error)

    def item_failed(self, job: str, why: str | Exception) -> None:
        self.failed_items += 1
        self.observer.failed(job, why)

    def in_due_memories(self, job: str, work: Callable[[str], int]) -> None:
        """Drains one of the queues of `ledger.jobs`."""
        self.drain(job, partial(self.due_memories, job, self.now()), work)

    def due_memories(self, job: str, by: int, most: int) -> list[str]:
        with self.transactions.database.transaction(write=False) as sql:
            return jobs.due(sql, job, by, most, only=self.only)

    @contextmanager
    def writing(self, name: str, job: str) -> Iterator[Transaction]:
        """A write to a memory that has this job queued. Any other write would make an erased one anew."""
        with self.transactions.write(name) as tx:
            if not jobs.is_queued(tx, job):
                raise NotFound(f"the job {job} is done, or its memory is gone")
            yield tx


class Job(NamedTuple):
    name: str
    every_seconds: float
    run: Callable[[JobContext], object]
