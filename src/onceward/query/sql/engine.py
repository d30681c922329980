"""Takes a statement from its text to its rows."""

import pickle
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

from onceward.core import limits
from onceward.core.errors import InvalidInput
from onceward.core.filters import EVERYTHING, Filter, quoted
from onceward.core.results import Note
from onceward.core.times import TimeLike, parse_time
from onceward.core.values import check_text, check_whole, composed, nearest
from onceward.ledger.coverage import Coverage, coverage_of
from onceward.ledger.ledger import Ledger
from onceward.ledger.snapshot import Snapshot
from onceward.query.quoting import identifier
from onceward.query.schema import Schema
from onceward.query.sql import notes, state_tables
from onceward.query.sql.notes import Doubt, Parameters
from onceward.query.sql.rows import PLAIN_TYPES, Converter, Rows
from onceward.query.sql.statement import AS_REAL, Statement, check
from onceward.query.sql.tables import Copies, Copy, Step, whole_table
from onceward.query.sql.workers import DuckError, Worker, Workers
from onceward.views.state import names

MOST_ROWS = 1_000_000
MOST_COLUMNS = 1_000
_LOAD_SECONDS = 600
_PARSE_SECONDS = 30
_STATEMENTS_KEPT = 32
_COLUMNS_IN_AN_ERROR = 40
_OUT_OF_MEMORY = ("OutOfMemoryException", "MemoryError")
_UNSOUND = (*_OUT_OF_MEMORY, "FatalException", "InternalException", "Ended")
_UNKNOWN_COLUMN = re.compile(
    r'(?:Referenced column|does not have a column named) "(.*?)"(?: was)?(?: not found|\s|$)'
)


class _Checked(dict[str, Statement]):
    """A memory's last statements. They are an index, since their text may name what is later forgotten."""

    @property
    def nbytes(self) -> int:
        return 2_000 * len(self)


