"""How forgetting, erasing and `verify` reach operations."""

from collections.abc import Collection, Iterator

from onceward.actions import attention, authorization, table
from onceward.actions.machine import DOUBTED, STATUS, UNRESOLVED, Kind, Observation, Phase
from onceward.actions.record import OTHER_CAUSE, Record
from onceward.actions.update import OperationUpdate
from onceward.core.results import Note
from onceward.core.times import to_micros
from onceward.core.values import quoted
from onceward.ledger import outbox, records
from onceward.ledger.projection import Projection
from onceward.ledger.snapshot import Snapshot
from onceward.ledger.transaction import Transaction

_ROWS_A_READ = 1_000


class ActionsProjection(Projection):
    name = "operations"

    def forget_sources(self, tx: Transaction, ids: Collection[str]) -> int:
        if table.next_number(tx) == 1:
            return 0
        linked = (table.get(tx, key) for key in records.linked(tx, table.FAMILY, ids))
        reached = _with_sequels(tx, [*table.of_requests(tx, ids), *linked])
        for record in reached:
            table.update(tx, _forgotten(tx, record))
        records.unlink(tx, table.FAMILY, [record.key for record in reached])
        return len(reached)

    def unfinished(self, tx: Transaction) -> list[str]:
        return [_named(record) for record in table.unresolved(tx)]

    def verify(self, snapshot: Snapshot) -> Iterator[str]:
        for stored, record in _rows(snapshot):
            if stored != table.columns(record):
                yield f"{_named(record)} by its history, but is listed otherwise"

    def reindex(self, tx: Transaction) -> None:
        for _, record in _rows(tx):
            table.update(tx, record)

    rebuild = reindex

    def upgraded(self, tx: Transaction) -> None:
        for record in table.unresolved(tx):
            # The older format had no worker, so its caller may have given this up long ago.
            if record.standing.phase is Phase.READY and not record.standing.approved_until:
                table.hold(tx, record)
            # One that has begun to wait since its last write is announced when that lapse is recorded.
            if all(
                attention.waits_since(each) is not None
                for each in (record, OperationUpdate(tx, record).record)
            ):
                outbox.notify(tx, attention.last_notice(record))

    def restored(self, tx: Transaction) -> None:
        unresolved = table.unresolved(tx)
        for record in unresolved:
            table.hold(tx, record)
        if unresolved:
            message = (
                f"{len(unresolved):,} unresolved operations are held from workers, since the original memory "
                "may send them too; if it is out of use, approve them or run `actions reconcile` on this one"
            )
            tx.notes.append(Note("operations-held", message))


def _with_sequels(tx: Transaction, found: list[Record]) -> list[Record]:
    """A successor answers the same requests as its predecessor, and a compensation names what it undoes."""
    reached: dict[str, Record] = {}
    while found:
        record = found.pop()
        if record.key not in reached:
            reached[record.key] = record
            undoing = (seen.cause for seen in record.history if seen.kind is Kind.COMPENSATED)
            found += [table.get(tx, key) for key in (record.successor, *undoing) if key]
    return [record for record in reached.values() if not record.forgotten]


def _forgotten(tx: Transaction, record: Record) -> Record:
    phase, now = record.standing.phase, to_micros(tx.now)
    if phase in UNRESOLVED:
        fate = "it can still be looked up or resolved" if phase in DOUBTED else "it is now closed"
        tx.notes.append(Note("unresolved-operation", f"{_named(record)}; it will not be sent, and {fate}"))
        record = record.observing(Observation(Kind.STOPPED, now, "forgotten"))
        outbox.notify(tx, attention.notices(record, record.revision - 1))
    causes = {seen.cause for seen in record.history if seen.cause}
    record = record.without_text()
    outbox.replace_causes(tx, record.number, causes - {seen.cause for seen in record.history}, OTHER_CAUSE)
    tx.notes += authorization.notes_on_forgetting(tx, record, now)
    return record


def _named(record: Record) -> str:
    return f"operation {record.key} of {quoted(record.action)} is {STATUS[record.standing.phase]}"


def _rows(tx: Transaction) -> Iterator[tuple[tuple[object, ...], Record]]:
    columns = ", ".join(table.COLUMNS)
    query = f"SELECT {columns}, body FROM ow_operations WHERE memory = ? AND number BETWEEN ? AND ?"
    for first in range(1, table.next_number(tx), _ROWS_A_READ):
        for *stored, body in tx.rows(query, tx.memory, first, first + _ROWS_A_READ - 1):
            yield tuple(stored), Record.load(body, tx.name)
