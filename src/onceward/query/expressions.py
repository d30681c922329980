"""A filter's tests and a column's values, as SQL expressions over the table `events`."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

from onceward.core.conditions import DATA_PREFIX, RANGES, Condition, Contains, paths_above
from onceward.core.filters import Filter, ItemJoin
from onceward.core.values import folded, is_number
from onceward.ledger.snapshot import Snapshot
from onceward.query.column_types import INTEGER, TEXT, Type, as_text
from onceward.query.quoting import identifier, literal
from onceward.query.schema import Schema

# For each list that an expression is inside of, by its path: the name that stands for one of its items.
Items = Mapping[str, str]

_SIGNS = {"gt": ">", "gte": ">=", "lt": "<", "lte": "<="}
_FORMATS = {"day": "%Y-%m-%d", "week": "%Y-%m-%d", "month": "%Y-%m", "year": "%Y"}
# The letters in common use that Python folds further than DuckDB's `lower` does.
_FOLDS = {"\N{LATIN SMALL LETTER SHARP S}": "ss", "\N{GREEK SMALL LETTER FINAL SIGMA}": "\u03c3"}


class Untranslatable(Exception):
    """The query reaches into a list that SQL holds as plain JSON, or asks for events that it leaves out."""


class Values(NamedTuple):
    """An expression for the values at a path: one of `type`, or with `many` a list of them."""

    sql: str
    type: Type
    many: bool = False


NO_VALUES = Values("null::bigint", INTEGER)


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
    wanted, text = literal(folded(part.text)), f"lower({text})"
    for letter, fold in _FOLDS.items():
        if fold in wanted:
            text = f"replace({text}, '{letter}', '{fold}')"
    if part.mode == "any":
        return f"contains({text}, {wanted})"
    return rf"regexp_matches({text}, '(^|[^\pL\pN_])' || regexp_escape({wanted}) || '($|[^\pL\pN_])')"


def as_number(cell: str, type: Type) -> str:
    if type.is_number:
        return cell
    return f"try_cast({cell} as double)" if type.mixed else NO_VALUES.sql


def any_held(values: Values) -> str:
    return f"coalesce(list_count({values.sql}), 0) > 0" if values.many else f"{values.sql} is not null"


class Expressions:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot

    @cached_property
    def schema(self) -> Schema:
        return Schema(self.snapshot)

    def time(self, moment: datetime) -> str:
        return literal(moment.astimezone(self.snapshot.zone))

    def alias(self, wanted: str) -> str:
        """A name for the statement's own use, which no column has."""
        while self.schema.path_named(wanted):
            wanted += "_"
        return wanted

    def tests(self, where: Filter, join: ItemJoin | None = None) -> list[str]:
        join = join or self.snapshot.item_join(where)
        tests = [self.test(condition) for condition in join.rest_of(where).conditions]
        tests += self.item_tests(join, join.conditions, {})
        tests += map(contains_sql, where.contains)
        bounds = ((">=", where.since), ("<", where.until))
        tests += [f"ts {sign} {self.time(bound)}" for sign, bound in bounds if bound]
        if where.after_seq:
            tests.append(f"seq > {where.after_seq}")
        return tests

    def item_tests(self, join: ItemJoin, conditions: Sequence[Condition], items: Items) -> list[str]:
        """The conditions beneath one list become a single test, which one of its items must pass."""
        tests, lists = [], dict[str, list[Condition]]()
        for condition in conditions:
            if path := self.next_list(condition.column, join, items):
                lists.setdefault(path, []).append(condition)
            else:
                tests.append(self.test(condition, items))
        for path, inner in lists.items():
            name = self.alias(f"item{len(items) + 1}")
            passes = " and ".join(self.item_tests(join, inner, {**items, path: name}))
            tests.append(f"len(list_filter({self.items_of(path, items)}, lambda {name}: {passes})) > 0")
        return tests

    def next_list(self, column: str, join: ItemJoin, items: Items) -> str | None:
        """The outermost of the join's lists that holds the column, and has not been entered yet."""
        for path in paths_above(column):
            if path in join.paths and path not in items and self.schema.is_list(path):
                return path
        return None

    def items_of(self, path: str, items: Items) -> str:
        """A list's items. An event with none has one that lacks every field."""
        found = self.values(path, items).sql
        return f"if(len({found}) > 0, {found}, [null])"

    def test(self, condition: Condition, items: Items | None = None) -> str:
        if condition.op == "exists":
            test = self._exists(condition.column, items)
            return test if condition.value else f"not ({test})"
        values = self.plain_values(condition.column, items)
        cell = "x" if values.many else values.sql
        if condition.op in RANGES:
            test = self._in_range(cell, values.type, condition)
        else:
            named = [text for value in condition.named if (text := self._literal(value, values.type))]
            if len(named) != 1:
                test = f"{cell} in ({', '.join(named)})" if named else "false"
            elif condition.op == "ne" and not values.many:
                return f"{cell} is distinct from {named[0]}"
            elif condition.op == "eq" and values.many:
                return f"list_contains({values.sql}, {named[0]})"
            else:
                test = f"{cell} = {named[0]}"
        if values.many:
            test = f"len(list_filter({values.sql}, lambda x: {test})) > 0"
        return f"({test}) is not true" if condition.op == "ne" else test

    def _exists(self, column: str, items: Items | None) -> str:
        paths = (column, *self.snapshot.catalog.columns_beneath(column))
        tests = [any_held(self.values(path, items)) for path in paths if self.snapshot.has_column(path)]
        return f"({' or '.join(tests)})" if tests[1:] else "".join(tests) or "false"

    def _in_range(self, cell: str, type: Type, condition: Condition) -> str:
        if is_number(condition.value):
            cell = as_number(cell, type)
        elif type.kind != "text" and not (type.is_time and type.parsed):
            return "false"
        return f"{cell} {_SIGNS[condition.op]} {literal(condition.value)}"

    def _literal(self, value: Any, type: Type) -> str | None:
        """Writes a value as a literal of the column's type, or returns None if that type cannot equal it."""
        if type.kind == "text":
            return literal(as_text(value)) if isinstance(value, str) or type.mixed else None
        if not isinstance(value, str):
            fits = type.kind == "boolean" if isinstance(value, bool) else type.is_number and is_number(value)
            return literal(value) if fits else None
        if not type.parsed:
            return None
        if type.is_number:
            return f"try_cast({literal(value)} as {type})"
        try:
            return self.time(type.moment(value, self.snapshot.zone))
        except KeyError:  # it is no time
            return None

    def plain_values(self, path: str, items: Items | None = None) -> Values:
        """As `values`, but an object is no value."""
        is_missing = path.startswith(DATA_PREFIX) and not self.snapshot.has_column(path)
        return NO_VALUES if is_missing else self.values(path, items)

    def values(self, path: str, items: Items | None = None) -> Values:
        if not path.startswith(DATA_PREFIX):
            return Values(path, TEXT, path == "tags")
        if not (steps := self.schema.steps(path)):
            return NO_VALUES
        if steps == ["text"]:
            return Values("nullif(text, '')", TEXT)
        sql, type, many = identifier(self.schema.names[steps[0]]), self.schema.type_of(steps[0]), False
        for place, step in enumerate(steps):
            if place:
                member = next(m for m in type.members if f"{steps[place - 1]}.{m.key}" == step)
                name, type = identifier(member.name), member.type
                sql = f"list_transform({sql}, lambda each: each.{name})" if many else f"{sql}.{name}"
            if items and step in items:
                sql, type, many = items[step], type.item or type, False
            elif type.item:
                sql, type, many = f"flatten({sql})" if many else sql, type.item, True
            if type.kind == "json":
                return self._inside_json(Values(sql, type, many), steps[place:])
        return Values(sql, type, many)

    def _inside_json(self, holder: Values, steps: list[str]) -> Values:
        """The plain values at the last step, where the first is held as JSON."""
        type = self.schema.value_type(steps[-1])
        if any(map(self.schema.is_list, steps[1:])) or type.parsed or type.blanks:
            raise Untranslatable
        if self.schema.is_list(steps[0]) and not self.schema.type_of(steps[0]).item:
            raise Untranslatable
        keys = (step[len(above) + 1 :] for above, step in pairwise(steps))
        pointer = literal("".join("/" + key.replace("~", "~0").replace("/", "~1") for key in keys) or "$")
        place = f"{'each' if holder.many else holder.sql}, {pointer}"
        text = f"nfc_normalize(json_extract_string({place}))"
        sql = f"if(json_type({place}) = 'OBJECT', null, {text})::{type}"
        if holder.many:
            sql = f"list_transform({holder.sql}, lambda each: {sql})"
        return Values(sql, type, holder.many)
