"""One operation inside a transaction, with what the clock and its basis have decided since its last write."""

from itertools import starmap
from typing import Any, NamedTuple

from onceward.actions import attention, send_rules, table
from onceward.actions.machine import Kind, Observation, Phase
from onceward.actions.record import Basis, Record
from onceward.core import facts
from onceward.core.results import Note
from onceward.core.times import to_micros
from onceward.ledger import outbox
from onceward.ledger.transaction import Transaction
from onceward.views.state.fact_reader import FactReader
from onceward.views.state.rows import VERSIONS


class OperationState(NamedTuple):
    """An operation at the end of a transaction."""

    record: Record
    current: bool
    granted: bool = False  # this transaction claimed an attempt
    notes: tuple[Note, ...] = ()


class OperationUpdate:
    """An operation that is being changed inside a transaction.

    `backs_off` is for a worker, whose own writes must not make the operation due again at once.
    """

    def __init__(self, tx: Transaction, record: Record, *, backs_off: bool = False) -> None:
        self.tx = tx
        self.not_before = 0  # until then, no worker takes it up
        self.notes: tuple[Note, ...] = ()  # for the caller; they are not stored
        self._backs_off = backs_off
        self.now = to_micros(tx.now)
        self.current = not record.forgotten and holds(tx, record.basis)
        self._stored = record
        self.record = self._lapsed(record)

    @property
    def phase(self) -> Phase:
        return self.record.standing.phase

    @property
    def unsaved(self) -> bool:
        return self.record is not self._stored

    def observe(self, kind: Kind, cause: str | None = None, **fields: Any) -> None:
        self.add(Observation(kind, self.now, cause, **fields))

    def add(self, seen: Observation) -> None:
        self.record = self._lapsed(self.record.observing(seen))

    def _lapsed(self, record: Record) -> Record:
        return send_rules.lapsed(
            record, self.now, None if self.current else lambda: _moved_at(self.tx, record)
        )

    def save(self) -> None:
        if self.unsaved:
            self.reschedule()

    def reschedule(self) -> None:
        """Saves it even if nothing was observed, which sets afresh when workers look at it."""
        backoff = attention.next_try(self.record, self.now) if self._backs_off else 0
        is_approved = any(
            seen.kind is Kind.APPROVED for seen in self.record.history[len(self._stored.history) :]
        )
        record = self.record._replace(not_before=max(self.not_before, backoff))
        table.update(self.tx, record, releases=is_approved)
        outbox.notify(self.tx, attention.notices(self.record, self._stored.revision))
        self._stored = self.record

    def succeed(self, key: str) -> None:
        """Saves it with the operation that answers its requests from now on."""
        self.record = self.record._replace(successor=key)
        self.save()

    def op_state(self, granted: bool = False, notes: tuple[Note, ...] = ()) -> OperationState:
        return OperationState(self.record, self.current, granted, (*self.notes, *notes))


def holds(tx: Transaction, basis: Basis) -> bool:
    return not (basis and FactReader(tx).moved(starmap(facts.Basis, basis)))


def _moved_at(tx: Transaction, record: Record) -> int:
    """When the first fact of its basis stopped being the version that it rests on."""
    times = [to_micros(tx.now)]
    for subject, field, version in record.basis:
        rows = VERSIONS.where(tx, "key = ? AND version >= ?", facts.fact_key(subject, field), version)
        own = next((row for row in rows if row.version == version), None)
        later = (
            row for row in rows if (row.place > own.place if own else row.recorded_at >= record.opened_at)
        )
        times += [max(row.valid_from, row.recorded_at) for row in later]
        times += [end for end in (own.valid_until, own.void_at) if end is not None] if own else []
    return min(times)
