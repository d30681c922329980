"""A PostgreSQL connection that sends statements in batches, so that few of them cost a round trip.

A statement waits in a queue until somebody needs a result. So BEGIN goes with a transaction's first read, and
its writes with the next read or with COMMIT. An error is raised where its batch is sent, and ends the
transaction. psycopg's own pipeline always waits for its last reply, which the end of a read need not, so this
drives libpq's through `psycopg.pq`.
"""

import selectors
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from typing import Any, NamedTuple

import psycopg
from psycopg.adapt import PyFormat, Transformer
from psycopg.pq import ExecStatus, TransactionStatus
from psycopg.pq.abc import PGresult

from onceward.storage.database import Row

Connection = psycopg.Connection[Any]
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)
_MOST_QUEUED = 1_000
_MOST_PREPARED = 256
_RUNS_BEFORE_PREPARING = 2
_RUNS_REMEMBERED = 4_096
# A plan kept from when a table was small would go on scanning all of it while it grows.
_SECONDS_A_PLAN = 1


class Pending:
    """A statement's result. Reading it sends the statement, if that has not been done."""

    __slots__ = ("_pipeline", "result")

    def __init__(self, pipeline: "Pipeline") -> None:
        self._pipeline = pipeline
        self.result: PGresult | None = None

    def _received(self) -> PGresult:
        if self.result is None:
            self._pipeline.flush()
        assert self.result is not None
        return self.result

    @property
    def rowcount(self) -> int:
        return self._received().command_tuples or 0

    def fetchall(self) -> list[Row]:
        result, loader = self._received(), self._pipeline.adapter
        if not result.ntuples:
            return []
        loader.set_pgresult(result)
        rows: list[Row] = loader.load_rows(0, result.ntuples, tuple)
        loader.set_pgresult(None)
        return rows


class _Statement(NamedTuple):
    query: bytes
    values: Sequence[Any]
    types: tuple[int, ...]
    formats: Sequence[Any]
    pending: Pending
    may_keep_plan: bool


