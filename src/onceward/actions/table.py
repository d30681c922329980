"""Operations in the database."""

from collections.abc import Iterable, Iterator
from enum import IntEnum
from hashlib import sha256

from onceward.actions.machine import STATUS, UNRESOLVED, Phase
from onceward.actions.record import Record
from onceward.core.errors import NotFound
from onceward.core.filters import quoted
from onceward.core.values import check_name
from onceward.ledger.transaction import Transaction

FAMILY = "operation"
_SELECT = "SELECT body FROM ow_operations WHERE memory = ?"


class Stage(IntEnum):
    """In this order, completing an operation moves its index entry within one page."""

    WITHOUT_EFFECT = 0
    COMPLETED = 1
    HOLDING = 2  # unresolved, and no other operation may have its identity
    SUPERSEDED = 3


_UNRESOLVED = f"FROM ow_operations WHERE memory = ? AND stage IN ({Stage.HOLDING}, {Stage.SUPERSEDED})"


def columns(record: Record) -> tuple[str, int, int]:
    """Its status, stage and time of completion."""
    phase = record.standing.phase
    if phase is Phase.COMPLETED and (confirmation := record.confirmation):
        return STATUS[phase], int(Stage.COMPLETED), confirmation.at
    if phase in UNRESOLVED:
        return STATUS[phase], int(Stage.SUPERSEDED if record.standing.superseded else Stage.HOLDING), 0
    return STATUS[phase], int(Stage.WITHOUT_EFFECT), 0


def request_hash(request: str) -> str:
    return sha256(request.encode()).hexdigest()[:32]


def next_number(tx: Transaction) -> int:
    query = "SELECT number FROM ow_operations WHERE memory = ? ORDER BY number DESC LIMIT 1"
    return int(tx.value(query, tx.memory) or 0) + 1


def insert(tx: Transaction, record: Record) -> None:
    tx.execute(
        "INSERT INTO ow_operations VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        *(tx.memory, record.number, record.key, record.action, record.identity),
        *(*columns(record), record.dump()),
    )


def update(tx: Transaction, record: Record) -> None:
    tx.execute(
        "UPDATE ow_operations SET status = ?, stage = ?, completed_at = ?, body = ? "
        "WHERE memory = ? AND number = ?",
        *(*columns(record), record.dump(), tx.memory, record.number),
    )


def bind(tx: Transaction, request: str, record: Record) -> bool:
    """Makes the operation answer this request for good. False if it did already."""
    query = "INSERT INTO ow_requests VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING"
    return bool(tx.execute(query, tx.memory, record.identity, request_hash(request), record.number))


def select(tx: Transaction, where: str, *parameters: object) -> list[Record]:
    return [Record.load(body) for (body,) in tx.rows(f"{_SELECT} {where}", tx.memory, *parameters)]


def _first(tx: Transaction, where: str, *parameters: object) -> Record | None:
    body = tx.value(f"{_SELECT} {where}", tx.memory, *parameters)
    return None if body is None else Record.load(body)


def find(tx: Transaction, key: str) -> Record | None:
    return _first(tx, "AND key = ?", check_name(key, "an operation's key"))


def get(tx: Transaction, key: str) -> Record:
    if record := find(tx, key):
        return record
    raise NotFound(f"memory {quoted(tx.name)} has no operation with the key {quoted(key)}")


def bound(tx: Transaction, request: str, identity: str) -> Record | None:
    newest = "SELECT max(number) FROM ow_requests WHERE memory = ? AND request = ? AND identity = ?"
    return _first(tx, f"AND number = ({newest})", tx.memory, request_hash(request), identity)


def holder(tx: Transaction, identity: str) -> Record | None:
    return _first(tx, f"AND stage = {Stage.HOLDING} AND completed_at = 0 AND identity = ?", identity)


def last_completed(tx: Transaction, identity: str, after: int) -> Record | None:
    query = (
        "SELECT o.body FROM ow_requests r CROSS JOIN ow_operations o "
        "WHERE r.memory = ? AND r.identity = ? AND o.memory = r.memory AND o.number = r.number "
        "AND o.status = 'completed' AND o.completed_at > ? ORDER BY o.completed_at DESC LIMIT 1"
    )
    body = tx.value(query, tx.memory, identity, after)
    return None if body is None else Record.load(body)


def unresolved(tx: Transaction) -> list[Record]:
    # Sorted here: asked for this order, a planner may walk the whole table instead of the index.
    found = select(tx, f"AND stage IN ({Stage.HOLDING}, {Stage.SUPERSEDED})")
    return sorted(found, key=lambda record: record.number)


def count_unresolved(tx: Transaction) -> int:
    """As last written: some of them may have lapsed since."""
    return int(tx.value(f"SELECT count(*) {_UNRESOLVED}", tx.memory))


def newest_unresolved(tx: Transaction, most: int, batch: int) -> Iterator[Record]:
    """Newest first. The numbers come from the index alone, and bodies are read a batch at a time."""
    # With `+ 0`, no planner walks the whole table for the sake of its order.
    query = f"SELECT number {_UNRESOLVED} ORDER BY number + 0 DESC LIMIT ?"
    numbers = [number for (number,) in tx.rows(query, tx.memory, most)]
    for start in range(0, len(numbers), batch):
        rows = tx.rows_in(f"{_SELECT} AND number IN (...)", tx.memory, among=numbers[start : start + batch])
        yield from sorted((Record.load(body) for (body,) in rows), key=lambda record: -record.number)


def numbers_of(tx: Transaction, request: str) -> list[int]:
    query = "SELECT number FROM ow_requests WHERE memory = ? AND request = ?"
    return [number for (number,) in tx.rows(query, tx.memory, request_hash(request))]


def of_requests(tx: Transaction, requests: Iterable[str]) -> list[Record]:
    hashes = set(map(request_hash, requests))
    bindings = tx.rows("SELECT request, number FROM ow_requests WHERE memory = ?", tx.memory)
    numbers = {number for request, number in bindings if request in hashes}
    rows = tx.rows_in(f"{_SELECT} AND number IN (...)", tx.memory, among=numbers)
    return [Record.load(body) for (body,) in rows]


def sources_of(tx: Transaction, key: str) -> list[str]:
    query = "SELECT source FROM ow_sources WHERE memory = ? AND family = ? AND key = ?"
    return [source for (source,) in tx.rows(query, tx.memory, FAMILY, key)]
