"""Takes a statement from its text to its rows."""

import pickle
import re
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

from onceward.core import limits
from onceward.core.errors import InvalidInput
from onceward.core.filters import EVERYTHING, Filter
from onceward.core.results import Note
from onceward.core.times import TimeLike, parse_time
from onceward.core.values import check_text, check_whole, composed
from onceward.ledger.coverage import Coverage, coverage_of
from onceward.ledger.ledger import Ledger
from onceward.ledger.snapshot import Snapshot
from onceward.query.schema import Schema
from onceward.query.sql import functions, notes, state_tables
from onceward.query.sql.errors import explained
from onceward.query.sql.notes import Doubt, Parameters
from onceward.query.sql.rows import PLAIN_TYPES, Converter, Rows
from onceward.query.sql.statement import Statement, check
from onceward.query.sql.tables import Copies, Copy, Step, whole_table
from onceward.query.sql.workers import DuckError, Worker, Workers
from onceward.views.state import names

MOST_ROWS = 1_000_000
MOST_COLUMNS = 1_000
_LOAD_SECONDS = 600
# A new worker is still starting when it is first asked to parse.
_LEAST_PARSE_SECONDS = 5
_STATEMENTS_KEPT = 32
_WIDENED = re.compile(rf"\b(?:{'|'.join(functions.INTERPOLATING.values())})(?:\(([^()]*)\)|(?=\())")


class _Checked(dict[str, Statement]):
    """A memory's last statements. They are an index, since their text may name what is later forgotten."""

    @property
    def nbytes(self) -> int:
        return 2_000 * len(self)

    def keep(self, text: str, statement: Statement) -> None:
        self[text] = statement
        if len(self) > _STATEMENTS_KEPT:
            del self[next(iter(self))]


class _Crowded(Exception):
    """A worker ran out of memory while it also held the tables of other memories or filters."""


class Invocation(NamedTuple):
    text: str
    parameters: Parameters
    max_rows: int
    now: TimeLike | None
    where: Filter


@dataclass(slots=True)
class Prepared:
    """All that a statement needs of its snapshot, which is closed before the statement runs."""

    copy: Copy
    coverage: Coverage
    columns: dict[str, Iterable[str]] = field(default_factory=dict)
    steps: list[Step] = field(default_factory=list)
    doubts: list[Doubt] = field(default_factory=list)


class SqlEngine:
    def __init__(self, ledger: Ledger, workers: Workers, operations: state_tables.OperationRows) -> None:
        self._ledger = ledger
        self._workers = workers
        self._operations = operations

    @property
    def enabled(self) -> bool:
        return self._workers.enabled

    def run(
        self,
        text: str,
        parameters: Parameters = (),
        *,
        max_rows: int = 1000,
        now: TimeLike | None = None,
        where: Filter = EVERYTHING,
    ) -> Rows:
        call = checked_call(text, parameters, max_rows, now, where)
        try:
            return self._attempt(call)
        except _Crowded:
            return self._attempt(call, is_last=True)

    def _attempt(self, call: Invocation, *, is_last: bool = False) -> Rows:
        with self._workers.lend(new=is_last) as worker:
            prepared = None
            try:
                statement = self._statement(worker, call.text)
                prepared = self._prepare(worker, statement, call)
                return execute(self._workers, worker, statement, call, prepared)
            except DuckError as error:
                if error.leaves_worker_unsound:
                    worker.end()
                if error.is_out_of_memory and len(worker.connections) > 1 and not is_last:
                    raise _Crowded from None
                raise InvalidInput(
                    explained(error, prepared.columns if prepared else {}, self._workers.most_bytes)
                ) from None

    def _statement(self, worker: Worker, text: str) -> Statement:
        known = self._ledger.transactions.cache.peek(self._ledger.name, "statements")
        if isinstance(known, _Checked) and (statement := known.get(text)):
            return statement
        return parsed(self._workers, worker, text)

    def _prepare(self, worker: Worker, statement: Statement, call: Invocation) -> Prepared:
        where, parameters = call.where, call.parameters
        with ExitStack() as on_failure:
            with self._ledger.snapshot() as snapshot:
                snapshot.index("statements", _Checked).keep(call.text, statement)
                now = snapshot.now if call.now is None else parse_time(call.now, snapshot.zone, "now")
                schema = Schema(snapshot)
                paths = _paths_read(schema, statement)
                copy = snapshot.index("copies", Copies).of(worker, snapshot.timezone, where)
                prepared = Prepared(copy, coverage_of(snapshot, where))
                for table in sorted({read.table for read in statement.reads} - {"events"}):
                    self._add_table(prepared, snapshot, table, statement, parameters, where)
                # From here on the copy says that it has what it has not been sent yet.
                on_failure.callback(worker.end)
                prepared.steps[:0] = copy.open(snapshot.timezone, now if statement.reads_clock else None)
                if statement.reads_of("events"):
                    prepared.steps += copy.catch_up(schema, where, paths)
                    prepared.doubts += notes.about_events(statement, parameters, schema, where, copy.mask)
                    prepared.columns["events"] = schema.names.values()
            on_failure.pop_all()
        return prepared

    def _add_table(
        self,
        prepared: Prepared,
        snapshot: Snapshot,
        name: str,
        statement: Statement,
        parameters: Parameters,
        where: Filter,
    ) -> None:
        if name == "operations":
            table = state_tables.operation_table(self._operations(snapshot), statement.names)
        elif name == "occurrences":
            table = state_tables.occurrence_table(snapshot, where)
        else:
            subject, fact_field = (
                pinned(statement, name, column, parameters) for column in ("subject", "field")
            )
            table = state_tables.fact_table(snapshot, name, where, subject, fact_field)
            if not table.rows and not where:
                prepared.doubts += [(True, note) for note in names.doubts(snapshot, subject, fact_field)]
        prepared.steps += whole_table(name, table.types, table.rows, snapshot.zone)
        prepared.doubts += notes.about_table(name, table, statement, parameters)
        prepared.columns[name] = list(table.types)


