"""The receiving side of the `Keyed` contract, for a service of your own on sqlite3 or psycopg."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from onceward.actions.declaration import check_period, micros
from onceward.core.errors import Conflict, InvalidInput
from onceward.core.times import Clock, system_clock, to_micros
from onceward.core.values import check_name, digest, dump_json, load_json

__all__ = ["Receiver"]


@dataclass(frozen=True, slots=True)
class Registered:
    """The record that is stored under a key.

    `replayed` means that the key was known, and nothing was done this time.
    """

    record: Any = field(hash=False)
    replayed: bool


class Receiver:
    """Keeps idempotency keys in your service's database, so that key and effect commit together.

    Each method takes your `connection`, of sqlite3 (SQLite 3.35 or later) or psycopg.

    Args:
        retention: How long a key is kept.
        table: The name of the keys' table.
        clock: Returns the time as an aware `datetime`.

    Examples:
        >>> import sqlite3
        >>> receiver, connection = Receiver(retention=timedelta(days=1)), sqlite3.connect(":memory:")
        >>> receiver.create_table(connection)
        >>> [receiver.register(connection, "k-1", {}, lambda: {"id": 7}).replayed for _ in range(2)]
        [False, True]
        >>> receiver.look_up(connection, "k-1"), receiver.expire(connection)
        ({'id': 7}, 0)
    """

    def __init__(
        self, *, retention: timedelta, table: str = "idempotency_keys", clock: Clock = system_clock
    ) -> None:
        if not (isinstance(table, str) and table.isascii() and table.isidentifier()):
            raise InvalidInput(f"table must be a plain SQL name, not {table!r}")
        self._retention = micros(check_period(retention, "retention"))
        self._table = f'"{table}"'
        self._clock = clock

    def create_table(self, connection: Any) -> None:
        """Creates the table of keys, unless it exists."""
        with _transaction(connection) as execute:
            execute(
                f"CREATE TABLE IF NOT EXISTS {self._table} (scope TEXT NOT NULL, key TEXT NOT NULL, "
                "payload TEXT NOT NULL, record TEXT, at BIGINT NOT NULL, PRIMARY KEY (scope, key))"
            )

    def register(
        self, connection: Any, key: str, payload: Any, create: Callable[[], Any], *, scope: str = "default"
    ) -> Registered:
        """Calls `create` for a new key, and returns the stored record for a known one.

        Inside a transaction of yours, it joins that one. A second request with the key waits for the first.

        Args:
            key: The request's `Idempotency-Key`, with or without its quotes.
            payload: The request's body, as JSON.
            create: Writes through the same connection, does not commit, and returns the record as JSON. If it
                raises, neither its writes nor the key are kept.
            scope: Keeps the keys of different callers apart.

        Raises:
            Conflict: The key is known with another payload. Answer with status 422.
        """
        bare, quoted = _spellings(key)
        row = (check_name(scope, "scope"), bare)
        fingerprint = digest(load_json(dump_json(payload, "payload")))
        with _transaction(connection) as execute:
            # An earlier release stored a key as it was spelt.
            known = f"SELECT 1 FROM {self._table} WHERE scope = ? AND key = ?"
            rename = f"UPDATE {self._table} SET key = ? WHERE scope = ? AND key = ? AND NOT EXISTS ({known})"
            execute(rename, bare, scope, quoted, *row)
            # The write comes first, so that a second request with this key waits here for the first to end.
            record, stored = _values(
                execute(
                    f"INSERT INTO {self._table} AS known VALUES (?, ?, ?, NULL, ?) ON CONFLICT (scope, key) "
                    "DO UPDATE SET at = known.at RETURNING record, payload",
                    *row,
                    fingerprint,
                    to_micros(self._clock()),
                ).fetchall()[0]
            )
            if stored != fingerprint:
                raise Conflict(f"the key {key!r} was first used with another payload")
            replayed = record is not None
            if not replayed:
                record = dump_json(create(), "the record")
                execute(f"UPDATE {self._table} SET record = ? WHERE scope = ? AND key = ?", record, *row)
        return Registered(load_json(record), replayed)

    def look_up(self, connection: Any, key: str, *, scope: str = "default") -> Any:
        """Returns the record that is stored under this `key` and `scope`, or None."""
        query = f"SELECT record FROM {self._table} WHERE scope = ? AND key IN (?, ?)"
        with _transaction(connection) as execute:
            rows = execute(query, check_name(scope, "scope"), *_spellings(key)).fetchall()
        return load_json(_values(rows[0])[0]) if rows else None

    def expire(self, connection: Any) -> int:
        """Deletes the keys that are past their retention, and returns how many."""
        oldest = to_micros(self._clock()) - self._retention
        with _transaction(connection) as execute:
            return int(execute(f"DELETE FROM {self._table} WHERE at < ?", oldest).rowcount)


def _spellings(key: str) -> tuple[str, str]:
    """Returns a key bare and in double quotes. A URL has the first and the header the second."""
    bare = check_name(unquoted(check_name(key, "key")), "key")
    return bare, f'"{bare}"'


def unquoted(key: str) -> str:
    return key[1:-1] if len(key) > 1 and key[0] == key[-1] == '"' else key


def _values(row: Any) -> tuple[Any, ...]:
    """Returns a row as a tuple, since the caller's connection may give dicts."""
    return tuple(row.values() if isinstance(row, dict) else row)


@contextmanager
def _transaction(connection: Any) -> Iterator[Callable[..., Any]]:
    if not isinstance(connection, sqlite3.Connection):
        if not hasattr(connection, "transaction"):
            raise InvalidInput(
                f"a Receiver takes a sqlite3 or psycopg connection, not {type(connection).__name__}"
            )
        with connection.transaction():
            yield lambda query, *values: connection.execute(query.replace("?", "%s"), values)
        return
    # A savepoint is a transaction where none is open, and nests where one is.
    connection.execute("SAVEPOINT onceward")
    try:
        yield lambda query, *values: connection.execute(query, values)
    except BaseException:
        if connection.in_transaction:
            connection.execute("ROLLBACK TO onceward")
            connection.execute("RELEASE onceward")
        raise
    connection.execute("RELEASE onceward")
