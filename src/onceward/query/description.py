"""The schema, written for a prompt within a budget of tokens."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from typing import Any, NamedTuple

import numpy as np

from onceward.core.filters import EVERYTHING, Filter
from onceward.core.messages import one_line
from onceward.core.results import Note
from onceward.core.times import from_micros
from onceward.core.values import check_whole, quoted
from onceward.ledger.arrays import Mask
from onceward.ledger.snapshot import Snapshot
from onceward.models.tokens import TokenCounter
from onceward.query.column_types import Type, as_text
from onceward.query.quoting import identifier, literal
from onceward.query.schema import Schema
from onceward.query.sql.state_tables import COLUMNS, fact_table
from onceward.query.texts import Texts
from onceward.views.occurrences import has_occurrences
from onceward.views.state import names

_MOST_COLUMNS = 200
_MOST_VALUES = 12
_VALUE_CHARACTERS = 40
_PATTERNS_A_VALUE = 2
_FACT_FIELDS = 20


@dataclass(frozen=True, slots=True)
class ColumnInfo:
    """A column of `events`, or a field inside one. `path` is what a filter or a typed query calls it.

    `values` are its commonest values with their counts, out of `distinct`. `low` and `high` are the ends of
    numbers and times. `missing` events have no value.
    """

    name: str
    path: str
    type: str
    role: str
    distinct: int
    missing: int
    values: tuple[tuple[Any, int], ...] = ()
    low: Any = None
    high: Any = None


@dataclass(frozen=True, slots=True)
class SchemaText:
    """A description of the tables.

    `text` is for a prompt. `columns` has the same knowledge as values, also of those that did not fit.
    """

    text: str
    tokens: int
    events: int
    columns: tuple[ColumnInfo, ...]
    notes: tuple[Note, ...] = ()

    def __str__(self) -> str:
        return self.text


class _Material(NamedTuple):
    heading: str
    columns: list[ColumnInfo]
    remarks: dict[str, str]
    patterns: list[tuple[str, int]]
    patterns_heading: str
    unlisted: int
    other_tables: Sequence[str] = ()


class _Kept:
    """The material of the whole memory, which holds until the next event."""

    nbytes = 100_000
    stamp: object = None
    material: _Material


def describe(snapshot: Snapshot, where: Filter, tokens: int, count_tokens: TokenCounter) -> SchemaText:
    """Describes the tables within a budget.

    Values and message patterns are the first to go when the budget is short, and then columns.
    """
    check_whole(tokens, "tokens")
    mask = snapshot.select(where)
    material = _material(snapshot, where, mask) if where else _whole(snapshot, mask)
    material = material._replace(other_tables=list(_other_tables(snapshot, where)))
    columns, text = len(material.columns), ""
    for values in (_MOST_VALUES, 8, 6, 4, 3, 2, 1, 0):
        if count_tokens(text := _written(material, values, columns)) <= tokens:
            break
    while columns and count_tokens(text) > tokens:
        columns = min(columns - 1, columns * tokens // count_tokens(text))
        text = _written(material, 0, columns)
    text = text if count_tokens(text) <= tokens else ""
    left_out = len(material.columns) - columns + material.unlisted
    notes = (Note("cut", f"schema: {left_out:,} columns did not fit in the budget"),) if left_out else ()
    return SchemaText(
        text, count_tokens(text) if text else 0, int(mask.sum()), tuple(material.columns), notes
    )


def _whole(snapshot: Snapshot, mask: Mask) -> _Material:
    kept, stamp = snapshot.index("description", _Kept), (snapshot.seq, snapshot.timezone, snapshot.sources)
    if kept.stamp != stamp:
        kept.material, kept.stamp = _material(snapshot, EVERYTHING, mask), stamp
    return kept.material


def _material(snapshot: Snapshot, where: Filter, mask: Mask) -> _Material:
    schema, events = Schema(snapshot), int(np.count_nonzero(mask))
    texts = Texts() if where else Texts.of(snapshot)
    if where:
        texts.add(snapshot, mask)
    own = ("kind", "actor", "role", "thread", "subject", "tags")
    paths = (path for path in (*own, *schema.value_paths()) if path not in snapshot.renamed)
    found = (_column(schema, path, mask, events) for path in islice(paths, _MOST_COLUMNS))
    columns = [c for c in found if c.distinct and c.values != (("message", events),)]
    remarks = {c.name: f"parted by {literal(s)}" for c in columns if (s := schema.profile(c.path).separator)}
    for part, name in (("at", "ts"), ("text", "text")):
        headers = [
            schema.names[path] for path, of in snapshot.renamed.items() if of == part and path in schema.names
        ]
        remarks[name] = f"also named {', '.join(map(identifier, headers))}" if headers else ""
    # A log repeats itself. People do not, and their words are no part of a schema.
    patterns = texts.patterns()
    is_log = (
        not where.contains and "role" not in (c.name for c in columns) and 3 * len(patterns) <= texts.events
    )
    are_fewer = len(patterns) < 0.8 * len(texts.counts)
    nouns = {source.rows for source in snapshot.sources if source.rows}
    of = f" ({quoted(nouns.pop())})" if len(nouns) == 1 else ""
    sample = f" in the newest {texts.events:,} rows" if texts.events < events else ""
    return _Material(
        f"Table events: {events:,} rows{of}. DuckDB SQL; times are in {snapshot.timezone}.",
        [*_time(snapshot, mask, events), *_text(texts, is_log), *columns],
        remarks,
        patterns[: _MOST_VALUES * _PATTERNS_A_VALUE] if is_log and are_fewer else [],
        f"Commonest texts{sample}, with * for a part that varies:",
        sum(1 for _ in paths),
    )


def _time(snapshot: Snapshot, mask: Mask, events: int) -> Iterator[ColumnInfo]:
    undated = snapshot.undated()
    if len(times := snapshot.catalog.at[mask if undated is None else mask & ~undated]):
        low, high = (from_micros(int(end)).astimezone(snapshot.zone) for end in (times.min(), times.max()))
        yield ColumnInfo("ts", "at", "TIMESTAMPTZ", "time", len(times), events - len(times), (), low, high)


def _text(texts: Texts, is_log: bool) -> Iterator[ColumnInfo]:
    counts = texts.counts
    if said := [(text, count) for text, count in counts.most_common(_MOST_VALUES) if text]:
        is_table = is_log or all(len(text) <= 2 * _VALUE_CHARACTERS for text, _ in said)
        yield ColumnInfo("text", "text", "VARCHAR", "text", len(counts), 0, tuple(said) if is_table else ())


def _column(schema: Schema, path: str, mask: Mask, events: int) -> ColumnInfo:
    column, profile, steps = schema.snapshot.column(path), schema.profile(path), schema.steps(path)
    name = identifier(schema.names[steps[0]])
    for above, step in pairwise(steps):
        name += f"{'[]' * bool(schema.type_of(above).item)}.{identifier(step[len(above) + 1 :])}"
    chosen = mask[column.rows]
    counts = np.bincount(column.codes[chosen], minlength=len(column.values))
    held = np.flatnonzero(counts)
    commonest = held[np.argsort(-counts[held], kind="stable")[:_MOST_VALUES]].tolist()
    present = int(chosen.sum()) if column.single_valued else len(np.unique(column.rows[chosen]))
    values = tuple((_as_held(column.values[code], profile.type), int(counts[code])) for code in commonest)
    info = ColumnInfo(
        name,
        path.removeprefix("data."),
        str(schema.type_of(path)),
        profile.role,
        len(held),
        events - present,
        values,
    )
    numbers = column.numbers()[held] if profile.role == "measure" and not profile.type.parsed else None
    if numbers is not None and not np.isnan(numbers).all():
        low, high = (column.values[held[pick(numbers)]] for pick in (np.nanargmin, np.nanargmax))
        return replace(info, low=low, high=high)
    return info


def _as_held(value: Any, type: Type) -> Any:
    if type.kind == "integer" and isinstance(value, float):
        return int(value)
    return as_text(value) if type.kind == "text" else value


def _other_tables(snapshot: Snapshot, where: Filter) -> Iterator[str]:
    if any(condition.column == "subject" for condition in where.conditions):
        fields = sorted({row["field"] for row in fact_table(snapshot, "facts", where, None, None).rows})
    else:
        fields = names.fields(snapshot)
    if fields:
        listed = ", ".join(map(_shown, fields[:_FACT_FIELDS])) + (", ..." if fields[_FACT_FIELDS:] else "")
        yield f"Tables facts (in force) and fact_versions: {', '.join(COLUMNS['facts'])}. Fields: {listed}"
    if snapshot.row("SELECT 1 FROM ow_operations WHERE memory = ? LIMIT 1", snapshot.memory):
        yield f"Table operations: {', '.join(COLUMNS['operations'])} (a struct)"
    if has_occurrences(snapshot):
        yield f"Table occurrences (what messages say happened): {', '.join(COLUMNS['occurrences'])}"


def _written(material: _Material, values: int, columns: int) -> str:
    patterns = material.patterns[: values * _PATTERNS_A_VALUE]
    lines = [material.heading]
    for column in material.columns[:columns]:
        shown = 0 if column.name == "text" and patterns else values
        lines.append(_line(column, shown, material.remarks.get(column.name)))
    if left_out := len(material.columns) - columns + material.unlisted:
        lines.append(f"- and {left_out:,} more columns")
    lines += material.other_tables
    if patterns:
        lines.append(material.patterns_heading)
        lines += [f"- {count}: {literal(pattern)}" for pattern, count in patterns]
    return "\n".join(map(one_line, lines))


def _line(column: ColumnInfo, values: int, remark: str | None) -> str:
    type = column.type.partition("(")[0] + "[]" * column.type.endswith(")[]")
    role = column.role not in ("category", "measure", "time", "text") and column.role
    remarks = ", ".join(str(part) for part in (role, remark, column.missing and "nullable") if part)
    line = f"- {column.name} {type}{f' ({remarks})' if remarks else ''}"
    if not values:
        return line
    if column.role == "time" and column.low is not None:
        return f"{line}: {column.low:%Y-%m-%d %H:%M} to {column.high:%Y-%m-%d %H:%M}"
    if column.low is not None:
        return f"{line}: {column.low} to {column.high}"
    # All of a few values, and just a taste of many.
    count = 0 if column.role == "time" else values if column.distinct <= _MOST_VALUES else min(values, 3)
    shown = [_shown(value) for value, _ in column.values[:count]]
    more = [f"... ({column.distinct:,} values)"] if column.distinct > len(shown) else []
    return f"{line}: {', '.join(shown + more)}" if shown else line


def _shown(value: Any) -> str:
    is_long = isinstance(value, str) and len(value) > _VALUE_CHARACTERS
    return literal(value[:_VALUE_CHARACTERS] + "\u2026" if is_long else value)