def checked_call(
    text: str, parameters: Parameters, max_rows: int, now: TimeLike | None, where: Filter
) -> Invocation:
    text = composed(check_text(text, "the SQL", limits.QUESTION_CHARACTERS))
    if check_whole(max_rows, "max_rows", 1) > MOST_ROWS:
        raise InvalidInput(f"max_rows is {max_rows:,}; the limit is {MOST_ROWS:,}")
    return Invocation(text, _checked(parameters), max_rows, now, where)


def parsed(workers: Workers, worker: Worker, text: str) -> Statement:
    seconds = max(workers.seconds, _LEAST_PARSE_SECONDS)
    return check(
        text,
        lambda text: worker.request((seconds, "parse", text)),
        lambda tree: worker.request((seconds, "unparse", tree)),
    )


def execute(
    workers: Workers, worker: Worker, statement: Statement, call: Invocation, prepared: Prepared
) -> Rows:
    name = prepared.copy.name
    worker.connections.add(name)
    load = [(_LOAD_SECONDS, "load", name, prepared.steps)] if prepared.steps else []
    run = (workers.seconds, "run", name, statement.text, call.parameters, call.max_rows + 1)
    columns, batches = worker.request(*load, run)
    return _rows(columns, [row for batch in batches for row in pickle.loads(batch)], call.max_rows, prepared)


def _checked(parameters: Parameters) -> Parameters:
    if isinstance(parameters, Mapping):
        return {
            check_text(name, "a parameter's name"): _parameter(value) for name, value in parameters.items()
        }
    if not isinstance(parameters, list | tuple):
        raise InvalidInput(f"parameters must be a list or a mapping, not {type(parameters).__name__}")
    return list(map(_parameter, parameters))


def _parameter(value: Any) -> Any:
    if isinstance(value, list | tuple) and not any(isinstance(item, list | tuple) for item in value):
        return list(map(_parameter, value))
    if type(value) is str:
        return composed(check_text(value, "a parameter"))
    if value is None or type(value) in (bool, int, float, Decimal, date, datetime, time, timedelta):
        return value
    raise InvalidInput(
        f"a parameter must be text, a number, a truth, a time or a list of them, not {type(value).__name__}"
    )


def _paths_read(schema: Schema, statement: Statement) -> list[str]:
    if any(read.takes_all_columns for read in statement.reads_of("events")):
        paths = list(schema.names)
    else:
        paths = [path for name in statement.names if (path := schema.path_named(name))]
    if len(paths) > MOST_COLUMNS:
        raise InvalidInput(
            f"the SQL reads {len(paths):,} columns; the limit is {MOST_COLUMNS:,}, so name those you need"
        )
    return paths


def pinned(statement: Statement, table: str, column: str, parameters: Parameters) -> str | None:
    """The one value of the column that every read of the table asks for, if there is one."""
    asked = []
    for read in statement.reads_of(table):
        equal = [c for c in read.required if c.column == (column,) and c.op == "eq"]
        asked.append(notes.operands(equal[0], parameters)[0] if equal else None)
    return asked[0] if isinstance(asked[0], str) and asked.count(asked[0]) == len(asked) else None


def _rows(
    columns: list[tuple[str, str]], rows: list[tuple[Any, ...]], max_rows: int, prepared: Prepared
) -> Rows:
    doubts = prepared.doubts
    if len(rows) > max_rows:
        del rows[max_rows:]
        doubts.append(
            (True, Note("cut", f"only the first {max_rows:,} rows are given; group them, or raise max_rows"))
        )
    if not PLAIN_TYPES.issuperset(type for _, type in columns):
        convert = Converter()
        rows = [tuple(map(convert, row)) for row in rows]
        if convert.not_finite:
            message = f"{convert.not_finite:,} values are not finite, as after dividing by 0, and are NULL"
            doubts.append((True, Note("not-finite", message)))
    names = tuple(_WIDENED.sub(r"\1", name) for name, _ in columns)
    exact = not any(spoils for spoils, _ in doubts)
    return Rows(names, rows, exact, prepared.coverage, tuple(dict.fromkeys(note for _, note in doubts)))
