"""`ask`, the window, recall, statistics and SQL. A question travels in a body, which proxies do not log."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Unpack

from onceward.context import Answer
from onceward.core.keywords import FilterKeys
from onceward.core.messages import FormName
from onceward.core.results import Note, to_plain
from onceward.ledger.coverage import Coverage
from onceward.query.description import SchemaText
from onceward.query.result import Result
from onceward.server.endpoint import Call, Effect, Endpoints
from onceward.server.endpoints.arguments import Budget, Json, Time, says
from onceward.views.recall import Recalled
from onceward.views.statistics import Statistic
from onceward.views.window import Window

endpoint = Endpoints("reading")
_Thorough = Annotated[bool, says("spend more time for a better ranking")]
_Also = Annotated[
    list[str], says("other memories to search too, whole; the token must be allowed to read each")
]
_By = Annotated[str, says("group by a field, or by hour, day, week, month or year")]
_Field = Annotated[str, says("a dotted path in `data`, or kind, role, actor, thread, subject or tags")]
_Filter = Annotated[Json, says("a filter")]
# Fewer than in Python: a reply is built whole, in the server's own memory.
MOST_ROWS = 100_000


@dataclass(frozen=True, slots=True)
class SqlResult:
    """A statement's rows. `value` is the only cell, else the only column's cells, else the rows."""

    columns: tuple[str, ...]
    rows: list[tuple[Any, ...]]
    value: Any
    exact: bool
    coverage: Coverage
    notes: tuple[Note, ...]


@endpoint("POST /ask", "read")
def ask(
    call: Call,
    question: Annotated[str, says("in plain English")],
    tokens: Budget = 2_000,
    now: Time | None = None,
    thorough: _Thorough = False,
    also: _Also | None = None,
    **where: Unpack[FilterKeys],
) -> Answer:
    """Answer a question exactly where a mechanism settles it, and pack context for a prompt."""
    return call.memory.ask(
        question, tokens=tokens, now=now, thorough=thorough, also=call.shared(also), **where
    )


@endpoint("POST /recall", "read")
def recall(
    call: Call,
    query: Annotated[str, says("words, a question or an id")],
    k: Annotated[int, says("how many events", ge=1, le=1_000)] = 10,
    thorough: _Thorough = False,
    lexical: Annotated[bool, says("search by words alone, with no model")] = False,
    now: Time | None = None,
    also: _Also | None = None,
    **where: Unpack[FilterKeys],
) -> Recalled:
    """Find the events that are most relevant to a query, among those that pass the filter."""
    return call.memory.recall(
        query, k=k, thorough=thorough, lexical=lexical, now=now, also=call.shared(also), **where
    )


@endpoint("POST /window", "read")
def window(
    call: Call,
    tokens: Budget = 2_000,
    form: Annotated[FormName | None, says("of the messages; by default the one that they came in")] = None,
    **where: Unpack[FilterKeys],
) -> Window:
    """Read the newest turns that fit a budget, oldest first."""
    return call.memory.window(tokens=tokens, form=form, **where)


@endpoint("POST /count", "read")
def count(call: Call, by: _By | None = None, **where: Unpack[FilterKeys]) -> Statistic:
    """Count the matching events, over the whole history."""
    return call.memory.count(by=by, **where)


def _is_sql(arguments: Mapping[str, Any]) -> bool:
    return isinstance(query := arguments.get("query"), dict) and query.get("op") == "sql"


@endpoint("POST /query", "read", runs_sql=_is_sql)
def run_query(
    call: Call, query: Annotated[Json, says('such as {"op": "mean", "field": "bar", "by": "day"}')]
) -> Result:
    """Run a typed query: any statistic, a question about state, or an answer's `reading`."""
    return call.memory.query(query)


@endpoint("POST /sql", "read", Effect.SQL)
def run_sql(
    call: Call,
    statement: Annotated[str, says("one SELECT, in DuckDB's dialect")],
    parameters: Annotated[
        list[Any] | Json | None, says("the values of its ? in order, or of its $names")
    ] = None,
    max_rows: Annotated[int, says("the most rows to give", ge=1, le=MOST_ROWS)] = 1_000,
    now: Time | None = None,
    **where: Unpack[FilterKeys],
) -> SqlResult:
    """Run a SELECT on the tables `events`, `facts`, `fact_versions` and `operations`.

    A filter confines `events` to its matches, and the facts to its subjects. Where SQL is switched off, the
    error is `denied`.
    """
    found = call.memory.sql(statement, parameters or (), max_rows=max_rows, now=now, **where)
    return SqlResult(found.columns, found.rows, found.value, found.exact, found.coverage, found.notes)


@endpoint("POST /sql/schema", "read")
def sql_schema(call: Call, tokens: Budget = 600, **where: Unpack[FilterKeys]) -> SchemaText:
    """Describe the tables and columns, with their types and commonest values, also as text for a prompt."""
    return call.memory.schema(tokens=tokens, **where)


@endpoint("GET /statistics", "read")
def list_statistics(call: Call) -> dict[str, Json]:
    """List the declared statistics, each with its query."""
    return {name: to_plain(query) for name, query in call.memory.stats.declarations().items()}


@endpoint("GET /statistics/{name}", "read")
def get_statistic(call: Call, name: str, at: Time | None = None) -> Statistic:
    """Read a declared statistic without a scan; with `at`, only the bucket that holds that time."""
    return call.memory.stats.declared(name, at=at)


@endpoint("PUT /statistics/{name}", "admin", Effect.STEPS)
def declare_statistic(
    call: Call,
    name: str,
    op: Literal["count", "pairs", "sum", "mean"] = "count",
    field: _Field | None = None,
    by: _By | None = None,
    then: _Filter | None = None,
    within: _Filter | None = None,
    **where: Unpack[FilterKeys],
) -> Statistic:
    """Keep a statistic running, so that it is read without a scan and outlives retention."""
    return call.memory.stats.declare(name, op, field, by=by, then=then, within=within, **where)


@endpoint("DELETE /statistics/{name}", "admin", Effect.WRITE)
def drop_statistic(call: Call, name: str) -> None:
    """Stop keeping a declared statistic."""
    call.memory.stats.drop(name)
