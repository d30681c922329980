"""Runs a statement on the operations of many memories."""

from collections.abc import Callable, Collection
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any, NamedTuple

from onceward.core.errors import InvalidInput
from onceward.core.filters import EVERYTHING
from onceward.core.times import TimeLike, parse_time
from onceward.ledger.coverage import Coverage
from onceward.query.sql import notes, state_tables
from onceward.query.sql.engine import Invocation, Prepared, checked_call, execute, parsed, pinned
from onceward.query.sql.errors import explained
from onceward.query.sql.notes import Parameters
from onceward.query.sql.rows import Rows
from onceward.query.sql.statement import Statement
from onceward.query.sql.tables import Copy, whole_table
from onceward.query.sql.workers import DuckError, Worker, Workers

_TABLE = "operations"


class Bounds(NamedTuple):
    """What the WHERE of a statement plainly asks for, so that an index can leave out the rest."""

    memory: str | None = None
    action: str | None = None
    status: str | None = None
    since: datetime | None = None


def run_on_operations(
    workers: Workers,
    read: Callable[[Bounds], list[dict[str, Any]]],
    actions_like: Callable[[str], Collection[str]],
    text: str,
    parameters: Parameters,
    max_rows: int,
    now: TimeLike,
) -> Rows:
    call = checked_call(text, parameters, max_rows, now, EVERYTHING)
    with workers.lend() as worker:
        columns: dict[str, Any] = {}
        try:
            statement = parsed(workers, worker, call.text)
            if others := sorted({each.table for each in statement.reads} - {_TABLE}):
                raise InvalidInput(f"across a store the only table is {_TABLE}; {others[0]} is a memory's")
            bounds = _bounds(statement, call.parameters)
            columns[_TABLE] = list(state_tables.STORE_OPERATIONS)
            run = partial(_run, workers, worker, statement, call, actions_like)
            try:
                return run(read(bounds) if statement.reads else [])
            except DuckError as error:
                if not (error.is_about_names and any(bounds)):
                    raise
            # The type of `arguments` comes from the rows, and the few that match do not give it.
            return run(read(Bounds()))
        except DuckError as error:
            if error.leaves_worker_unsound:
                worker.end()
            raise InvalidInput(explained(error, columns, workers.most_bytes)) from None


def _run(
    workers: Workers,
    worker: Worker,
    statement: Statement,
    call: Invocation,
    actions_like: Callable[[str], Collection[str]],
    rows: list[dict[str, Any]],
) -> Rows:
    table = state_tables.operation_table(rows, statement.names, state_tables.STORE_OPERATIONS)
    first, last = (rows[0]["ts"], rows[-1]["ts"]) if rows else (None, None)
    prepared = Prepared(Copy(worker), Coverage(None, None, first, last, len(rows), 0))
    prepared.steps += prepared.copy.open("UTC", parse_time(call.now, UTC, "now"))
    prepared.steps += whole_table(_TABLE, table.types, rows, UTC)
    prepared.doubts += notes.about_table(_TABLE, table, statement, call.parameters, actions_like)
    return execute(workers, worker, statement, call, prepared)


def _bounds(statement: Statement, parameters: Parameters) -> Bounds:
    if len(statement.reads) != 1:
        return Bounds()
    # An index knows a name only as it was stored, and SQL knows it with its accents composed.
    names = (pinned(statement, _TABLE, column, parameters) for column in ("memory", "action", "status"))
    memory, action, status = (
        name if name and name.isascii() and name.isprintable() else None for name in names
    )
    # A day's margin, since a cast to a type without a zone may drop a time's offset.
    since = notes.bounds_of(statement.reads[0], parameters, UTC).since
    return Bounds(memory, action, status, since and since - timedelta(days=1))
