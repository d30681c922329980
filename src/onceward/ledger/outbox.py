"""Records, in the transaction that causes it, that a person is needed. `onceward.notifications` reads it."""

import secrets
from collections.abc import Collection, Iterable, Mapping
from typing import Literal, NamedTuple

from onceward.core.times import to_micros
from onceward.ledger.transaction import Transaction

Type = Literal[
    "approval.needed",
    "approval.expired",
    "operation.unknown",
    "operation.settled",
    "proposal.waiting",
    "lesson.waiting",
]
Reviewed = Literal["proposal", "lesson"]
WAITING: dict[Reviewed, Type] = {"proposal": "proposal.waiting", "lesson": "lesson.waiting"}
_OF_KIND = "FROM ow_waiting WHERE memory = ? AND kind = ?"


class Notice(NamedTuple):
    """A notification to record. `item` is an operation's or a lesson's number, or a proposal's seq."""

    type: Type
    at: int
    item: int
    status: str
    cause: str | None = None


class Pending(NamedTuple):
    since: int
    fact: str | None = None  # the key of the fact that a proposal is about


def notify(tx: Transaction, notices: Collection[Notice]) -> None:
    if not notices:
        return
    # The time, unless that would not be after this memory's last: one number then orders the whole store.
    query = "SELECT number FROM ow_notifications WHERE memory = ? ORDER BY number DESC LIMIT 1"
    first = max(to_micros(tx.now), (tx.value(query, tx.memory) or 0) + 1)
    tx.insert(
        "ow_notifications",
        ("memory", "number", "id", *Notice._fields),
        [(tx.memory, n, f"msg_{secrets.token_hex(16)}", *each) for n, each in enumerate(notices, first)],
    )


def start_waiting(tx: Transaction, kind: Reviewed, items: Mapping[int, Pending]) -> None:
    """Lists these items as waiting, with a notification for each that was not."""
    query = f"SELECT item {_OF_KIND} AND item IN (...)"
    known = {item for (item,) in tx.rows_in(query, tx.memory, kind, among=items)}
    new = {item: pending for item, pending in sorted(items.items()) if item not in known}
    _list(tx, kind, new)
    notify(tx, [Notice(WAITING[kind], pending.since, item, "pending") for item, pending in new.items()])


def announce(tx: Transaction) -> None:
    """Notifies of every listed item, for a memory whose format had no notifications."""
    rows = tx.rows(
        "SELECT kind, since, item FROM ow_waiting WHERE memory = ? ORDER BY since, item", tx.memory
    )
    notify(tx, [Notice(WAITING[kind], since, item, "pending") for kind, since, item in rows])


def stop_waiting(tx: Transaction, kind: Reviewed, items: Iterable[int]) -> None:
    tx.execute_in(f"DELETE {_OF_KIND} AND item IN (...)", tx.memory, kind, among=items)


def forget(tx: Transaction, kind: Reviewed, items: Collection[int]) -> None:
    """Removes every trace of these items, so that nothing more is delivered about them."""
    stop_waiting(tx, kind, items)
    query = "DELETE FROM ow_notifications WHERE memory = ? AND type = ? AND item IN (...)"
    tx.execute_in(query, tx.memory, WAITING[kind], among=items)


def replace_causes(tx: Transaction, operation: int, causes: Collection[str], new: str) -> None:
    """Takes these causes out of the notifications about the operation with this number."""
    query = "UPDATE ow_notifications SET cause = ? WHERE memory = ? AND item = ? AND cause IN (...)"
    tx.execute_in(query, new, tx.memory, operation, among=causes)


def differences(tx: Transaction, kind: Reviewed, pending: Collection[int]) -> list[str]:
    listed = {item for (item,) in tx.rows(f"SELECT item {_OF_KIND}", tx.memory, kind)}
    wrong = len(listed.symmetric_difference(pending))
    return [f"the store's list of waiting {kind}s is wrong about {wrong:,} of them"] if wrong else []


def relist(tx: Transaction, kind: Reviewed, pending: Mapping[int, Pending]) -> None:
    """Replaces the list. Nothing has happened, so nobody is notified."""
    tx.execute(f"DELETE {_OF_KIND}", tx.memory, kind)
    _list(tx, kind, pending)


def _list(tx: Transaction, kind: Reviewed, items: Mapping[int, Pending]) -> None:
    if items:
        rows = [(tx.memory, kind, item, *pending) for item, pending in items.items()]
        tx.insert("ow_waiting", ("memory", "kind", "item", *Pending._fields), rows)
