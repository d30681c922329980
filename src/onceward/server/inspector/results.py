"""A result as a person explores it: its table and chart, and the ways to the rows behind it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import Any

from onceward.core.conditions import Condition
from onceward.core.errors import InvalidInput
from onceward.core.filters import Filter
from onceward.core.keywords import FILTER_KEYS
from onceward.core.queries import BUCKETS, Query, columns_of
from onceward.core.times import from_micros, parse_time, to_micros
from onceward.core.values import check_keys, is_number
from onceward.query.result import Result
from onceward.query.sql.rows_read import RowsRead
from onceward.server.endpoints.questions import SqlResult
from onceward.server.inspector import charts
from onceward.server.inspector.endpoints.timeline import column_test
from onceward.server.inspector.formatting import filter_in_address, readable
from onceward.server.inspector.visit import Visit
from onceward.views.statistics.buckets import bucket_of

# These give a figure for a set of events. The others pick events by their order, or read the state.
_AGGREGATES = ("count", "distinct", "sum", "min", "max", "mean", "rate", "none")
_DATE = re.compile(r"\d{4}-\d\d(-\d\d(T.+)?)?")
_MOST_COLUMNS_CHARTED = 4
_LARGEST_CHARTED = 1e300  # so that a scale does not overflow


@dataclass(frozen=True, slots=True)
class ResultTable:
    """Rows, each perhaps with a link. A last column of figures has a `chart` over time, or else `bars`."""

    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]
    links: Sequence[str | None]
    chart: charts.Chart | None = None
    bars: Sequence[charts.Extent | None] = ()


@dataclass(frozen=True, slots=True)
class Explored:
    """A result, with the ways to the rows behind it.

    `covered` chooses the events that a typed query takes in, and `read` the rows of a statement.

    `sql` is the address of its statement, as the query of the page `sql`.
    """

    result: Result
    table: ResultTable | None
    covered: Filter | None
    read: RowsRead | None
    sql: dict[str, Any] | None


async def explored(visit: Visit, result: Result) -> Explored:
    query, value, table = result.query, result.value, None
    if query.op == "sql":
        address = {"sql": query.sql, "filter": filter_in_address(query.filter), **visit.given("now")}
        there = visit.at("sql", **address)
        read = await rows_behind(there, query.sql or "")
        if isinstance(value, list) and value:
            # Only the statement knows what its columns are called.
            found = await run(there, query.sql or "", len(value))
            table = statement_table(visit, found, read)
        return Explored(result, table, None, read, address)
    covered = _covered(query)
    if isinstance(value, dict) and value and query.by and covered is not None:
        links = [_group_link(visit, query, covered, group) for group in value]
        figure = f"{query.op} of {query.field}" if query.field else query.op
        labels = [
            parse_time(group, visit.zone, "a group") if query.by == "hour" else group for group in value
        ]
        table = _table(visit, (query.by, figure), list(zip(labels, value.values(), strict=True)), links)
    return Explored(result, table, covered, None, {"sql": result.sql} if result.sql else None)


async def rows_behind(visit: Visit, statement: str) -> RowsRead | None:
    """Finds the rows that a statement reads, or None if they cannot be selected on their own."""
    read: RowsRead | None = await visit.call("get_rows_read", statement=statement)
    try:
        if read and read.tests:
            await run(visit, f"{read.sql} limit 0", 1)
    except InvalidInput:
        return None
    return read


def _covered(query: Query) -> Filter | None:
    if query.op not in (*_AGGREGATES, "only", "nth"):
        return None
    # An event with no value to add up or to group by has no part in the figure.
    columns = filter(None, columns_of(query))
    return query.filter & Filter(tuple(Condition(column, "exists", True) for column in columns))


def _group_link(visit: Visit, query: Query, covered: Filter, group: Any) -> str:
    if query.by in BUCKETS:
        start = parse_time(group + "-01-01"[len(group) - 4 :], visit.zone, "a group")
        _, since, until = bucket_of(to_micros(start), query.by, visit.zone)
        own = Filter(since=from_micros(since), until=from_micros(until))
    else:
        own = Filter((Condition(columns_of(query)[1] or "", "eq", group),))
    return visit.link("timeline", filter=filter_in_address(covered & own))


def statement_table(visit: Visit, found: SqlResult, read: RowsRead | None) -> ResultTable:
    """A row leads to the event that it names."""
    name = (read.id_column if read else None) or "id"
    ids = [row[found.columns.index(name)] if name in found.columns else None for row in found.rows]
    links = [visit.link("event", id=id) if isinstance(id, str) else None for id in ids]
    return _table(
        visit, [name.replace("count_star()", "count(*)") for name in found.columns], found.rows, links
    )


def _table(
    visit: Visit, columns: Sequence[str], rows: Sequence[Sequence[Any]], links: Sequence[str | None]
) -> ResultTable:
    labels, figures = [row[0] for row in rows], [row[-1] for row in rows]
    known = [float(each) for each in figures if is_number(each) or isinstance(each, Decimal)]
    if not (
        2 <= len(columns) <= _MOST_COLUMNS_CHARTED
        and 2 <= len(known) == len(figures) - figures.count(None)
        and max(map(abs, known)) < _LARGEST_CHARTED
        and len(set(map(repr, labels))) == len(labels)
    ):
        return ResultTable(columns, rows, links)
    values = [None if each is None else float(each) for each in figures]
    days = [day for label in labels if (day := _day_number(label)) is not None]
    if len(days) < len(labels):
        return ResultTable(columns, rows, links, bars=charts.extents(values))
    bars = []
    for label, value, link in zip(labels, values, links, strict=True):
        said = readable(label, visit.zone)
        title = f"{said}: {readable(value, visit.zone, grouped=True)}"
        bars.append(charts.Bar(said, title, [] if value is None else [value], link))
    return ResultTable(columns, rows, links, charts.series(bars, days))


def _day_number(label: Any) -> float | None:
    """Places a label in time, in days, or returns None if it is no time."""
    if isinstance(label, str) and _DATE.fullmatch(label):
        try:
            label = datetime.fromisoformat(label + ("-01" if len(label) == len("2026-03") else ""))
        except ValueError:
            return None
    if type(label) is date:
        label = datetime.combine(label, time())
    if not isinstance(label, datetime):
        return None
    return (label - datetime(2000, 1, 1, tzinfo=label.tzinfo and UTC)).total_seconds() / 86_400


async def run(visit: Visit, statement: str, max_rows: int) -> Any:
    """A statement's rows, under the filter and at the moment that the address gives."""
    if not isinstance(where := visit.filter, dict):
        raise InvalidInput("the filter in this address is no JSON object")
    check_keys(where, FILTER_KEYS, "a filter")
    return await visit.call("run_sql", statement=statement, max_rows=max_rows, **visit.given("now"), **where)


def timeline_arguments(visit: Visit) -> dict[str, Any]:
    tests = {name: text for name, text in visit.query.items() if column_test(name)}
    return {"tests": tests, "filter": visit.filter, **visit.given("contains", "since", "until")}
