"""A process's in-memory indexes: one set a memory, the least recently used dropped past a size."""

import math
import threading
import time
from collections import OrderedDict
from typing import Protocol

from onceward.ledger.transaction import NO_MEMORY

DEFAULT_CACHE_BYTES = 2**30
# The Python objects around even an empty set of indexes.
_OVERHEAD_BYTES = 16_000
# A read that has had a memory's indexes for longer is not waited for.
PATIENCE_SECONDS = 0.1
_SPARE_IDLE_SECONDS = 60


class Index(Protocol):
    @property
    def nbytes(self) -> int:
        """Its size in memory. Read after every use, so it must be cheap."""


class Indexes:
    """One memory's indexes, which one thread at a time reads and changes.

    While a slow read has them, the others use a `spare` set, loaded from stored segments as they need it.
    """

    def __init__(self) -> None:
        self.head = NO_MEMORY  # that of their last snapshot
        self.generation = object()  # new whenever they have changed other than by growing
        self.parts: dict[str, Index] = {}
        self.spare: Indexes | None = None
        self.building = threading.Lock()  # for what must not be built in both sets at once
        self.busy_since = math.inf
        self.own_bytes = self.counted_bytes = 0
        self._lock = threading.Lock()
        self._spare_used_at = 0.0

    def acquire(self, patience: float) -> "Indexes":
        """Locks and returns these, or the spare ones once these have been busy for `patience` seconds."""
        wait = 0.0
        while not self._lock.acquire(timeout=wait):
            wait = min(max(self.busy_since + patience - time.monotonic(), 0), PATIENCE_SECONDS)
            if not wait:
                self._spare_used_at = time.monotonic()
                spare = self.spare = self.spare or Indexes()
                if spare._lock.acquire(timeout=PATIENCE_SECONDS):
                    return spare
        self.busy_since = now = time.monotonic()
        if self.spare and now - self._spare_used_at > _SPARE_IDLE_SECONDS:
            self.spare = None
        return self

    def release(self) -> None:
        try:
            self.own_bytes = _OVERHEAD_BYTES + sum(part.nbytes for part in self.parts.values())
        finally:
            self.busy_since = math.inf
            self._lock.release()


class IndexCache:
    def __init__(self, limit_bytes: int) -> None:
        self.limit_bytes = limit_bytes
        self.nbytes = 0
        self._lock = threading.Lock()
        self._memories: OrderedDict[str, Indexes] = OrderedDict()

    def of(self, name: str) -> Indexes:
        with self._lock:
            if name not in self._memories:
                self._memories[name] = Indexes()
            self._memories.move_to_end(name)
            return self._memories[name]

    def has_indexes(self, name: str) -> bool:
        indexes = self._memories.get(name)
        return bool(indexes and indexes.parts)

    def peek(self, name: str, part: str) -> Index | None:
        """An index, without its lock. It may be out of date."""
        indexes = self._memories.get(name)
        return indexes.parts.get(part) if indexes else None

    def account(self, name: str, indexes: Indexes) -> None:
        """Notes a memory's new size. The one in use stays even if it alone is past the limit."""
        with self._lock:
            size = indexes.own_bytes + (spare.own_bytes if (spare := indexes.spare) else 0)
            if self._memories.get(name) is not indexes:
                return
            self.nbytes += size - indexes.counted_bytes
            indexes.counted_bytes = size
            self._memories.move_to_end(name)
            while self.nbytes > self.limit_bytes and len(self._memories) > 1:
                self.nbytes -= self._memories.popitem(last=False)[1].counted_bytes

    def drop(self, name: str) -> None:
        with self._lock:
            if indexes := self._memories.pop(name, None):
                self.nbytes -= indexes.counted_bytes

    def clear(self) -> None:
        with self._lock:
            self._memories.clear()
            self.nbytes = 0
