"""Delivers the feed to a receiver at least once, from any number of processes.

Each receiver has a queue of its own. A delivery is leased, made, and only then taken off the queue, so a kill
at any step repeats it at worst. One that fails waits its turn again and holds up no other, unless the
receiver asks for a pause or seems to be down.
"""

import random
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial

from onceward.actions import reports
from onceward.actions.executor import RENEWALS, call
from onceward.core.causes import passed_on
from onceward.core.results import Note
from onceward.core.times import to_micros
from onceward.ledger.transactions import Transactions
from onceward.notifications import feed
from onceward.notifications.feed import Notification
from onceward.notifications.webhooks import Undelivered
from onceward.storage.database import Database

_SECOND = 1_000_000
_LEASE = 10 * _SECOND
_LONGEST_WAIT = 3_600 * _SECOND
# After so many failures in a row the receiver is taken to be down, and gets one request after each pause.
_MOST_FAILURES = 3
_LONGEST_PAUSE = 60 * _SECOND
_DUE = """SELECT position, failures FROM ow_deliveries WHERE receiver = ? AND due_at <= ?
    ORDER BY due_at, position"""
_ROW = "WHERE receiver = ? AND position = ?"
_jitter = random.SystemRandom()


@dataclass(frozen=True, slots=True)
class Delivered:
    """What one pass did. Those that `failed` are tried again by a later one, and a note says why."""

    delivered: int
    failed: int
    notes: tuple[Note, ...] = ()


class Dispatcher:
    """One receiver's queue."""

    def __init__(
        self,
        transactions: Transactions,
        name: str,
        receive: Callable[[Notification], object],
        types: Collection[str],
        details: bool,
    ) -> None:
        self._database = transactions.database
        self._clock = transactions.clock
        self._name = name
        self._receive = receive
        self._types = types
        self._details = details

    def deliver(self, is_stopping: Callable[[], bool] = lambda: False) -> Delivered:
        """Makes the deliveries that are due at its start."""
        self._enqueue()
        start, delivered, in_a_row, notes = self._now(), 0, 0, []
        while not is_stopping() and (leased := self._lease(start)):
            position, failures = leased
            with self._database.transaction(write=False) as sql:
                notification = feed.at(sql, position, self._details)
            if notification is None or notification.type not in self._types:
                self._finish(position)
            elif error := self._attempt(position, notification):
                in_a_row += 1
                self._postpone(position, max(_backoff(failures, _LONGEST_WAIT), _asked_by(error)), failed=1)
                cause = error.cause if isinstance(error, Undelivered) else "callback-failed"
                notes.append(
                    Note(passed_on(cause), f"{notification.id} was not delivered: {reports.describe(error)}")
                )
                self._note_failure(
                    _asked_by(error), is_down=in_a_row >= _MOST_FAILURES or cause == "http-429"
                )
            else:
                self._finish(position, is_acknowledged=True)
                delivered, in_a_row = delivered + 1, 0
        return Delivered(delivered, len(notes), tuple(notes))

    def _now(self) -> int:
        return to_micros(self._clock())

    def _enqueue(self) -> None:
        feed.place_new(self._database)
        queued = "SELECT position FROM ow_receivers WHERE name = ?"
        with self._database.transaction(write=False) as sql:
            end = feed.counter(sql, "feed-end")
            if end <= (sql.value(queued, self._name) or 0):
                return
        with self._database.transaction(write=True) as sql:
            sql.execute(
                "INSERT INTO ow_receivers (name, position) VALUES (?, 0) ON CONFLICT DO NOTHING", self._name
            )
            start = sql.value(queued + self._database.lock_row, self._name)
            sql.execute(
                "INSERT INTO ow_deliveries SELECT ?, position, 0, 0 FROM ow_notifications "
                "WHERE position > ? AND position <= ?",
                self._name,
                start,
                end,
            )
            query = "UPDATE ow_receivers SET position = ?, seen_at = ? WHERE name = ?"
            sql.execute(query, max(start, end), self._now(), self._name)

    def _lease(self, due_by: int) -> tuple[int, int] | None:
        with self._database.transaction(write=False) as sql:
            paused = "SELECT 1 FROM ow_receivers WHERE name = ? AND not_before > ?"
            if sql.row(paused, self._name, due_by) or not sql.row(f"{_DUE} LIMIT 1", self._name, due_by):
                return None
        with self._database.transaction(write=True) as sql:
            row = sql.row(f"{_DUE} LIMIT 1{self._database.lock_row_or_skip}", self._name, due_by)
            if row is None:
                return None
            sql.execute(
                f"UPDATE ow_deliveries SET due_at = ? {_ROW}", self._now() + _LEASE, self._name, row[0]
            )
        return row[0], row[1]

    def _attempt(self, position: int, notification: Notification) -> Exception | None:
        send, renew = (
            partial(call, partial(self._receive, notification)),
            partial(self._postpone, position, _LEASE),
        )
        try:
            RENEWALS.during(send, renew, every_seconds=_LEASE / _SECOND / 3)
        except Exception as error:  # noqa: BLE001 - the result says so, and it is tried again
            return error
        return None

    def _postpone(self, position: int, wait: int, failed: int = 0) -> None:
        with self._database.transaction(write=True) as sql:
            query = f"UPDATE ow_deliveries SET due_at = ?, failures = failures + ? {_ROW}"
            sql.execute(query, self._now() + wait, failed, self._name, position)

    def _note_failure(self, asked: int, *, is_down: bool) -> None:
        """Pauses the receiver if it `asked` for that, is down, or has had no success since its last pause."""
        with self._database.transaction(write=True) as sql:
            query = f"SELECT not_before, pauses FROM ow_receivers WHERE name = ?{self._database.lock_row}"
            ((not_before, pauses),) = sql.rows(query, self._name)
            if asked or is_down or pauses:
                not_before = max(not_before, self._now() + max(asked, _backoff(pauses, _LONGEST_PAUSE)))
                pauses += 1
            query = "UPDATE ow_receivers SET not_before = ?, pauses = ?, seen_at = ? WHERE name = ?"
            sql.execute(query, not_before, pauses, self._now(), self._name)

    def _finish(self, position: int, *, is_acknowledged: bool = False) -> None:
        with self._database.transaction(write=True) as sql:
            if is_acknowledged:
                sql.execute("UPDATE ow_receivers SET pauses = 0 WHERE name = ? AND pauses > 0", self._name)
            sql.execute(f"DELETE FROM ow_deliveries {_ROW}", self._name, position)


def bring_forward(database: Database, moment: int) -> None:
    """Makes due at once the deliveries and receivers that wait until after that moment."""
    for table, column in (("ow_deliveries", "due_at"), ("ow_receivers", "not_before")):
        with database.transaction(write=False) as sql:
            if not sql.row(f"SELECT 1 FROM {table} WHERE {column} > ? LIMIT 1", moment):
                continue
        with database.transaction(write=True) as sql:
            sql.execute(f"UPDATE {table} SET {column} = 0 WHERE {column} > ?", moment)


def _backoff(failures: int, longest: int) -> int:
    backoff = min(_SECOND << min(failures, 20), longest)
    return _jitter.randint(backoff // 2, backoff)


def _asked_by(error: Exception) -> int:
    """The wait in the receiver's `Retry-After`, or 0."""
    asked = error.retry_after.total_seconds() if isinstance(error, Undelivered) and error.retry_after else 0
    return min(max(int(asked * _SECOND), 0), _LONGEST_WAIT)
