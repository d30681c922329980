"""What stands between a statement's result and the whole truth: the notes that statistics have."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from datetime import tzinfo
from itertools import islice
from typing import Any, get_args

import numpy as np

from onceward.core.conditions import Condition
from onceward.core.errors import InvalidInput
from onceward.core.events import FACT_KIND
from onceward.core.filters import Filter
from onceward.core.results import Note
from onceward.core.times import parse_time
from onceward.core.values import Scalar, composed, nearest, quoted
from onceward.ledger.arrays import Mask
from onceward.ledger.coverage import incomplete, undated_rows, unknown_value
from onceward.query.column_types import Type, as_text
from onceward.query.quoting import fold_name
from onceward.query.schema import Schema
from onceward.query.sql.state_tables import StateTable
from onceward.query.sql.statement import Comparison, Parameter, Read, Statement

Parameters = Sequence[Any] | Mapping[str, Any]
# A note, and whether it makes the result inexact.
Doubt = tuple[bool, Note]

_VALUES_TO_COMPARE = 2_000
_LITERALS_TO_EXPLAIN = 10


def operands(comparison: Comparison, parameters: Parameters) -> list[Any]:
    def given(name: str) -> Any:
        if isinstance(parameters, Mapping):
            return next(
                (value for key, value in parameters.items() if fold_name(key) == fold_name(name)), None
            )
        return parameters[int(name) - 1] if name.isdigit() and 0 < int(name) <= len(parameters) else None

    return [given(each.name) if isinstance(each, Parameter) else each for each in comparison.operands]


def about_events(
    statement: Statement, parameters: Parameters, schema: Schema, where: Filter, mask: Mask
) -> Iterator[Doubt]:
    snapshot, reads = schema.snapshot, statement.reads_of("events")
    if incomplete(snapshot, where):
        for read in reads:
            for note in incomplete(snapshot, where & bounds_of(read, parameters, snapshot.zone)):
                yield True, note
    if (undated := snapshot.undated()) is not None:
        times = {
            "ts",
            *(fold_name(schema.names[path]) for path, of in snapshot.renamed.items() if of == "at"),
        }
        if not times.isdisjoint(statement.names) and (count := int(np.count_nonzero(undated & mask))):
            yield True, undated_rows(count)
    for name in sorted(statement.names):
        if path := schema.path_named(name):
            yield from _about_type(name, schema.type_of(path), statement)
    unknown = (
        _never_held(schema, path, value, mask if where else None)
        for path, value in dict.fromkeys(_literals(reads, parameters, schema))
    )
    yield from islice(filter(None, unknown), _LITERALS_TO_EXPLAIN)


def _literals(reads: list[Read], parameters: Parameters, schema: Schema) -> Iterator[tuple[str, str | int]]:
    """Each text or whole number that a column is tested for, with the column's path."""
    for read in reads:
        for comparison in read.comparisons:
            if comparison.op in ("eq", "ne", "in") and (path := _path_of(comparison, schema)):
                yield from ((path, v) for v in operands(comparison, parameters) if type(v) in (str, int))


def bounds_of(read: Read, parameters: Parameters, zone: tzinfo) -> Filter:
    """The kinds and the period that a read keeps to, as far as its WHERE says so plainly."""
    bounds = Filter()
    for comparison in read.required:
        values = operands(comparison, parameters)
        if comparison.column == ("kind",) and comparison.op in ("eq", "in") and {*map(type, values)} == {str}:
            bounds &= Filter((Condition("kind", "in", tuple(values)),))
        elif comparison.column == ("ts",) and comparison.op in ("gt", "gte"):
            try:
                bounds &= Filter(since=parse_time(values[0], zone, "ts"))
            except InvalidInput:
                continue  # a spelling that only DuckDB reads; the period then counts as open
    return bounds


def _about_type(name: str, type: Type, statement: Statement) -> Iterator[Doubt]:
    for member in (type.item or type).members:
        if fold_name(member.name) in statement.names:
            yield from _about_type(fold_name(member.name), member.type, statement)
    plain = type.item or type
    if plain.mixed:
        message = f"{quoted(name)} has values of several types, so all are text and sort as text"
        yield name in statement.ranked, Note("mixed-types", f"{message}; try_cast leaves out the rest")
    if plain.blanks:
        yield (
            False,
            Note("blank-values", f'some values of {quoted(name)} are blank or such as "n/a", and are NULL'),
        )