@dataclass(slots=True)
class _Prepared:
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
        text = composed(check_text(text, "the SQL", limits.QUESTION_CHARACTERS))
        if check_whole(max_rows, "max_rows", 1) > MOST_ROWS:
            raise InvalidInput(f"max_rows is {max_rows:,}; the limit is {MOST_ROWS:,}")
        parameters = _checked(parameters)
        with self._workers.lend() as worker:
            prepared = None
            try:
                statement = self._statement(worker, text)
                prepared = self._load(worker, statement, parameters, now, where)
                request = (prepared.copy.name, text, statement.rewritten, parameters, max_rows + 1)
                columns, batches = worker.request(self._workers.seconds, "run", *request)
            except DuckError as error:
                if error.args[0] in _UNSOUND:
                    worker.end()
                raise InvalidInput(self._explained(error, prepared)) from None
        return _rows(columns, [row for batch in batches for row in pickle.loads(batch)], max_rows, prepared)

    def _statement(self, worker: Worker, text: str) -> Statement:
        known = self._ledger.transactions.cache.of(self._ledger.name).parts.get("statements")
        if isinstance(known, _Checked) and (statement := known.get(text)):
            return statement
        return check(text, worker.request(_PARSE_SECONDS, "parse", text))

    def _load(
        self,
        worker: Worker,
        statement: Statement,
        parameters: Parameters,
        now: TimeLike | None,
        where: Filter,
    ) -> _Prepared:
        with self._ledger.snapshot() as snapshot:
            known = snapshot.index("statements", _Checked)
            known[statement.text] = statement
            if len(known) > _STATEMENTS_KEPT:
                del known[next(iter(known))]
            moment = snapshot.now if now is None else parse_time(now, snapshot.zone, "now")
            copy = snapshot.index("copies", Copies).of(worker, snapshot.timezone, where)
            prepared = _Prepared(copy, coverage_of(snapshot, where))
            schema = Schema(snapshot)
            paths = _paths_read(schema, statement)
            for table in {read.table for read in statement.reads} - {"events"}:
                self._add_table(prepared, snapshot, table, statement, parameters, where)
            try:
                macros = copy.macros(
                    moment if statement.reads_clock else None, real=bool(statement.rewritten)
                )
                prepared.steps[:0] = [*copy.open(snapshot.timezone), *macros]
                if statement.reads_of("events"):
                    prepared.steps += copy.catch_up(schema, where, paths)
                    prepared.doubts += notes.about_events(statement, parameters, schema, where, copy.mask)
                    prepared.columns["events"] = schema.names.values()
            except BaseException:
                worker.end()  # the copy now says that it has what it was never sent
                raise
        try:
            if prepared.steps:
                worker.request(_LOAD_SECONDS, "load", copy.name, prepared.steps)
        except DuckError:
            worker.end()
            raise
        return prepared

    def _add_table(
        self,
        prepared: _Prepared,
        snapshot: Snapshot,
        name: str,
        statement: Statement,
        parameters: Parameters,
        where: Filter,
    ) -> None:
        if name == "operations":
            table = state_tables.table_of(name, self._operations(snapshot), [])
        else:
            subject, fact_field = (
                _pinned(statement, name, column, parameters) for column in ("subject", "field")
            )
            table = state_tables.fact_table(snapshot, name, where, subject, fact_field)
            if not table.rows and not where:
                prepared.doubts += [(True, note) for note in names.doubts(snapshot, subject, fact_field)]
        prepared.steps += whole_table(name, table.types, table.rows, snapshot.zone)
        prepared.doubts += notes.about_table(name, table, statement, parameters)
        prepared.columns[name] = list(table.types)

    def _explained(self, error: DuckError, prepared: _Prepared | None) -> str:
        kind, message = error.args
        limit = f"{self._workers.most_bytes // 2**20:,} MiB"
        if kind in _OUT_OF_MEMORY:
            return f"the SQL needs more memory than its limit of {limit}; ask for fewer rows or columns"
        if kind == "Ended":
            return (
                f"the SQL could not be finished, perhaps for want of memory (the limit is {limit}): {message}"
            )
        message = " ".join(re.split(r"\n\nLINE|\n\tCandidate", message)[0].split()).replace(AS_REAL, "median")
        if prepared and (unknown := _UNKNOWN_COLUMN.search(message)):
            return _no_such_column(unknown[1], prepared.columns)
        if "VARCHAR" in message and "explicit" in message:
            message += (
                " Use try_cast(x as double) for text that holds numbers, or strptime(x, format) for times."
            )
        return f"the SQL failed: {message}"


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


def _pinned(statement: Statement, table: str, column: str, parameters: Parameters) -> str | None:
    """The one value of the column that every read of the table asks for, if there is one."""
    asked = [
        next(
            (
                notes.operands(c, parameters)[0]
                for c in read.required
                if c.column[-1] == column and c.op == "eq"
            ),
            None,
        )
        for read in statement.reads_of(table)
    ]
    return asked[0] if isinstance(asked[0], str) and asked.count(asked[0]) == len(asked) else None


def _no_such_column(name: str, tables: Mapping[str, Iterable[str]]) -> str:
    columns = {table: list(names)[:2_000] for table, names in tables.items()}
    guess = nearest(name, (column for names in columns.values() for column in names), cutoff=0.6)
    hint = f"did you mean {identifier(guess)}? " if guess and guess.lower() != name.lower() else ""
    listed = "; ".join(
        f"{table} has {', '.join(map(identifier, names[:_COLUMNS_IN_AN_ERROR]))}"
        + " and more" * (len(names) > _COLUMNS_IN_AN_ERROR)
        for table, names in columns.items()
    )
    listed = listed or "the SQL reads no table"
    return f"there is no column {quoted(name)} here; {hint}{listed}. Text goes in single quotes"


def _rows(
    columns: list[tuple[str, str]], rows: list[tuple[Any, ...]], max_rows: int, prepared: _Prepared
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
    names = tuple(
        re.sub(rf"\b{AS_REAL}\(([^()]*)\)", r"\1", name).replace(AS_REAL + "(", "(") for name, _ in columns
    )
    exact = not any(spoils for spoils, _ in doubts)
    return Rows(names, rows, exact, prepared.coverage, tuple(dict.fromkeys(note for _, note in doubts)))
