"""Operations in the database."""

from collections.abc import Iterable, Iterator
from enum import IntEnum
from hashlib import sha256

from onceward.actions import attention
from onceward.actions.machine import STATUS, UNRESOLVED, Phase
from onceward.actions.record import Record
from onceward.core.errors import NotFound
from onceward.core.times import to_micros
from onceward.core.values import check_name, quoted
from onceward.ledger.transaction import Transaction

FAMILY = "operation"
_SELECT = "SELECT body FROM ow_operations WHERE memory = ?"


class Stage(IntEnum):
    """How far an operation has come, as it is indexed.

    In this order, completing one moves its index entry within one page.
    """

    WITHOUT_EFFECT = 0
    COMPLETED = 1
    HOLDING = 2  # unresolved, and no other operation may have its identity
    SUPERSEDED = 3


_UNRESOLVED = f"FROM ow_operations WHERE memory = ? AND stage IN ({Stage.HOLDING}, {Stage.SUPERSEDED})"


# Those that follow from the record alone.
COLUMNS = ("status", "stage", "completed_at", "opened_at", "waits_since")
_WRITTEN = (*COLUMNS, "lapses_at", "due_at", "body")
_INSERT = (
    f"INSERT INTO ow_operations (memory, number, key, action, identity, {', '.join(_WRITTEN)}) "
    f"VALUES (?, ?, ?, ?, ?{', ?' * len(_WRITTEN)})"
)
_UPDATE = f"UPDATE ow_operations SET {' = ?, '.join(_WRITTEN)} = ? WHERE memory = ? AND number = ?"
_BIND = "INSERT INTO ow_requests VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING"
# The `due_at` of an operation that workers must leave alone until a person approves it or a caller sends it.
HELD = 2**62
_UPDATE_UNDER_HOLD = _UPDATE.replace(
    "due_at = ?", f"due_at = CASE WHEN due_at = {HELD} THEN due_at ELSE ? END"
)


def columns(record: Record) -> tuple[str, int, int, int, int | None]:
    phase, stage, completed_at = record.standing.phase, Stage.WITHOUT_EFFECT, 0
    if phase is Phase.COMPLETED and (confirmation := record.confirmation):
        stage, completed_at = Stage.COMPLETED, confirmation.at
    elif phase in UNRESOLVED:
        stage = Stage.SUPERSEDED if record.standing.superseded else Stage.HOLDING
    return STATUS[phase], int(stage), completed_at, record.opened_at, attention.waits_since(record)


def _written(tx: Transaction, record: Record) -> tuple[object, ...]:
    now = to_micros(tx.now)
    due_at = attention.due_at(record, now)
    due_at = None if due_at is None else max(due_at, record.not_before)
    return *columns(record), attention.lapses_at(record, now), due_at, record.dump()


def request_hash(request: str) -> str:
    return sha256(request.encode()).hexdigest()[:32]


def next_number(tx: Transaction) -> int:
    query = "SELECT number FROM ow_operations WHERE memory = ? ORDER BY number DESC LIMIT 1"
    return int(tx.value(query, tx.memory) or 0) + 1


def insert(tx: Transaction, record: Record) -> None:
    names = (tx.memory, record.number, record.key, record.action, record.identity)
    tx.execute(_INSERT, *names, *_written(tx, record))


def update(tx: Transaction, record: Record, *, releases: bool = False) -> None:
    """A hold lasts until this `releases` it, or the operation reaches a phase in which nothing is due."""
    stays_held = not releases and record.standing.phase in (Phase.READY, Phase.IN_DOUBT)
    tx.execute(_UPDATE_UNDER_HOLD if stays_held else _UPDATE, *_written(tx, record), tx.memory, record.number)


def hold(tx: Transaction, record: Record) -> None:
    _set_due(tx, record, HELD)


def unschedule(tx: Transaction, record: Record) -> None:
    """Takes it off the workers' queue until its next write. One that is still to be sent must stay listed."""
    _set_due(tx, record, HELD if record.standing.phase is Phase.READY else None)


def _set_due(tx: Transaction, record: Record, due_at: int | None) -> None:
    query = "UPDATE ow_operations SET due_at = ? WHERE memory = ? AND number = ?"
    tx.execute(query, due_at, tx.memory, record.number)


def is_held(tx: Transaction, record: Record) -> bool:
    query = "SELECT due_at FROM ow_operations WHERE memory = ? AND number = ?"
    return bool(tx.value(query, tx.memory, record.number) == HELD)


def is_due(tx: Transaction, record: Record) -> bool:
    query = "SELECT 1 FROM ow_operations WHERE memory = ? AND number = ? AND due_at + 0 <= ?"
    return bool(tx.value(query, tx.memory, record.number, to_micros(tx.now)))


def bind(tx: Transaction, request: str, record: Record) -> None:
    """Makes the operation answer this request for good."""
    tx.execute(_BIND, tx.memory, record.identity, request_hash(request), record.number)