def _path_of(comparison: Comparison, schema: Schema) -> str | None:
    """The catalog's column that a name means."""
    top, *fields = comparison.column
    path = schema.path_named(top)
    for name in fields:
        members = schema.type_of(path).members if path else ()
        path = next((f"{path}.{m.key}" for m in members if fold_name(m.name) == name), None)
    return None if path in ("id", "seq", "ts", "text") else path


def _never_held(schema: Schema, path: str, value: str | int, mask: Mask | None) -> Doubt | None:
    """Under a filter, neither the note nor its absence may tell what lies outside."""
    column, type = schema.snapshot.column(path), schema.value_type(path)
    if type.parsed or not (type.kind == "text" if isinstance(value, str) else type.is_number):
        return None
    if mask is None and column.code(value) is not None and (path, value) != ("kind", FACT_KIND):
        return None
    if mask is None and (path, value) == ("kind", FACT_KIND):
        return True, Note("unknown-kind", "changes of state are not in events; read fact_versions")
    twins = [value] if isinstance(value, int) else column.spelt_like(value)
    known: Sequence[Scalar] = column.values[:_VALUES_TO_COMPARE]
    if mask is not None:
        with schema.snapshot.updating():
            held = column.times_held(mask)
        twins = [twin for twin in twins if (code := column.code(twin)) is not None and held[code]]
        known = [column.values[code] for code in np.flatnonzero(held)[:_VALUES_TO_COMPARE]]
    elif isinstance(value, int):
        twins = []
    return None if as_text(value) in map(as_text, twins) else unknown_value(path, value, known, twins)


def about_table(
    name: str,
    table: StateTable,
    statement: Statement,
    parameters: Parameters,
    actions_like: Callable[[str], Collection[str]] | None = None,
) -> Iterator[Doubt]:
    """Yields the caveats on a table other than `events`.

    `actions_like` is given if the table holds only some operations, and has the names to compare with.
    """
    yield from ((True, note) for note in table.notes)
    for column, type in table.types.items():
        if column in statement.names:
            yield from _about_type(column, type, statement)
    comparisons = [c for read in statement.reads_of(name) for c in read.comparisons]
    if name == "operations":
        unknown = (
            doubt
            for c in comparisons
            if c.column in (("action",), ("status",)) and c.op in ("eq", "ne", "in")
            for doubt in _in_no_operation(table, c.column[0], operands(c, parameters), actions_like)
        )
        yield from islice(unknown, _LITERALS_TO_EXPLAIN)
        if "arguments" in statement.names and (forgotten := sum(row["forgotten"] for row in table.rows)):
            yield True, Note("incomplete", f"the arguments of {forgotten:,} operations were forgotten")
        return
    is_compared = "value" in table.types and any(c.column == ("value",) for c in comparisons)
    if (
        is_compared
        and table.types["value"].mixed
        and any(isinstance(row["value"], list) for row in table.rows)
    ):
        yield True, Note("mixed-types", "some facts hold several values; use list_contains(members, ...)")


def _in_no_operation(
    table: StateTable, column: str, values: list[Any], actions_like: Callable[[str], Collection[str]] | None
) -> Iterator[Doubt]:
    from onceward.actions.machine import Status

    held, statuses = {row[column] for row in table.rows}, get_args(Status)
    for value in (value for value in values if isinstance(value, str) and value not in held):
        if column == "status" and value not in statuses:
            yield (
                True,
                Note("unknown-value", f"a status is one of {', '.join(statuses)}, not {quoted(value)}"),
            )
            continue
        known: Collection[str] = held
        if actions_like:
            known = statuses if column == "status" else set(map(composed, actions_like(value)))
        if value not in known:
            guess = nearest(value, known, cutoff=0.6)
            hint = f"; the nearest known is {quoted(guess)}" if guess else ""
            is_meant = guess is not None and column == "action"
            yield is_meant, Note("unknown-value", f"no operation has the {column} {quoted(value)}{hint}")
