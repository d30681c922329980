"""One memory's ledger: the handle through which every other part reads and writes."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import UTC, tzinfo
from itertools import islice
from typing import Any

from onceward.core.errors import Error, InvalidInput
from onceward.core.events import Draft, Entry, Event, parse_event
from onceward.core.filters import EVERYTHING, Filter
from onceward.core.results import Note
from onceward.core.values import check_name
from onceward.ledger import corrections
from onceward.ledger.appender import Appender, Tombstone
from onceward.ledger.cache import PATIENCE_SECONDS
from onceward.ledger.coverage import caveats_for
from onceward.ledger.projection import Projection
from onceward.ledger.snapshot import Snapshot
from onceward.ledger.transaction import Head, Transaction
from onceward.ledger.transactions import Transactions

EventLike = Mapping[str, Any] | Event
_EVENTS_A_BATCH = 2_000
_EVENTS_A_READ = 500


@dataclass(frozen=True, slots=True)
class Appended:
    """What `extend` did: events stored, events that were there already, and ids that have a tombstone."""

    added: int
    repeated: int
    skipped: int
    notes: tuple[Note, ...] = ()


class Events(Iterator[Event]):
    """The matching events in time order, fetched as they are needed. `total` is how many there are."""

    def __init__(self, events: Iterator[Event], total: int, notes: tuple[Note, ...]) -> None:
        self._events = events
        self.total = total
        self.notes = notes

    def __next__(self) -> Event:
        return next(self._events)

    def __repr__(self) -> str:
        return f"<{self.total:,} events>"


class Ledger:
    def __init__(
        self,
        name: str,
        transactions: Transactions,
        projections: Sequence[Projection],
        new_id: Callable[[], str],
    ) -> None:
        self.name = name
        self.transactions = transactions
        self.clock = transactions.clock
        self.new_id = new_id
        self._projections = projections

    def read(self) -> AbstractContextManager[Transaction]:
        """A plain read. Inside another transaction on this memory, it joins that one."""
        return self.transactions.read(self.name)

    def write(self) -> AbstractContextManager[Transaction]:
        """The memory's only writer until the block ends. Inside another write it joins, as a savepoint."""
        return self.transactions.write(self.name)

    def snapshot(self, patience: float = PATIENCE_SECONDS) -> AbstractContextManager[Snapshot]:
        """A read with the in-process indexes. It sees only what is committed, and no write may open in it.

        If another read has had them for `patience` seconds, this one uses a spare set.
        """
        return self.transactions.snapshot(self.name, patience)

    @property
    def zone(self) -> tzinfo:
        with self.read() as tx:
            return tx.zone

    def filter(self, keys: Mapping[str, Any]) -> Filter:
        """Filter keywords, with their times read in the memory's zone."""
        if keys == {}:
            return EVERYTHING
        return Filter.parse(keys, self.zone if keys.get("since") or keys.get("until") else UTC)

    def append(self, event: EventLike) -> Event:
        with self.write() as tx:
            noted = len(tx.notes)
            (result,) = self.append_within(tx, [event])
        return result.event() if isinstance(result, Tombstone) else result.event(tuple(tx.notes[noted:]))

    def append_within(self, tx: Transaction, events: Sequence[EventLike]) -> list[Entry | Tombstone]:
        """Appends one batch in an open write, which an error must end."""
        return Appender(tx, self._projections, self.new_id).append(
            [parse_event(each, tx.zone) for each in events]
        )

    def extend(self, events: Iterable[EventLike]) -> Appended:
        """Stores all of the events or none, holding only a batch of them in memory."""
        if isinstance(events, str | bytes | Mapping) or not isinstance(events, Iterable):
            raise InvalidInput(
                f"extend takes a list or other iterable of events, not {type(events).__name__}"
            )
        given = skipped = 0
        with self.write() as tx:
            first_seq, noted = tx.seq, len(tx.notes)
            drafts = _drafts(events, tx.zone)
            while batch := list(islice(drafts, _EVENTS_A_BATCH)):
                results = Appender(tx, self._projections, self.new_id).append(batch)
                given += len(results)
                skipped += sum(type(result) is Tombstone for result in results)
            added, notes = tx.seq - first_seq, tx.notes[noted:]
        if skipped:
            notes.append(
                Note("forgotten", f"{skipped:,} were not stored: their ids are forgotten or expired")
            )
        return Appended(added, given - added - skipped, skipped, tuple(dict.fromkeys(notes)))

    def appender(self, tx: Transaction) -> Appender:
        """Makes the appender of one batch of a bulk write, in which an error must end the whole write.

        It has no savepoint, which would copy every page of the index of ids that the batch touches.
        """
        return Appender(tx, self._projections, self.new_id)

    def get(self, event_id: str) -> Event | None:
        with self.read() as tx:
            entry = tx.entries_by_id([check_name(event_id, "id")]).get(event_id)
            return entry and entry.event(tuple(corrections.notes_on(tx, entry)))

    def events(self, where: Filter) -> Events:
        with self.snapshot() as snapshot:
            seqs = snapshot.catalog.ordered(snapshot.select(where)) + 1
            notes = caveats_for(snapshot, where).notes
        parts = (
            seqs[start : start + _EVENTS_A_READ].tolist() for start in range(0, len(seqs), _EVENTS_A_READ)
        )
        return Events((entry.event() for entry in self._fetch(snapshot.head, parts)), len(seqs), notes)

    def scan(self) -> Iterator[Entry]:
        """Every entry up to now in order of arrival, replaced ones and those of kind `fact` too."""
        with self.read() as tx:
            head, end = tx.head, tx.seq + 1
        starts = range(1, end, _EVENTS_A_READ)
        return self._fetch(head, (range(start, min(start + _EVENTS_A_READ, end)) for start in starts))

    def _fetch(self, since: Head, parts: Iterable[Sequence[int]]) -> Iterator[Entry]:
        # No transaction stays open between parts, so a slow reader holds up neither writers nor forgetting.
        for seqs in parts:
            with self.transactions.read(self.name, since) as tx:
                entries = tx.entries_at(seqs) if tx.memory == since.memory else []
            yield from entries


def _drafts(events: Iterable[EventLike], zone: tzinfo) -> Iterator[Draft]:
    for number, event in enumerate(events, 1):
        try:
            yield parse_event(event, zone)
        except Error as error:
            raise type(error)(f"event {number}: {error}") from None