def attach(tx: Transaction, request: str, record: Record) -> bool:
    """Binds a request to an operation, as `bind` does, and returns whether that was new."""
    return bool(tx.change(_BIND, tx.memory, record.identity, request_hash(request), record.number))


def select(tx: Transaction, where: str, *parameters: object) -> list[Record]:
    return [Record.load(body, tx.name) for (body,) in tx.rows(f"{_SELECT} {where}", tx.memory, *parameters)]


def _first(tx: Transaction, where: str, *parameters: object) -> Record | None:
    body = tx.value(f"{_SELECT} {where}", tx.memory, *parameters)
    return None if body is None else Record.load(body, tx.name)


def find(tx: Transaction, key: str) -> Record | None:
    return _first(tx, "AND key = ?", check_name(key, "an operation's key"))


def get(tx: Transaction, key: str) -> Record:
    if record := find(tx, key):
        return record
    raise NotFound(f"memory {quoted(tx.name)} has no operation with the key {quoted(key)}")


def bound(tx: Transaction, request: str, identity: str) -> Record | None:
    newest = "SELECT max(number) FROM ow_requests WHERE memory = ? AND request = ? AND identity = ?"
    return _first(tx, f"AND number = ({newest})", tx.memory, request_hash(request), identity)


def latest(tx: Transaction, action: str, identity: str, most: int) -> Iterator[Record]:
    """The operation that holds this identity, if any, and then those that completed it, the last first."""
    query = (
        f"{_SELECT} AND action = ? AND identity = ? AND stage BETWEEN {Stage.COMPLETED} AND {Stage.HOLDING} "
        "ORDER BY stage DESC, completed_at DESC LIMIT ?"
    )
    return (Record.load(body, tx.name) for (body,) in tx.rows(query, tx.memory, action, identity, most))


def actions(tx: Transaction) -> list[str]:
    """The names of the actions that have operations, with one index probe a name."""
    query, names = (
        "SELECT action FROM ow_operations WHERE memory = ? AND action > ? ORDER BY action LIMIT 1",
        [""],
    )
    while (name := tx.value(query, tx.memory, names[-1])) is not None:
        names.append(name)
    return names[1:]


def unknown_or_completed(tx: Transaction, after: int, *, everywhere: bool) -> Iterator[Record]:
    """One statement, so that an operation which completes meanwhile in another memory is seen once."""
    if everywhere:
        select = "SELECT body FROM ow_operations WHERE"
        query = f"{select} status = 'unknown' UNION ALL {select} completed_at > 0 AND completed_at > ?"
        rows = tx.rows(query, after)
    else:
        completed = f"{_SELECT} AND stage = {Stage.COMPLETED} AND completed_at > ?"
        rows = tx.rows(f"SELECT body {_UNRESOLVED} UNION ALL {completed}", tx.memory, tx.memory, after)
    return (Record.load(body, tx.name) for (body,) in rows)


def unresolved(tx: Transaction) -> list[Record]:
    # Sorted here: asked for this order, a planner may walk the whole table instead of the index.
    found = select(tx, f"AND stage IN ({Stage.HOLDING}, {Stage.SUPERSEDED})")
    return sorted(found, key=lambda record: record.number)


def count_unresolved(tx: Transaction) -> int:
    """Counts the operations that were unresolved when last written. Some may have lapsed since."""
    return int(tx.value(f"SELECT count(*) {_UNRESOLVED}", tx.memory))


def newest_unresolved(tx: Transaction, most: int, batch: int) -> Iterator[Record]:
    """Newest first. The numbers come from the index alone, and bodies are read a batch at a time."""
    # With `+ 0`, no planner walks the whole table for the sake of its order.
    query = f"SELECT number {_UNRESOLVED} ORDER BY number + 0 DESC LIMIT ?"
    numbers = [number for (number,) in tx.rows(query, tx.memory, most)]
    for start in range(0, len(numbers), batch):
        rows = tx.rows_in(f"{_SELECT} AND number IN (...)", tx.memory, among=numbers[start : start + batch])
        yield from sorted((Record.load(body, tx.name) for (body,) in rows), key=lambda record: -record.number)


def numbers_of(tx: Transaction, request: str) -> list[int]:
    query = "SELECT number FROM ow_requests WHERE memory = ? AND request = ?"
    return [number for (number,) in tx.rows(query, tx.memory, request_hash(request))]


def of_requests(tx: Transaction, requests: Iterable[str]) -> list[Record]:
    hashes = set(map(request_hash, requests))
    bindings = tx.rows("SELECT request, number FROM ow_requests WHERE memory = ?", tx.memory)
    numbers = {number for request, number in bindings if request in hashes}
    rows = tx.rows_in(f"{_SELECT} AND number IN (...)", tx.memory, among=numbers)
    return [Record.load(body, tx.name) for (body,) in rows]
