"""A typed query about events, as SQL that gives the same value.

Groups come as rows of two columns, where the typed query gives a mapping.
"""

from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

from onceward.core.filters import (
    EVERYTHING,
    RANGES,
    Condition,
    Contains,
    Filter,
    ItemJoin,
    column_named,
    is_number,
    paths_above,
)
from onceward.core.queries import BUCKETS, RATE_UNITS, Query
from onceward.core.times import parse_time
from onceward.core.values import composed
from onceward.ledger.snapshot import Snapshot
from onceward.query.column_types import TEXT, Type, as_text
from onceward.query.quoting import identifier, literal
from onceward.query.schema import Schema

_SIGNS = {"gt": ">", "gte": ">=", "lt": "<", "lte": "<="}
_FORMATS = {"day": "%Y-%m-%d", "week": "%Y-%m-%d", "month": "%Y-%m", "year": "%Y"}
_MISSING = Type("integer")


class Untranslatable(Exception):
    """The query reaches into a column that SQL holds as plain JSON, or asks for events that it leaves out."""


class Values(NamedTuple):
    """An expression for the values at a path: one of `type`, or with `many` a list of them."""

    sql: str
    type: Type
    many: bool = False


def joined(tests: Sequence[str]) -> str:
    return f" where {' and '.join(tests)}" if tests else ""


def bucket_sql(unit: str, time: str = "ts") -> str:
    """The label of the hour, day, week, month or year that holds a time."""
    if unit == "hour":
        offset = f"replace(regexp_replace(strftime({time}, '%z'), '^(...)$', '\\1:00'), '+00:00', 'Z')"
        return f"strftime({time}, '%Y-%m-%dT%H:00:00') || {offset}"
    start = f"date_trunc('week', {time})" if unit == "week" else time
    return f"strftime({start}, '{_FORMATS[unit]}')"


def contains_sql(part: Contains, text: str = "text") -> str:
    if part.mode == "cased":
        return f"contains({text}, {literal(part.text)})"
    wanted = literal(composed(part.text).lower())
    if part.mode == "any":
        return f"contains(lower({text}), {wanted})"
    return rf"regexp_matches(lower({text}), '(^|[^\pL\pN_])' || regexp_escape({wanted}) || '($|[^\pL\pN_])')"


