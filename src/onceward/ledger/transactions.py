"""Opens the transactions of one store, and lets a thread's inner calls join its outer one."""

import logging
import math
import secrets
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext

from onceward.core.errors import InvalidInput, StorageError
from onceward.core.times import Clock
from onceward.ledger import jobs, lineage
from onceward.ledger.admission import Admission, Place
from onceward.ledger.cache import PATIENCE_SECONDS, IndexCache
from onceward.ledger.clock_check import ClockCheck
from onceward.ledger.index_read import Segment
from onceward.ledger.snapshot import Snapshot
from onceward.ledger.transaction import NO_MEMORY, Head, Transaction
from onceward.storage.database import Database, Sql

_log = logging.getLogger("onceward")
_UPDATE_HEAD = "UPDATE ow_memories SET seq = ?, epoch = ?, timezone = ?, queued = ?, mark = ? WHERE name = ?"


class _Open(threading.local):
    def __init__(self) -> None:
        self.stack: list[Transaction] = []


class Transactions:
    def __init__(self, database: Database, cache: IndexCache, clock: Clock) -> None:
        self.database = database
        self.cache = cache
        self.clock = clock
        self.clock_check = ClockCheck(clock)
        # Each is given the name of a memory that this process has just appended to, and must not block.
        self.after_append: list[Callable[[str], None]] = []
        self._open = _Open()
        # Those who queue for one memory's locks must not use up the connections.
        self.writers, self.readers = Admission(2), Admission(4)

    @property
    def any_open(self) -> bool:
        return bool(self._open.stack)

    @contextmanager
    def read(self, name: str, since: Head | None = None) -> Iterator[Transaction]:
        """Opens a read, or joins the open transaction.

        `since` is the head of an earlier read whose positions this one will use.
        """
        stack = self._open.stack
        if stack and stack[-1].name == name:
            yield stack[-1]
            return
        with self.database.transaction(write=False) as sql:
            if since is None:
                head = lineage.head_of(sql, name)
            else:
                head, continues = lineage.head_since(sql, name, since)
                if head.memory == since.memory and not continues:
                    raise lineage.rewound(name)
            stack.append(Transaction(sql, name, head, self.clock, writable=False))
            try:
                yield stack[-1]
            finally:
                stack.pop()

    @contextmanager
    def write(self, name: str) -> Iterator[Transaction]:
        stack = self._open.stack
        if stack and (outer := self._outer_write(name)):
            yield from self._nested_write(outer)
            return
        place = nullcontext() if stack else Place(self.writers, name)
        with place, self.database.transaction(write=True) as sql:
            head = _locked_head(sql, name)
            self.database.note_lock(sql, head.memory)
            tx = Transaction(sql, name, head, self.clock, writable=True)
            stack.append(tx)
            try:
                yield tx
                for finish in tx.before_commit:
                    finish()
            finally:
                stack.pop()
            if tx.seq != head.seq:
                jobs.queue_after_append(tx)
            if tx.head != head:
                tx.execute(_UPDATE_HEAD, *tx.head[1:], name)
        if tx.epoch != head.epoch:
            self._follow_removal(name, head.epoch)
        if tx.seq != head.seq:
            for listener in self.after_append:
                listener(name)

    def _follow_removal(self, name: str, epoch: int) -> None:
        """Takes what was just removed out of this process's indexes, without waiting for their next read.

        After any other change of epoch they are of no more use, so it waits for no reader that has them.
        """
        try:
            if self.cache.has_indexes(name) and self._has_only_lost_events(name, epoch):
                with self.snapshot(name, math.inf):
                    pass
                if self.cache.has_indexes(name):
                    return
        except StorageError as error:
            _log.info("the indexes of a memory could not follow a removal, and are dropped: %s", error)
        self.cache.drop(name)

    def _has_only_lost_events(self, name: str, since_epoch: int) -> bool:
        with self.read(name) as tx:
            return lineage.removed_since(tx, since_epoch) is not None

    def _outer_write(self, name: str) -> Transaction | None:
        if any(isinstance(tx, Snapshot) for tx in self._open.stack):
            raise RuntimeError("a write inside a snapshot could deadlock with a reader inside a write")
        outer = next((tx for tx in self._open.stack if tx.writable), None)
        if outer and outer.name != name:
            raise InvalidInput(f"cannot write to memory {name!r} during a write to {outer.name!r}")
        return outer

    def _nested_write(self, tx: Transaction) -> Iterator[Transaction]:
        head = tx.head
        self._open.stack.append(tx)
        try:
            with tx.savepoint():
                yield tx
        except BaseException:
            tx.memory, tx.seq, tx.epoch, tx.timezone, tx.queued, tx.mark = head
            raise
        finally:
            self._open.stack.pop()

    @contextmanager
    def snapshot(self, name: str, patience: float = PATIENCE_SECONDS) -> Iterator[Snapshot]:
        stack = self._open.stack
        for outer in stack:
            if isinstance(outer, Snapshot) and outer.name == name:
                yield outer
                return
        cached = self.cache.of(name)
        place = nullcontext() if stack else Place(self.readers, name)
        # The connection comes before the lock, and the first read after it: no thread waits for a
        # connection while it holds the lock, and the indexes are never ahead of the snapshot.
        with place, self.database.transaction(write=False) as sql:
            depth, indexes = len(stack), cached.acquire(patience)
            try:
                head, continues = lineage.head_since(sql, name, indexes.head)
                snapshot = Snapshot(sql, name, head, self.clock, indexes)
                stack.append(snapshot)
                snapshot.adopt_indexes(continues)
                yield snapshot
            finally:
                del stack[depth:]
                indexes.release()
                self.cache.account(name, cached)
        self.save_segments(snapshot, snapshot.unsaved)

    def save_segments(self, read: Transaction, segments: Sequence[Segment], *, wait: bool = False) -> None:
        if segments:
            query = "INSERT INTO ow_segments VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING"
            self.save_if_free(read, lambda sql: sql.execute_many(query, segments), wait=wait)

    def save_if_free(self, read: Transaction, save: Callable[[Sql], object], *, wait: bool = False) -> bool:
        """Stores what an ended read worked out, unless a writer is busy. No result may depend on it."""
        if any(tx.writable or isinstance(tx, Snapshot) for tx in self._open.stack):
            return False
        try:
            with self.database.transaction(write=True, wait=wait) as sql:
                lock = self.database.lock_row if wait else self.database.lock_row_or_fail
                head, continues = lineage.head_since(sql, read.name, read.head, lock)
                # In a later epoch it could hold what has just been forgotten.
                if current := continues and head.epoch == read.epoch:
                    save(sql)
        except StorageError as error:
            _log.info("a prebuilt index was not saved, and will be built again: %s", error)
            return False
        return current


def _locked_head(sql: Sql, name: str) -> Head:
    while (head := lineage.head_of(sql, name, sql.database.lock_row)) is NO_MEMORY:
        query = "INSERT INTO ow_memories VALUES (?, ?, 0, 0, 'UTC', 0, ?) ON CONFLICT DO NOTHING"
        sql.execute(query, name, secrets.randbits(62) + 1, lineage.new_mark())
    return head
