"""What both databases share: a pool of connections, and transactions that run one set of queries."""

import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from datetime import datetime
from itertools import repeat
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from onceward.core.errors import InvalidInput, StorageError, StorageUnavailable

Row = tuple[Any, ...]
Columns = Mapping[str, Sequence[Any]]
WAIT_SECONDS = 60
_VALUES_A_QUERY = 500


class Sql:
    """An open transaction. Queries mark their parameters with `?`."""

    def __init__(self, database: "Database", connection: Any) -> None:
        self.database = database
        self.connection = connection

    def _run(self, query: str, parameters: Sequence[Any]) -> Any:
        return self.connection.execute(self.database.dialect(query), parameters)

    def execute(self, query: str, *parameters: Any) -> None:
        """Runs a statement. On PostgreSQL it is sent with the next read or the commit, and fails there."""
        self._run(query, parameters)

    def change(self, query: str, *parameters: Any) -> int:
        """Runs a statement at once, and returns how many rows changed."""
        return int(self._run(query, parameters).rowcount)

    def rows(self, query: str, *parameters: Any) -> list[Row]:
        rows: list[Row] = self._run(query, parameters).fetchall()
        return rows

    def row(self, query: str, *parameters: Any) -> Row | None:
        rows = self.rows(query, *parameters)
        return rows[0] if rows else None

    def value(self, query: str, *parameters: Any) -> Any:
        row = self.row(query, *parameters)
        return row[0] if row else None

    def rows_in(self, query: str, *parameters: Any, among: Iterable[Any]) -> list[Row]:
        """Runs a query whose last parameter is `IN (...)`, in as many parts as `among` needs."""
        return [row for part, values in _parts(query, among) for row in self.rows(part, *parameters, *values)]

    def look_up(self, query: str, *parameters: Any, among: Iterable[Any]) -> list[Row]:
        """As `rows_in`, for a plain SELECT by key, with one index probe a key whatever the table's size."""
        keys = list(dict.fromkeys(among))
        return self.database.look_up(self, query, parameters, keys) if keys else []

    def execute_in(self, query: str, *parameters: Any, among: Iterable[Any]) -> None:
        for part, values in _parts(query, among):
            self.execute(part, *parameters, *values)

    def change_in(self, query: str, *parameters: Any, among: Iterable[Any]) -> int:
        return sum(self.change(part, *parameters, *values) for part, values in _parts(query, among))

    def execute_many(self, query: str, rows: Iterable[Sequence[Any]]) -> None:
        self.database.execute_many(self, query, rows)

    def insert(self, table: str, columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
        """Adds rows by the database's fastest path."""
        self.database.insert(self, table, columns, rows)

    def insert_columns(self, table: str, columns: Columns, same: Mapping[str, Any]) -> None:
        """Adds rows that come column by column. `same` has the values that all of them share."""
        self.database.insert_columns(self, table, columns, same)

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        self.execute("SAVEPOINT nested")
        try:
            yield
        except BaseException:
            if self.database.in_transaction(self.connection):
                self.execute("ROLLBACK TO nested")
                self.execute("RELEASE nested")
            raise
        self.execute("RELEASE nested")


def _parts(query: str, values: Iterable[Any]) -> Iterator[tuple[str, list[Any]]]:
    values = list(values)
    for start in range(0, len(values), _VALUES_A_QUERY):
        part = values[start : start + _VALUES_A_QUERY]
        yield query.replace("(...)", f"({','.join('?' * len(part))})"), part


class Database(ABC):
    """One database, shared by threads. Subclasses hold all that differs between SQLite and PostgreSQL."""

    name: str
    driver_error: type[Exception]
    integrity_error: type[Exception]
    # Appended to the SELECT of a row that the transaction will change.
    lock_row = ""
    lock_row_or_fail = ""
    lock_row_or_skip = ""

    def __init__(self, connections: int) -> None:
        self._most_connections = connections
        self._closed = False
        self._inherited: list[Any] = []
        self._idle: list[Any] = []
        self._start_process()

    def _start_process(self) -> None:
        # After a fork, using or even closing the parent's connections would break them for the parent.
        self._inherited += self._idle
        self._idle = []
        self._pid = os.getpid()
        # One item for each connection that may still be taken: a semaphore, but many times as fast.
        self._slots: SimpleQueue[None] = SimpleQueue()
        for _ in range(self._most_connections):
            self._slots.put(None)
        self._thread = threading.local()

    @abstractmethod
    def connect(self) -> Any: ...

    @abstractmethod
    def begin(self, connection: Any, *, write: bool, wait: bool) -> None: ...

    @abstractmethod
    def in_transaction(self, connection: Any) -> bool: ...

    @abstractmethod
    def explain(self, error: Exception) -> StorageError: ...

    @abstractmethod
    def tables(self, sql: Sql) -> set[str]: ...

    @abstractmethod
    def lock_schema(self, sql: Sql) -> None: ...

    @abstractmethod
    def run_script(self, sql: Sql, script: str) -> None: ...

    @abstractmethod
    def guide_planner(self, sql: Sql, memory_tables: Sequence[str]) -> None:
        """Keeps the planner from taking `memory = ?` for a few rows, and scanning a memory to find one."""

    @abstractmethod
    def scrub(self) -> str | None:
        """Wipes deleted bytes from the files. Returns None when done, else what is still needed."""

    def note_removal(self, sql: Sql) -> None:  # noqa: B027 - only SQLite can scrub
        """This write deletes what only a scrub will wipe."""

    def is_scrubbed(self) -> bool:
        """Whether the files are known to hold no byte of anything removed."""
        return False

    def dialect(self, query: str) -> str:
        return query

    def commit(self, connection: Any) -> None:
        """A transaction that this leaves open, as it may a read, is rolled back."""
        connection.execute("COMMIT")

    def roll_back(self, connection: Any) -> None:
        connection.execute("ROLLBACK")

    def note_lock(self, sql: Sql, memory: int) -> None:
        """Is told that a write holds this memory's lock."""
        return

    def flush(self, sql: Sql) -> None:
        """Runs the statements that have been put off."""
        return

    def execute_many(self, sql: Sql, query: str, rows: Iterable[Sequence[Any]]) -> None:
        sql.connection.executemany(query, rows)

    def is_lost(self, connection: Any) -> bool:
        return False

    def server_time(self, sql: Sql) -> datetime | None:
        """The time by the database's own clock, if it has one."""
        return None

    def damage(self, sql: Sql) -> list[str]:
        """What the database's own check finds wrong with its files."""
        return []

    def backup(self, target: Path) -> None:
        raise InvalidInput("backup copies a SQLite store; for PostgreSQL use pg_dump")

    def look_up(self, sql: Sql, query: str, parameters: Sequence[Any], keys: list[Any]) -> list[Row]:
        return sql.rows_in(query, *parameters, among=keys)

    def insert(self, sql: Sql, table: str, columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
        marks = ",".join("?" * len(columns))
        sql.execute_many(f"INSERT INTO {table} ({','.join(columns)}) VALUES ({marks})", rows)

    def insert_columns(self, sql: Sql, table: str, columns: Columns, same: Mapping[str, Any]) -> None:
        rows = zip(*map(repeat, same.values()), *columns.values(), strict=False)
        self.insert(sql, table, (*same, *columns), list(rows))

    def transaction(self, *, write: bool, wait: bool = True) -> AbstractContextManager[Sql]:
        """Reads see one unchanging state; a write is durable once the block ends."""
        return self._transaction(write, wait)

    @contextmanager
    def _transaction(self, write: bool, wait: bool) -> Iterator[Sql]:
        if self._closed:
            raise StorageError("the store is closed")
        if self._pid != os.getpid():
            self._start_process()
        # A thread that holds a connection never waits for a second, or a full pool could deadlock.
        depth = getattr(self._thread, "depth", 0)
        if not depth:
            try:
                self._slots.get(wait, WAIT_SECONDS)
            except Empty:
                message = f"all {self._most_connections} connections to {self.name} stayed busy"
                raise StorageUnavailable(message) from None
        self._thread.depth = depth + 1
        connection = None
        try:
            connection = self._begun(write, wait)
            yield Sql(self, connection)
            self.commit(connection)
        except self.driver_error as error:
            raise self.explain(error) from error
        finally:
            self._thread.depth = depth
            if connection is not None:
                self._give_back(connection)
            if not depth:
                self._slots.put(None)

    def _begun(self, write: bool, wait: bool) -> Any:
        while True:
            try:
                connection, reused = self._idle.pop(), True
            except IndexError:
                connection, reused = self.connect(), False
            try:
                self.begin(connection, write=write, wait=wait)
            except BaseException as error:
                # An idle connection dies with its server. Nothing has begun, so another is safe to try.
                retry = reused and isinstance(error, self.driver_error) and self.is_lost(connection)
                self._give_back(connection)
                if not retry:
                    raise
            else:
                return connection

    def _give_back(self, connection: Any) -> None:
        usable = not self._closed and not self.is_lost(connection)
        if usable and self.in_transaction(connection):
            try:
                self.roll_back(connection)
            except self.driver_error:
                usable = False  # closing it rolls back too, and the first error is on its way up
        if usable:
            self._idle.append(connection)
        else:
            connection.close()

    def close(self) -> None:
        self._closed = True
        self._close_idle()

    def _close_idle(self) -> None:
        while self._pid == os.getpid():
            try:
                connection = self._idle.pop()
            except IndexError:
                return
            connection.close()
