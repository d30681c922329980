"""The notifications of a store, in one order that a cursor can follow.

Writers in different memories commit in any order, so no number that they take can order the feed: a reader
would pass a notification whose transaction is still open. They store theirs without a position instead.
Readers take turns to give the next positions to those that are committed.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from onceward.actions.record import Record
from onceward.core.pages import Page, cursor_at
from onceward.core.results import Note
from onceward.core.times import from_micros, to_micros
from onceward.core.values import load_json
from onceward.ledger.outbox import Type
from onceward.ledger.scope import Scope
from onceward.storage.database import Database, Row, Sql

KEPT_FOR = timedelta(days=30)
_A_BATCH = 1_000
_JOINED = "FROM ow_notifications n CROSS JOIN ow_memories m WHERE m.memory = n.memory"
_SELECT = f"SELECT n.position, n.memory, n.item, n.id, n.type, n.at, m.name, n.status, n.cause {_JOINED}"
_UNPLACED = "SELECT memory, number FROM ow_notifications WHERE position IS NULL ORDER BY number LIMIT"
_DROP_RETIRED = """DELETE FROM ow_deliveries
    WHERE receiver IN (SELECT name FROM ow_receivers WHERE seen_at < ?) AND position IN (...)"""
_DROP_DELIVERED = """DELETE FROM ow_notifications
    WHERE position NOT IN (SELECT position FROM ow_deliveries) AND position IN (...)"""


@dataclass(frozen=True, slots=True, kw_only=True)
class Notification:
    """Word about an item: an operation's key, or a proposal's or a lesson's id.

    `id` is the same in every delivery. `status` and `cause` are the item's at that time. `details` holds
    users' text, and is null unless it was asked for.
    """

    id: str
    type: Type
    at: datetime
    memory: str
    item: str
    action: str | None
    status: str
    cause: str | None
    details: Mapping[str, Any] | None = field(hash=False)


def counter(sql: Sql, name: str, lock: str = "") -> int:
    return int(sql.value(f"SELECT value FROM ow_store WHERE name = ?{lock}", name))


def _set_counter(sql: Sql, name: str, value: int) -> None:
    sql.execute("UPDATE ow_store SET value = ? WHERE name = ?", str(value), name)


def place_new(database: Database) -> None:
    """Gives a position to each notification that is committed and has none."""
    with database.transaction(write=False) as sql:
        is_more = bool(sql.row(f"{_UNPLACED} 1"))
    while is_more:
        with database.transaction(write=True) as sql:
            end = counter(sql, "feed-end", database.lock_row)
            # A row that is locked is being forgotten, and waiting for that could deadlock.
            rows = sql.rows(f"{_UNPLACED} {_A_BATCH}{database.lock_row_or_skip}")
            query = "UPDATE ow_notifications SET position = ? WHERE memory = ? AND number = ?"
            sql.execute_many(query, [(position, *row) for position, row in enumerate(rows, end + 1)])
            _set_counter(sql, "feed-end", end + len(rows))
        is_more = len(rows) == _A_BATCH


def after(
    database: Database, scope: Scope, position: int | None, limit: int, details: bool
) -> Page[Notification]:
    place_new(database)
    within, names = scope.condition()
    where, values = f"AND {within} AND n.position > ?", (*names, position or 0)
    with database.transaction(write=False) as sql:
        end, dropped = counter(sql, "feed-end"), counter(sql, "feed-dropped")
        total = sql.value(f"SELECT count(*) {_JOINED} {where}", *values)
        rows = sql.rows(f"{_SELECT} {where} ORDER BY n.position LIMIT ?", *values, limit)
        items = tuple(_notification(sql, row, details) for row in rows)
    notes = []
    if position is not None and position < dropped:
        notes.append(
            Note("expired", f"notifications are kept for {KEPT_FOR.days} days, and some may be missed")
        )
    if position is not None and position > end:
        notes.append(
            Note("cursor-ahead", "the cursor is past this store's feed, as after restoring a backup")
        )
    return Page(items, total, cursor_at(rows[-1][0] if total > len(rows) else end), tuple(notes))


def at(sql: Sql, position: int, details: bool) -> Notification | None:
    """Returns the notification at a position, or None if it has been forgotten."""
    row = sql.row(f"{_SELECT} AND n.position = ?", position)
    return _notification(sql, row, details) if row else None


def _notification(sql: Sql, row: Row, wants_details: bool) -> Notification:
    """Builds a notification. Its text is read from the item now, and so is gone once that is forgotten."""
    _, memory, number, id, type, at, name, status, cause = row
    action, details = None, None
    if type == "proposal.waiting":
        query = "SELECT id, subject, fact FROM ow_events WHERE memory = ? AND seq = ?"
        ((item, subject, fact),) = sql.rows(query, memory, number)
        details = {"subject": subject, **{key: load_json(fact).get(key) for key in ("field", "value")}}
    elif type == "lesson.waiting":
        item = f"L{number}"
        details = {"text": sql.value("SELECT text FROM ow_lessons WHERE memory = ? AND id = ?", memory, item)}
    else:
        query = "SELECT body FROM ow_operations WHERE memory = ? AND number = ?"
        record = Record.load(sql.value(query, memory, number), name)
        item, action = record.key, record.action
        details = None if record.forgotten else {"arguments": record.payload}
    return Notification(
        id=id,
        type=type,
        at=from_micros(at),
        memory=name,
        item=item,
        action=action,
        status=status,
        cause=cause,
        details=details if wants_details else None,
    )


def drop_old(database: Database, now: datetime) -> int:
    """Deletes the notifications that are past their time, unless a receiver in use has yet to get them."""
    place_new(database)
    oldest, position, dropped = to_micros(now - KEPT_FOR), 0, 0
    following = "SELECT position, number FROM ow_notifications WHERE position > ? ORDER BY position LIMIT ?"
    while True:
        with database.transaction(write=False) as sql:
            first = sql.row(following, position, 1)
        if not first or first[1] >= oldest:
            return dropped
        with database.transaction(write=True) as sql:
            before = counter(sql, "feed-dropped", database.lock_row)
            rows = sql.rows(following + database.lock_row_or_skip, position, _A_BATCH)
            old = [each for each, number in rows if number < oldest]
            position = max(old, default=first[0])
            sql.execute_in(_DROP_RETIRED, oldest, among=old)
            dropped += sql.change_in(_DROP_DELIVERED, among=old)
            _set_counter(sql, "feed-dropped", max(before, position))