class Pipeline:
    """A connection that queues statements until a result is needed.

    `connect` gives a connection, and whether it is a pooler's, which keeps no session.
    """

    def __init__(self, connect: Callable[[], tuple[Connection, bool]]) -> None:
        self._connect = connect
        self._queue: list[_Statement] = []
        self._names = (f"ow_{number}".encode() for number in count())
        self._failure: psycopg.Error | None = None
        self.in_transaction = self.writes = False
        self._has_begun = False  # whether the server has answered in this transaction
        self._open()

    def _open(self) -> None:
        self._connection, self.is_pooled = self._connect()
        self.adapter = Transformer(self._connection)
        self._prepared: dict[tuple[bytes, tuple[int, ...]], bytes] = {}
        self._runs = Counter[tuple[bytes, tuple[int, ...]]]()
        self._unread = 0  # batches whose replies nobody has waited for
        self._is_fresh = True
        self._plans_expire = 0.0

    @property
    def is_lost(self) -> bool:
        return self._connection.closed

    def begin(self, *, write: bool) -> None:
        self.in_transaction, self.writes, self._has_begun, self._failure = True, write, False, None
        # After waiting for a head row, a writer must see what its holder committed.
        self._enqueue(f"BEGIN ISOLATION LEVEL {'READ COMMITTED' if write else 'REPEATABLE READ READ ONLY'}")

    def execute(self, query: str, parameters: Sequence[Any] = ()) -> Pending:
        if len(self._queue) >= _MOST_QUEUED:
            self.flush()
        if self._prepared and self.writes and self.in_transaction and time.monotonic() >= self._plans_expire:
            self._plans_expire = time.monotonic() + _SECONDS_A_PLAN
            self._enqueue("DISCARD PLANS")
        return self._enqueue(query, parameters)

    def _enqueue(self, query: str, parameters: Sequence[Any] = ()) -> Pending:
        adapter, pending = self.adapter, Pending(self)
        values = adapter.dump_sequence(parameters, [PyFormat.AUTO] * len(parameters))
        types, formats = adapter.types or (), adapter.formats or ()
        # In a write, a stale plan for an array of keys could scan a table once for each of them.
        may_keep_plan = not self.writes or list not in map(type, parameters)
        self._queue.append(_Statement(query.encode(), values, types, formats, pending, may_keep_plan))
        return pending

    def commit(self) -> None:
        """Returns once the transaction is durable."""
        if not self._has_begun:
            self.flush()  # a batch with a COMMIT could not be sent again
        self.execute("COMMIT")
        self.flush()
        self.in_transaction = False

    def abandon(self) -> None:
        """Ends a transaction whose writes, if any, are not wanted. It does not wait for the server."""
        self._queue.clear()
        self.in_transaction = False
        if self._has_begun:
            self.execute("ROLLBACK")
            with self._exchanging():
                self._send(self._queue)
                self._queue = []
                self._unread += 1

    def flush(self) -> None:
        """Sends the queue, and waits for its results."""
        if self._failure:
            raise self._failure
        batch, self._queue = self._queue, []
        try:
            try:
                self._exchange(batch)
            except psycopg.OperationalError:
                # An idle connection dies with its server. Nothing has begun, so another is safe to try.
                if self._has_begun or self._is_fresh or not self.is_lost:
                    raise
                self._open()
                self._exchange(batch)
        except psycopg.Error as error:
            self._failure, self._has_begun = error, True
            raise
        self._has_begun, self._is_fresh = True, False

    def direct(self) -> Connection:
        """The driver's connection, for COPY and scripts, which a pipeline cannot carry."""
        if self._queue:
            self.flush()
        return self._connection

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def _exchanging(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.close()  # what is still on its way is unknown
            raise

    def _exchange(self, batch: list[_Statement]) -> None:
        with self._exchanging():
            expected = self._send(batch)
            for _ in range(self._unread):
                self._receive()
            self._unread, results = 0, self._receive()
            self._connection.pgconn.exit_pipeline_mode()
        for receiver, result in zip(expected, results, strict=True):
            if result.status == ExecStatus.FATAL_ERROR:
                # The server skipped the rest, and with it any statement that was to be prepared.
                self._prepared = {key: name for key, name in self._prepared.items() if key not in expected}
                raise psycopg.errors.error_from_result(result)
            if isinstance(receiver, Pending):
                receiver.result = result

    def _send(self, batch: list[_Statement]) -> list[object]:
        """Returns what each result is for: a `Pending`, or the key of a statement that is being prepared."""
        link, expected = self._connection.pgconn, list[object]()
        link.enter_pipeline_mode()
        for query, values, types, formats, pending, may_keep_plan in batch:
            key = query, types
            name = self._prepared.get(key) if may_keep_plan else None
            if may_keep_plan and name is None and self._is_worth_preparing(key):
                name = self._prepared[key] = next(self._names)
                link.send_prepare(name, query, types)
                expected.append(key)
            if name:
                link.send_query_prepared(name, values, formats)
            else:
                link.send_query_params(query, values, types, formats)
            expected.append(pending)
        link.pipeline_sync()
        while link.flush():
            # A server that cannot send its replies stops reading.
            self._wait(selectors.EVENT_READ | selectors.EVENT_WRITE)
        return expected

    def _is_worth_preparing(self, key: tuple[bytes, tuple[int, ...]]) -> bool:
        if self.is_pooled or len(self._prepared) >= _MOST_PREPARED:
            return False
        if len(self._runs) >= _RUNS_REMEMBERED:
            self._runs.clear()
        self._runs[key] += 1
        return self._runs[key] > _RUNS_BEFORE_PREPARING

    def _receive(self) -> list[PGresult]:
        """The results of one batch."""
        link, results = self._connection.pgconn, list[PGresult]()
        while True:
            while link.is_busy():
                self._wait(selectors.EVENT_READ)
            if (result := link.get_result()) is None:
                if link.transaction_status == TransactionStatus.UNKNOWN:
                    raise psycopg.OperationalError("the server closed the connection")
            elif result.status == ExecStatus.PIPELINE_SYNC:
                return results
            elif result.error_field(psycopg.pq.DiagnosticField.SEVERITY_NONLOCALIZED) == b"FATAL":
                raise psycopg.errors.error_from_result(result)
            else:
                results.append(result)

    def _wait(self, events: int) -> None:
        link = self._connection.pgconn
        with _Selector() as selector:
            selector.register(link.socket, events)
            selector.select()
        link.consume_input()
