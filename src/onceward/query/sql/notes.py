"""What stands between a statement's result and the whole truth: the notes that statistics have."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from onceward.core.errors import InvalidInput
from onceward.core.events import FACT_KIND
from onceward.core.filters import Condition, Filter, Scalar, quoted
from onceward.core.results import Note
from onceward.core.times import parse_time
from onceward.core.values import folded, nearest
from onceward.ledger.arrays import Mask
from onceward.ledger.coverage import incomplete, undated_rows, unknown_value
from onceward.ledger.snapshot import Snapshot
from onceward.query.column_types import Type
from onceward.query.quoting import fold_name
from onceward.query.schema import Schema
from onceward.query.sql.state_tables import Table
from onceward.query.sql.statement import Comparison, Parameter, Read, Statement

Parameters = Sequence[Any] | Mapping[str, Any]
# A note, and whether it makes the result inexact.
Doubt = tuple[bool, Note]

_VALUES_TO_COMPARE = 2_000
_LITERALS_TO_EXPLAIN = 10


def operands(comparison: Comparison, parameters: Parameters) -> list[Any]:
    def given(name: str) -> Any:
        if isinstance(parameters, Mapping):
            return parameters.get(name)
        return parameters[int(name) - 1] if name.isdigit() and 0 < int(name) <= len(parameters) else None

    return [given(each.name) if isinstance(each, Parameter) else each for each in comparison.operands]


def about_events(
    statement: Statement, parameters: Parameters, schema: Schema, where: Filter, mask: Mask
) -> Iterator[Doubt]:
    snapshot, reads = schema.snapshot, statement.reads_of("events")
    if incomplete(snapshot, where):
        for read in reads:
            yield from (
                (True, note) for note in incomplete(snapshot, where & _bounds(read, parameters, snapshot))
            )
    undated = snapshot.undated() if "ts" in statement.names else None
    if undated is not None and (count := int(np.count_nonzero(undated & mask))):
        yield True, undated_rows(count)
    for name in sorted(statement.names):
        if path := schema.path_named(name):
            yield from _about_type(name, schema.type_of(path), statement)
    explained = 0
    for comparison in (c for read in reads for c in read.comparisons if c.op in ("eq", "ne", "in")):
        for value in operands(comparison, parameters) if (path := _path_of(comparison, schema)) else ():
            if explained < _LITERALS_TO_EXPLAIN and (
                doubt := _never_held(schema, path, value, mask if where else None)
            ):
                explained += 1
                yield doubt


def _bounds(read: Read, parameters: Parameters, snapshot: Snapshot) -> Filter:
    """The kinds and the period that a read keeps to, as far as its WHERE says so plainly."""
    bounds = Filter()
    for comparison in read.required:
        values = operands(comparison, parameters)
        if comparison.column[-1] == "kind" and comparison.op in ("eq", "in"):
            bounds &= Filter((Condition("kind", "in", tuple(values)),))
        elif comparison.column[-1] == "ts" and comparison.op in ("gt", "gte"):
            try:
                bounds &= Filter(since=parse_time(values[0], snapshot.zone, "ts"))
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


def _path_of(comparison: Comparison, schema: Schema) -> str:
    """The catalog's column that a name means, with or without its table's name in front."""
    for top, *fields in filter(None, (comparison.column, comparison.column[1:])):
        path = schema.path_named(top) or ""
        for name in fields:
            members = schema.type_of(path).members if path else ()
            path = next((f"{path}.{m.key}" for m in members if fold_name(m.name) == name), "")
        if path:
            return "" if path in ("id", "seq", "ts", "text") else path
    return ""


def _never_held(schema: Schema, path: str, value: Any, mask: Mask | None) -> Doubt | None:
    """Under a filter, neither the note nor its absence may tell what lies outside."""
    column, type = schema.snapshot.column(path), schema.value_type(path)
    if not isinstance(value, str if type.kind == "text" else int) or type.parsed or type.kind == "boolean":
        return None
    if (path, value) == ("kind", FACT_KIND) and mask is None:
        return True, Note("unknown-kind", "changes of state are not in events; read fact_versions")
    twins: list[Scalar] = (
        column.spelt_like(str(value)) if column.code(value) is None or mask is not None else [value]
    )
    known: Sequence[Scalar] = column.values[:_VALUES_TO_COMPARE]
    if mask is not None:
        held = np.bincount(column.codes[mask[column.rows]], minlength=len(column.values))
        twins = [twin for twin in twins if held[column.code(twin)]]
        known = [column.values[code] for code in np.flatnonzero(held)[:_VALUES_TO_COMPARE]]
    if any(column.code(twin) == column.code(value) or str(twin) == value for twin in twins):
        return None
    return unknown_value(path, value, known, twins)


def about_table(name: str, table: Table, statement: Statement, parameters: Parameters) -> Iterator[Doubt]:
    yield from ((True, note) for note in table.notes)
    for column, type in table.types.items():
        if column in statement.names:
            yield from _about_type(column, type, statement)
    for comparison in (c for read in statement.reads_of(name) for c in read.comparisons):
        column = comparison.column[-1]
        if (
            column == "value"
            and table.types[column].mixed
            and any(len(row["members"]) > 1 for row in table.rows)
        ):
            yield True, Note("mixed-types", "some facts hold several values; use list_contains(members, ...)")
        if column in ("action", "status") and column in table.types and comparison.op in ("eq", "ne", "in"):
            known = {row[column] for row in table.rows}
            for value in operands(comparison, parameters):
                if isinstance(value, str) and value not in known:
                    guess = nearest(value, known, cutoff=0.6)
                    hint = f"; the nearest known is {quoted(guess)}" if guess else ""
                    is_twin = guess is not None and (column == "action" or folded(guess) == folded(value))
                    yield (
                        is_twin,
                        Note("unknown-value", f"no operation has the {column} {quoted(value)}{hint}"),
                    )
