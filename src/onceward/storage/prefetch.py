"""Sends, along with a read, those that have lately followed it, so that they cost no round trip of their own.

A call makes much the same reads each time, from parts that know nothing of each other. So the store notes
which reads followed which, and whether each parameter was a constant or one of the first read's. A guess is
used only for exactly its statement and parameters, within its transaction. A wrong one costs a little work,
and can never change a result.

In a read, all statements see one snapshot. In a write, only the rows of the memory whose lock it holds stand
still, so only those are fetched early, and a result is dropped when its table is written to.
"""

import re
from collections import Counter, deque
from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from psycopg.postgres import types
from psycopg.pq.abc import PGresult

from onceward.storage.pipeline import Connection, Pending, Pipeline

_TIMES_REMEMBERED = 4
_TIMES_FOR_A_HABIT = 2
_MOST_READS = 48  # of one transaction; a longer one is a scan
_MOST_LEADERS = 512
_MOST_ROWS = 64
_MOST_PARAMETERS = 24
# Small numbers are too often alike by chance to be taken for each other.
_LEAST_TELLING_NUMBER = 16
_BYTEA = types["bytea"].oid
_TABLE = re.compile(r"\bow_\w+")
_CHANGE = re.compile(r"\b(?:INSERT|UPDATE|DELETE)\b")
Read = tuple[str, tuple[Hashable, ...]]


class _Copied(NamedTuple):
    """A parameter that had the value of the leading read's at this index."""

    place: int
    kind: type


class Habits:
    """Remembers the reads that lately followed each statement. Threads share it without a lock."""

    def __init__(self) -> None:
        self._lately: dict[str, deque[frozenset[Read]]] = {}
        self._usual: dict[str, list[Read]] = {}

    def learn(self, leader: Read, followers: Sequence[Read]) -> None:
        query, given = leader
        if len(self._lately) >= _MOST_LEADERS:
            self._lately, self._usual = {}, {}
        copied = {
            value: _Copied(place, type(value)) for place, value in enumerate(given) if _is_telling(value)
        }
        seen = frozenset((each, tuple([copied.get(v, v) for v in values])) for each, values in followers)
        lately = self._lately.setdefault(query, deque(maxlen=_TIMES_REMEMBERED))
        if (earlier := list(lately)).count(seen) < _TIMES_REMEMBERED:
            lately.append(seen)
            times = Counter(read for each in (*earlier, seen)[-_TIMES_REMEMBERED:] for read in each)
            self._usual[query] = [read for read, n in times.items() if n >= _TIMES_FOR_A_HABIT]

    def expected_after(self, leader: Read) -> list[Read]:
        query, given = leader
        return [
            (each, tuple([given[v.place] if type(v) is _Copied else v for v in values]))
            for each, values in self._usual.get(query, ())
            if all(type(given[v.place]) is v.kind for v in values if type(v) is _Copied)
        ]


class PrefetchingPipeline(Pipeline):
    """A pipeline that sends the reads that it expects along with each read.

    `locked` is the key of the memory whose lock the open write holds.
    """

    def __init__(self, connect: Callable[[], tuple[Connection, bool]], habits: Habits) -> None:
        super().__init__(connect)
        self.locked: int | None = None
        self._habits = habits
        self._known: dict[Read, Pending] = {}
        self._reads: dict[Read, bool] = {}  # in order, with whether each had to be sent
        self._last: Read | None = None

    def execute(self, query: str, parameters: Sequence[Any] = ()) -> Pending:
        self._drop_last_if_large()
        if len(self._reads) >= _MOST_READS or not self._stands_still(query, parameters):
            if self._known and not _is_plain_read(query):
                self._drop_changed_by(query)
            return super().execute(query, parameters)
        read = self._last = query, tuple([tuple(v) if type(v) is list else v for v in parameters])
        self._reads.setdefault(read, read not in self._known)
        if read not in self._known:
            self._known[read] = super().execute(query, parameters)
            for each, values in self._habits.expected_after(read):
                if (each, values) not in self._known and self._stands_still(each, values):
                    given = [list(value) if type(value) is tuple else value for value in values]
                    self._known[each, values] = super().execute(each, given)
        return self._known[read]

    def direct(self) -> Connection:
        self._known.clear()
        return super().direct()

    def finish(self) -> None:
        """Learns from the transaction that has ended."""
        self._drop_last_if_large()
        reads = list(self._reads)
        for place, (read, was_sent) in enumerate(self._reads.items()):
            if was_sent:
                self._habits.learn(read, reads[place + 1 :])
        self.locked, self._known, self._reads = None, {}, {}

    def _drop_last_if_large(self) -> None:
        """Forgets the last result if it is large, since that is not worth fetching on a guess."""
        last, self._last = self._last, None
        result = self._known[last].result if last in self._known else None
        if last and result is not None and (result.ntuples > _MOST_ROWS or _has_blobs(result)):
            del self._known[last], self._reads[last]

    def _stands_still(self, query: str, parameters: Sequence[Any]) -> bool:
        is_own = not self.writes or (self.locked is not None and self.locked in parameters)
        return is_own and len(parameters) <= _MOST_PARAMETERS and _is_plain_read(query)

    def _drop_changed_by(self, statement: str) -> None:
        if statement.startswith(("SAVEPOINT", "RELEASE")):
            return
        # What names no table or takes a lock may change what any read would see.
        tables = frozenset() if statement.startswith("SELECT") else _tables_in(statement)
        self._known = {
            read: result
            for read, result in self._known.items()
            if tables and tables.isdisjoint(_tables_in(read[0]))
        }


def _has_blobs(result: PGresult) -> bool:
    return _BYTEA in map(result.ftype, range(result.nfields))


def _is_telling(value: object) -> bool:
    return type(value) in (str, tuple) or (type(value) is int and value >= _LEAST_TELLING_NUMBER)


@lru_cache(maxsize=2_048)
def _tables_in(statement: str) -> frozenset[str]:
    return frozenset(_TABLE.findall(statement))


@lru_cache(maxsize=2_048)
def _is_plain_read(statement: str) -> bool:
    """Whether it reads our tables, and neither changes nor locks them."""
    is_query = statement.lstrip().startswith(("SELECT", "WITH"))
    return is_query and bool(_tables_in(statement)) and not _CHANGE.search(statement)
