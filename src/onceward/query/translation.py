"""A typed query about events, as a statement that gives the same value.

Groups come as rows of two columns, where the typed query gives a mapping.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

from onceward.core.conditions import DATA_PREFIX, Condition, column_named, paths_above
from onceward.core.filters import EVERYTHING, Filter
from onceward.core.queries import BUCKETS, RATE_UNITS, Query, columns_of, filters_of
from onceward.core.times import parse_time
from onceward.query.column_types import TEXT
from onceward.query.expressions import (
    Expressions,
    Untranslatable,
    Values,
    any_held,
    as_number,
    bucket_sql,
    contains_sql,
    joined,
)
from onceward.query.quoting import identifier, literal

__all__ = ["Translator", "Untranslatable", "Values", "bucket_sql", "contains_sql", "joined"]

_OF_ONE_EVENT = ("get", "only", "nth", "before", "after")


@dataclass(slots=True)
class _Rows:
    """A FROM and a WHERE. `items` has a name for one item of each list that has been made into rows."""

    tests: list[str]
    sources: list[str] = field(default_factory=lambda: ["events"])
    items: dict[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        return f"from {', '.join(self.sources)}{joined(self.tests)}"


class Translator(Expressions):
    def statement(self, query: Query, *, is_empty: bool = False, keys: Iterable[str] = ()) -> str | None:
        """Writes a typed query as SQL, or returns None where SQL cannot say it.

        With `is_empty`, a statement that finds no row gives NULL. `keys` are those of the data of the event
        that the query finds, if that stands in for its text.
        """
        if any(where.asks_for_facts for where in filters_of(query)):
            return None
        try:
            if query.op in _OF_ONE_EVENT or (query.op in ("min", "max") and query.give and not query.by):
                sql = self._event(query, list(keys))
            elif query.op == "pairs":
                sql = self._pairs(query)
            else:
                sql = self._aggregate(query)
        except Untranslatable:
            return None
        return f"select ({sql})" if is_empty else sql

    def confined(self, statement: str, where: Filter) -> str | None:
        """The statement as it runs under a filter. None where SQL cannot say that."""
        if where.asks_for_facts:
            return None
        try:
            tables = {"events": self.tests(where)}
        except Untranslatable:
            return None
        if subjects := [self.test(c) for c in where.conditions if c.column == "subject"]:
            tables |= dict.fromkeys(("facts", "fact_versions"), subjects)
        tables["occurrences"] = ["source in (select id from events)"]
        kept = (
            f"{name} as (select * from {name}{joined(tests)})"
            for name, tests in tables.items()
            if name == "events" or name in statement.lower()
        )
        return f"with {', '.join(kept)} select * from (\n{statement.strip().rstrip(';')}\n)"

    def _aggregate(self, query: Query) -> str:
        (field, by), rows = columns_of(query), self._rows(query)
        cell, group = None, bucket_sql(query.by) if query.by in BUCKETS else None
        if by:
            group = self._group(by, rows)
            rows.tests.append(f"{group} is not null")
        elif (group or query.per) and self.snapshot.undated() is not None:
            rows.tests.append("ts is not null")
        if field:
            cell = self._cell(field, rows, as_numbers=query.op != "distinct")
        source, order = str(rows), "min(ts)" if query.by == "hour" else "1"
        if field and query.op in ("sum", "mean") and not rows.items.keys() <= set(paths_above(field)):
            source = self._once_each(
                field, rows, f"{cell} as {self._cell_name}, {group or 'null'} as {self._label}"
            )
            cell, group = self._cell_name, group and self._label
        measure = self._measure(query, cell, "count(distinct seq)" if rows.items else "count(*)")
        return _grouped(query, group, measure, source, order) if group else f"select {measure} {source}"

    def _once_each(self, field: str, rows: _Rows, selected: str) -> str:
        """The rows without repeats of a value, which is in a row for each item of some other list."""
        lists = [name for path, name in rows.items.items() if path in paths_above(field)]
        if self.plain_values(field, rows.items).many:
            lists.append(self._cell_name)
        places = "".join(f"{name}s.{self._place}, " for name in lists)
        return f"from (select distinct seq, ts, {places}{selected} {rows})"

    @property
    def _place(self) -> str:
        return self.alias("place")

    @property
    def _cell_name(self) -> str:
        return self.alias("cell")

    @property
    def _label(self) -> str:
        return self.alias("label")

    def _rows(self, query: Query) -> _Rows:
        """The events that match, with a row for each item of the lists that the query names twice."""
        columns = [column for column in columns_of(query) if column]
        join = self.snapshot.item_join(query.filter, *columns)
        rows = _Rows(self.tests(query.filter, join))
        for column in columns:
            while path := self.next_list(column, join, rows.items):
                name = self.alias(f"item{len(rows.items) + 1}")
                rows.sources.append(self._unnest(self.items_of(path, rows.items), name))
                rows.items[path] = name
        inside = [c for c in join.conditions if not rows.items.keys().isdisjoint(paths_above(c.column))]
        rows.tests += self.item_tests(join, inside, rows.items)
        return rows

    def _unnest(self, items: str, name: str) -> str:
        return f"unnest({items}) with ordinality as {name}s({name}, {self._place})"

    def _group(self, by: str, rows: _Rows) -> str:
        held = self.plain_values(by, rows.items)
        if not held.many:
            return held.sql
        rows.sources.append(f"unnest(list_distinct({held.sql})) as {self._label}s({self._label})")
        return self._label

    def _cell(self, field: str, rows: _Rows, *, as_numbers: bool) -> str:
        held = self.plain_values(field, rows.items)
        if held.many:
            # An event whose list is empty still puts its group in the result.
            rows.sources.append(self._unnest(f"if(len({held.sql}) > 0, {held.sql}, [null])", self._cell_name))
        cell = self._cell_name if held.many else held.sql
        return as_number(cell, held.type) if as_numbers else cell

    def _measure(self, query: Query, cell: str | None, count: str) -> str:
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
            if query.by == "hour":
                # Of the hour that repeats when clocks go back, date_trunc always gives the second.
                first = "min(ts) - to_minutes(minute(min(ts))) - to_microseconds(microsecond(min(ts)))"
            last = f"{first} + interval 1 {query.by}"
            since = f"greatest({first}, {since})" if since else first
            until = f"least({last}, {until})" if until else last
        since, until = since or "(select min(ts) from events)", until or "(select max(ts) from events)"
        return f"(epoch_us({until}) - epoch_us({since})) / 1e6"

    def _event(self, query: Query, keys: list[str]) -> str:
        part = self._data(keys) if keys else self._part(query)
        if query.op in ("min", "max"):
            sql = self._holder(query, part.sql)
        elif query.op in ("before", "after"):
            sign, order = ("<", "ts desc, seq desc") if query.op == "before" else (">", "ts, seq")
            tests = [*self.tests(query.within), f"(ts, seq) {sign} ({self._anchor(query, '(ts, seq)')})"]
            sql = f"select {part.sql} from events{joined(tests)} order by {order} limit 1"
        else:
            sql = self._anchor(query, part.sql)
        # One row is a value and several are a list, as in the typed query.
        return f"select unnest(({sql}))" if part.many else sql

    def _holder(self, query: Query, part: str) -> str:
        rows = self._rows(query)
        number = self._cell(column_named(query.field or ""), rows, as_numbers=True)
        rows.tests.append(f"{number} is not null")
        best = f"rank() over (order by {number}{' desc' if query.op == 'max' else ''}) = 1"
        holders = f"select seq, {part} as {self._label} {rows} qualify {best}"
        return f"select first({self._label}) from ({holders}) having count(distinct seq) = 1"

    def _anchor(self, query: Query, part: str) -> str:
        if query.id is not None:
            return f"select {part} from events where id = {literal(query.id)}"
        matches = f"select {part} from events{joined(self.tests(query.filter))}"
        if query.n is None:
            return f"{matches} qualify count(*) over () = 1"
        order, offset = "ts, seq" if query.n > 0 else "ts desc, seq desc", abs(query.n) - 1
        return f"{matches} order by {order} limit 1{f' offset {offset}' if offset else ''}"

    def _data(self, keys: list[str]) -> Values:
        names = (self.schema.names.get(DATA_PREFIX + key, "") for key in keys)
        columns = (identifier(name) if name else "null" for name in names)
        return Values(f"{{{', '.join(map('{}: {}'.format, map(literal, keys), columns))}}}", TEXT)

    def _part(self, query: Query) -> Values:
        give = query.give or "text"
        path = column_named(give)
        if give not in ("at", "id", "text"):
            give = self.snapshot.renamed.get(path, give)
        if give == "at" and query.value is not None:
            return Values(f"ts = {self.time(parse_time(query.value, self.snapshot.zone, 'value'))}", TEXT)
        own = {"at": "ts", "id": "id", "text": "nullif(text, '')"}
        held = Values(own[give], TEXT) if give in own else self.plain_values(path)
        if query.value is not None and give in own:
            return Values(
                f"{give} = {literal(query.value)}" if isinstance(query.value, str) else "false", TEXT
            )
        if query.value is not None:
            test = self.test(Condition(path, "eq", query.value))
            return Values(f"case when {any_held(held)} then {test} end", TEXT)
        if path == "tags":
            return Values("nullif(tags, [])", TEXT)
        return held._replace(sql=f"list_filter({held.sql}, lambda x: x is not null)") if held.many else held

    def _pairs(self, query: Query) -> str:
        first, then = (
            " and ".join(self.tests(side or EVERYTHING)) or "true" for side in (query.filter, query.then)
        )
        marked = f"select lag({first}) over (order by ts, seq) and {then} as {self._label}"
        among = f"{marked} from events{joined(self.tests(query.within))}"
        return f"select count(*) from ({among}) where {self._label}"


def _grouped(query: Query, group: str, measure: str, rows: str, order: str) -> str:
    groups = f"{rows} group by 1"
    if query.give in ("most", "least"):
        best = f"rank() over (order by {measure}{' desc' if query.give == 'most' else ''}) = 1"
        return f"select {group} {groups} having {measure} is not null qualify {best} order by {order}"
    if query.give == "count":
        return f"select count(distinct {group}) {rows}"
    if query.give == "groups":
        return f"select {group} {groups} order by {order}"
    return f"select {group}, {measure} {groups} order by {order}"
