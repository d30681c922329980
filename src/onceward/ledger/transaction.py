"""A transaction on one memory, and the ways in which it reads the ledger's rows."""

import secrets
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime, tzinfo
from functools import cached_property
from typing import Any, NamedTuple

from onceward.core.errors import InvalidInput
from onceward.core.events import Entry
from onceward.core.results import Note
from onceward.core.times import Clock, zone_named
from onceward.core.values import dump_json, load_json
from onceward.storage.database import Sql

SELECT_ENTRIES = f"SELECT {', '.join(Entry._fields)} FROM ow_events WHERE memory = ?"
_ROWS_A_READ = 2_000


class Head(NamedTuple):
    memory: int
    seq: int
    epoch: int
    timezone: str
    queued: int  # 1 if the jobs that follow an append are all queued
    mark: int = 0  # random, and new with each append: see `lineage`


# A memory exists from its first write. Until then it reads as empty, since no row has this key.
NO_MEMORY = Head(0, 0, 0, "UTC", 0)


class Transaction(Sql):
    """A transaction on one memory.

    `memory` is the key that every query must filter on, and `seq` the ledger's last position.
    """

    def __init__(self, sql: Sql, name: str, head: Head, clock: Clock, *, writable: bool) -> None:
        super().__init__(sql.database, sql.connection)
        self.name = name
        self.memory, self.seq, self.epoch, self.timezone, self.queued, self.mark = head
        self.writable = writable
        # What those who take part in a write want its result to say.
        self.notes: list[Note] = []
        # Run when the write ends. Each must read afresh, since a savepoint may have undone its cause.
        self.before_commit: list[Callable[[], None]] = []
        # What a projection leaves for the caller of an append, by the projection's name.
        self.kept: dict[str, Any] = {}
        self._clock = clock

    @property
    def head(self) -> Head:
        return Head(self.memory, self.seq, self.epoch, self.timezone, self.queued, self.mark)

    def new_epoch(self) -> None:
        """Has every process drop its indexes of this memory. After a restore, no epoch comes up again."""
        self.epoch += 1 + secrets.randbits(32)

    @property
    def zone(self) -> tzinfo:
        return zone_named(self.timezone)

    @cached_property
    def now(self) -> datetime:
        """One reading of the clock for the whole transaction."""
        now = self._clock()
        if not isinstance(now, datetime) or now.tzinfo is None:
            raise InvalidInput(f"the clock must return a datetime with a time zone, not {now!r}")
        return now

    def setting(self, name: str) -> Any:
        """A JSON value stored with the memory, or None."""
        stored = self.value("SELECT value FROM ow_settings WHERE memory = ? AND name = ?", self.memory, name)
        return None if stored is None else load_json(stored)

    def set_setting(self, name: str, value: Any) -> None:
        if value is None:
            self.execute("DELETE FROM ow_settings WHERE memory = ? AND name = ?", self.memory, name)
            return
        upsert = (
            "INSERT INTO ow_settings VALUES (?, ?, ?) "
            "ON CONFLICT (memory, name) DO UPDATE SET value = excluded.value"
        )
        self.execute(upsert, self.memory, name, dump_json(value, name))

    def entries_by_id(self, ids: Iterable[str]) -> dict[str, Entry]:
        if len(ids := list(ids)) == 1:
            rows = self.rows(f"{SELECT_ENTRIES} AND id = ?", self.memory, *ids)
        else:
            rows = self.look_up(f"{SELECT_ENTRIES} AND id IN (...)", self.memory, among=ids)
        return {entry.id: entry for entry in map(Entry._make, rows)}

    def entries_at(self, seqs: Iterable[int]) -> list[Entry]:
        """The entries at these positions, in the order asked for, without any that are gone."""
        seqs = [int(seq) for seq in seqs]
        rows = self.look_up(f"{SELECT_ENTRIES} AND seq IN (...)", self.memory, among=seqs)
        found = {row[0]: row for row in rows}
        return [Entry._make(found[seq]) for seq in seqs if seq in found]

    def batches(self, seqs: Sequence[int]) -> Iterator[list[Entry]]:
        """As `entries_at`, a part at a time."""
        for start in range(0, len(seqs), _ROWS_A_READ):
            if entries := self.entries_at(seqs[start : start + _ROWS_A_READ]):
                yield entries

    def entries_between(self, first_seq: int, last_seq: int) -> list[Entry]:
        query = f"{SELECT_ENTRIES} AND seq BETWEEN ? AND ? ORDER BY seq"
        return list(map(Entry._make, self.rows(query, self.memory, first_seq, last_seq)))

    def scan(self, after_seq: int = 0) -> Iterator[Entry]:
        """Every entry in order of arrival, replaced ones and those of kind `fact` too."""
        for start in range(after_seq, self.seq, _ROWS_A_READ):
            yield from self.entries_between(start + 1, start + _ROWS_A_READ)

    def scan_by_time(
        self, after: tuple[int, int] | None = None, *, backwards: bool = False
    ) -> Iterator[Entry]:
        """Entries that are not replaced, in (at, seq) order, from just beyond `after`."""
        beyond, direction = ("<", "DESC") if backwards else (">", "ASC")
        place = after or ((2**62 if backwards else -(2**62)), 0)
        count = 4
        while rows := self.rows(
            f"{SELECT_ENTRIES} AND (at, seq) {beyond} (?, ?) "
            f"ORDER BY at {direction}, seq {direction} LIMIT ?",
            self.memory,
            *place,
            count,
        ):
            entries = list(map(Entry._make, rows))
            yield from (entry for entry in entries if entry.replaced_by is None)
            place, count = (entries[-1].at, entries[-1].seq), min(4 * count, _ROWS_A_READ)