class Translator:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot

    @cached_property
    def schema(self) -> Schema:
        return Schema(self._snapshot)

    def statement(self, query: Query, *, is_empty: bool = False) -> str | None:
        """None where SQL cannot say it. With `is_empty`, a statement that finds no row gives NULL."""
        try:
            if any(where and where.asks_for_facts for where in (query.filter, query.then, query.within)):
                raise Untranslatable
            if query.op in ("get", "only", "nth", "before", "after"):
                sql = self._event(query)
            elif query.op == "pairs":
                return self._pairs(query)
            else:
                sql = self._aggregate(query)
        except Untranslatable:
            return None
        return f"select ({sql})" if is_empty else sql

    def confined(self, statement: str, where: Filter) -> str:
        """A statement that sees only the events that pass the filter."""
        try:
            events = f"select * from events{joined(self.tests(where))}"
        except Untranslatable:
            return statement
        return f"with events as ({events}) select * from (\n{statement.strip().rstrip(';')}\n)"

    def time(self, moment: datetime) -> str:
        return literal(moment.astimezone(self._snapshot.zone))

    # Filters.

    def tests(self, where: Filter, join: ItemJoin | None = None) -> list[str]:
        join = join or self._snapshot.item_join(where)
        tests = [self._test(condition) for condition in where.without(join.conditions).conditions]
        tests += self._item_tests(join, join.conditions, {})
        tests += map(contains_sql, where.contains)
        bounds = ((">=", where.since), ("<", where.until))
        tests += [f"ts {sign} {self.time(bound)}" for sign, bound in bounds if bound]
        return tests + [f"seq > {where.after_seq}"] * bool(where.after_seq)

    def _item_tests(
        self, join: ItemJoin, conditions: Sequence[Condition], items: dict[str, str]
    ) -> list[str]:
        """`items` holds the name that stands for one item of each list that has been entered."""
        lists: dict[str | None, list[Condition]] = {}
        for condition in conditions:
            lists.setdefault(self._next_list(condition.column, join, items), []).append(condition)
        tests = [self._test(condition, items) for condition in lists.pop(None, ())]
        for path, inner in lists.items():
            assert path is not None
            name = f"item{len(items) + 1}"
            passes = " and ".join(self._item_tests(join, inner, items | {path: name}))
            tests.append(f"len(list_filter({self._items(path, items)}, lambda {name}: {passes})) > 0")
        return tests

    def _next_list(self, column: str, join: ItemJoin, items: dict[str, str]) -> str | None:
        shared = (path for path in paths_above(column) if path in join.paths and path not in items)
        return next(
            (path for path in shared if self.schema.steps(path) and self.schema.type_of(path).item), None
        )

    def _items(self, path: str, items: dict[str, str]) -> str:
        """A list's items. An event with none has one that lacks every field."""
        found = self.values(path, items).sql
        return f"if(len({found}) > 0, {found}, [null])"

    def _test(self, condition: Condition, items: dict[str, str] | None = None) -> str:
        if condition.op == "exists":
            paths = (
                self.schema.value_paths(condition.column) if "." in condition.column else [condition.column]
            )
            held = [self.values(path, items) for path in paths]
            any_held = [
                f"coalesce(list_count({v.sql}), 0) > 0" if v.many else f"{v.sql} is not null" for v in held
            ]
            test = f"({' or '.join(any_held)})" if any_held[1:] else "".join(any_held) or "false"
            return test if condition.value else f"not ({test})"
        values = self.values(condition.column, items)
        cell = "x" if values.many else values.sql
        if condition.op in RANGES:
            test = _in_range(cell, values.type, condition)
        else:
            named = [text for value in condition.named if (text := self._literal(value, values.type))]
            if len(named) == 1 and condition.op == "ne" and not values.many:
                return f"{cell} is distinct from {named[0]}"
            if len(named) == 1 and condition.op == "eq" and values.many:
                return f"list_contains({values.sql}, {named[0]})"
            test = (
                f"{cell} in ({', '.join(named)})"
                if named[1:]
                else f"{cell} = {named[0]}"
                if named
                else "false"
            )
        test = f"len(list_filter({values.sql}, lambda x: {test})) > 0" if values.many else test
        return f"({test}) is not true" if condition.op == "ne" else test

    def _literal(self, value: Any, type: Type) -> str | None:
        """None for a value that the column's type cannot equal."""
        if type.kind == "text":
            return literal(as_text(value)) if isinstance(value, str) or type.mixed else None
        if isinstance(value, str):
            if not type.parsed:
                return None
            if type.is_number:
                return f"try_cast({literal(value)} as {type})"
            try:
                return self.time(type.moment(value, self._snapshot.zone))
            except KeyError:
                return None
        fits = type.kind == "boolean" if isinstance(value, bool) else type.is_number
        return literal(value) if fits else None

    def values(self, path: str, items: dict[str, str] | None = None) -> Values:
        steps = [path] if "." not in path else self.schema.steps(path)
        if not steps:
            return Values("null::bigint", _MISSING)
        if steps == ["text"]:
            return Values("nullif(text, '')", TEXT)
        if path == "tags" or "." not in path:
            return Values(path, TEXT, path == "tags")
        sql, type, many = identifier(self.schema.names[steps[0]]), self.schema.type_of(steps[0]), False
        for above, step in zip((None, *steps), steps, strict=False):
            if above:
                member = next((m for m in type.members if f"{above}.{m.key}" == step), None)
                if member is None:
                    raise Untranslatable
                name, type = identifier(member.name), member.type
                sql = f"list_transform({sql}, lambda each: each.{name})" if many else f"{sql}.{name}"
            if items and step in items:
                sql, type, many = items[step], type.item or type, False
            elif type.item:
                sql, type, many = f"flatten({sql})" if many else sql, type.item, True
        if type.kind == "json":
            raise Untranslatable
        return Values(sql, type, many)

    # Aggregates.

    def _aggregate(self, query: Query) -> str:
        field = column_named(query.field) if query.field else None
        by = column_named(query.by) if query.by and query.by not in BUCKETS else None
        join = self._snapshot.item_join(query.filter, *filter(None, (field, by)))
        tests = self.tests(query.filter, join)
        if query.op in ("min", "max") and query.give and not query.by:
            return self._holder(query, field or "")
        sources, items = self._unnested(join, [path for path in (field, by) if path], tests)
        cell, group = None, bucket_sql(query.by) if query.by in BUCKETS else None
        if by:
            held = self.values(by, items)
            group = "grouped.label" if held.many else held.sql
            sources += [f"unnest(list_distinct({held.sql})) as grouped(label)"] * held.many
        if group and (by or self._snapshot.undated() is not None):
            tests.append(f"{group if by else 'ts'} is not null")
        if field:
            held = self.values(field, items)
            cell = "cells.cell" if held.many else held.sql
            # An event whose list is empty still puts its group in the result.
            sources += [f"unnest(if(len({held.sql}) > 0, {held.sql}, [null])) as cells(cell)"] * held.many
            cell = cell if query.op == "distinct" else _as_number(cell, held.type)
        rows = f"from {', '.join(sources)}{joined(tests)}"
        if field and items and query.op in ("sum", "mean") and self._repeats(field, items):
            rows, cell, group = self._once_each(rows, cell, group, field, items)
        measure = self._measure(query, cell, is_unnested=bool(items))
        return _grouped(query, group, measure, rows) if group else f"select {measure} {rows}"

    def _unnested(
        self, join: ItemJoin, columns: list[str], tests: list[str]
    ) -> tuple[list[str], dict[str, str]]:
        """Makes a row of each item of the lists that the columns share, and tests those items."""
        sources: list[str] = ["events"]
        items: dict[str, str] = {}
        for column in columns:
            while path := self._next_list(column, join, items):
                name = f"item{len(items) + 1}"
                sources.append(
                    f"unnest({self._items(path, items)}) with ordinality as {name}s({name}, place)"
                )
                items[path] = name
        inside = [c for c in join.conditions if not items.keys().isdisjoint(paths_above(c.column))]
        tests += self._item_tests(join, inside, items)
        return sources, items

    def _repeats(self, field: str, items: dict[str, str]) -> bool:
        """Whether a cell of the field is in several of the rows that the lists were made into."""
        return not items.keys() <= set(paths_above(field))

    def _once_each(
        self, rows: str, cell: str | None, group: str | None, field: str, items: dict[str, str]
    ) -> tuple[str, str, str | None]:
        if self.values(field, items).many:
            raise Untranslatable
        places = "".join(f"{name}s.place, " for path, name in items.items() if path in paths_above(field))
        distinct = f"select distinct seq, {places}{cell} as cell, {group or 'null'} as label {rows}"
        return f"from ({distinct})", "cell", group and "label"

    def _measure(self, query: Query, cell: str | None, *, is_unnested: bool) -> str:
        count = "count(distinct seq)" if is_unnested else "count(*)"
        match query.op:
            case "count":
                return f"{count} > 0" if query.give == "any" else count
            case "none":
                return f"{count} = 0"
            case "rate":
                seconds = f"nullif(greatest({self._seconds(query)}, 0), 0)"
                return f"{count} * {RATE_UNITS[query.per or '']} / {seconds}"
            case "distinct":
                return f"count(distinct {cell})"
            case "sum":
                return f"coalesce(sum({cell}), 0)"
        return f"{'avg' if query.op == 'mean' else query.op}({cell})"

    def _seconds(self, query: Query) -> str:
        since, until = (bound and self.time(bound) for bound in (query.filter.since, query.filter.until))
        if query.by in BUCKETS:
            first = f"date_trunc('{query.by}', min(ts))"
            last = f"{first} + interval 1 {query.by}"
            since, until = (
                f"greatest({first}, {since})" if since else first,
                f"least({last}, {until})" if until else last,
            )
        since, until = since or "(select min(ts) from events)", until or "(select max(ts) from events)"
        return f"(epoch_us({until}) - epoch_us({since})) / 1e6"

    def _holder(self, query: Query, field: str) -> str:
        held = self.values(field)
        if self._snapshot.item_join(query.filter, field).conditions:
            raise Untranslatable
        number = _as_number(f"list_{query.op}({held.sql})" if held.many else held.sql, held.type)
        rows = f"from events{joined([*self.tests(query.filter), f'{number} is not null'])}"
        best = f"rank() over (order by {number}{' desc' * (query.op == 'max')}) = 1"
        return (
            f"select {self._part(query)} {rows} qualify {best} and count(*) over (partition by {number}) = 1"
        )

    # Single events.

    def _event(self, query: Query) -> str:
        if query.op in ("get", "only", "nth"):
            return self._anchor(query, self._part(query))
        sign, order = ("<", "ts desc, seq desc") if query.op == "before" else (">", "ts, seq")
        beside = f"(ts, seq) {sign} ({self._anchor(query, '(ts, seq)')})"
        tests = [*self.tests(query.within), beside]
        return f"select {self._part(query)} from events{joined(tests)} order by {order} limit 1"

    def _anchor(self, query: Query, part: str) -> str:
        if query.id is not None:
            return f"select {part} from events where id = {literal(query.id)}"
        matches = f"select {part} from events{joined(self.tests(query.filter))}"
        if query.n is None:
            return f"{matches} qualify count(*) over () = 1"
        order, offset = "ts, seq" if query.n > 0 else "ts desc, seq desc", abs(query.n) - 1
        return f"{matches} order by {order} limit 1{f' offset {offset}' * bool(offset)}"

    def _part(self, query: Query) -> str:
        give = query.give or "text"
        path = column_named(give)
        if give not in ("at", "id", "text") and "." in path:
            give = self._snapshot.renamed.get(path, give)
        if give == "at":
            expected = query.value and self.time(parse_time(query.value, self._snapshot.zone, "value"))
            return f"ts = {expected}" if expected else "ts"
        held = Values(give, TEXT) if give in ("id", "text") else self.values(path)
        if query.value is None:
            return f"nullif({held.sql}, [])" if held.many else held.sql
        test = (
            f"{give} = {literal(query.value)}"
            if give in ("id", "text")
            else self._test(Condition(path, "eq", query.value))
        )
        return (
            f"case when {f'len({held.sql}) > 0' if held.many else f'{held.sql} is not null'} then {test} end"
        )

    def _pairs(self, query: Query) -> str:
        first, then = (
            " and ".join(self.tests(side or EVERYTHING)) or "true" for side in (query.filter, query.then)
        )
        marked = f"select lag({first}) over (order by ts, seq) and {then} as is_pair"
        return f"select count(*) from ({marked} from events{joined(self.tests(query.within))}) where is_pair"


def _as_number(cell: str, type: Type) -> str:
    if type.is_number:
        return cell
    return f"try_cast({cell} as double)" if type.mixed else "null::bigint"


def _in_range(cell: str, type: Type, condition: Condition) -> str:
    if is_number(condition.value):
        cell = _as_number(cell, type)
    elif type.kind != "text" and not (type.is_time and type.parsed):
        return "false"
    return f"{cell} {_SIGNS[condition.op]} {literal(condition.value)}"


def _grouped(query: Query, group: str, measure: str, rows: str) -> str:
    groups = f"{rows} group by 1"
    if query.give in ("most", "least"):
        best = f"rank() over (order by {measure}{' desc' * (query.give == 'most')}) = 1"
        return f"select {group} {groups} having {measure} is not null qualify {best} order by 1"
    if query.give == "count":
        return f"select count(distinct {group}) {rows}"
    order = "min(ts)" if query.by == "hour" and group != "label" else "1"
    return f"select {group}{f', {measure}' * (query.give != 'groups')} {groups} order by {order}"
