"""Writes the SQL that brings a worker's tables up to a snapshot."""

import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import tzinfo
from itertools import count
from typing import Any

import numpy as np
import orjson

from onceward.core.filters import DATA_PREFIX, Filter
from onceward.core.values import composed, load_json
from onceward.ledger.arrays import Growing, Mask, Positions
from onceward.ledger.snapshot import Snapshot
from onceward.query.column_types import INTEGER, Type
from onceward.query.quoting import identifier, literal
from onceward.query.schema import Schema
from onceward.query.sql import functions
from onceward.query.sql.statement import AS_REAL
from onceward.query.sql.workers import Worker

# A statement of ours, and its parameters.
Step = tuple[str, list[str]]

_ROWS_A_STEP = 50_000
_COPIES_A_MEMORY = 8
_BYTES_A_COLUMN = 2**18
_AS_REAL = ", ".join(
    f"(x {name}) as x"
    for name in ("double", "timestamptz", "timestamp", "date", "time", "interval", "varchar")
)
_names = count()


class Copy:
    """What one worker holds of `events` under one filter. The worker drops it when this is dropped."""

    def __init__(self, worker: Worker) -> None:
        self.name = next(_names)
        self.nbytes = 0
        self._types: dict[str, Type] = {}
        self._held = Growing(np.bool_)
        self._replaced = 0
        self._has_macros: set[str] = set()
        self._is_new = True
        weakref.finalize(self, _drop, weakref.ref(worker), self.name).atexit = False

    @property
    def mask(self) -> Mask:
        """The events that are in the table."""
        return self._held.array

    def open(self, timezone: str) -> list[Step]:
        was_new, self._is_new = self._is_new, False
        return [(f"set TimeZone = {literal(timezone)}", [])] if was_new else []

    def macros(self, now: Any, *, real: bool) -> list[Step]:
        """`now` is None for a statement that does not read the clock."""
        wanted = ({AS_REAL: _AS_REAL} if real else {}) | (functions.CLOCK_MACROS if now else {})
        macros = {name: body for name, body in wanted.items() if name not in self._has_macros}
        self._has_macros.update(macros)
        macros = ({"now": f"() as {literal(now)}"} if now else {}) | macros
        return [(f'create or replace temp macro "{name}"{body}', []) for name, body in macros.items()]

    def catch_up(self, schema: Schema, where: Filter, paths: Iterable[str]) -> list[Step]:
        """Drops the rows that were replaced, adds the columns that it lacks, and then the new rows."""
        snapshot, is_behind = schema.snapshot, len(self._held) < schema.snapshot.seq
        types = {path: schema.type_of(path) for path in (*(self._types if is_behind else ()), *paths)}
        steps = self._without_replaced(snapshot, where)
        if not self._types:
            steps.append(("create temp table events (seq BIGINT)", []))
            self._types["seq"] = INTEGER
        if lacking := {path: type for path, type in types.items() if self._types.get(path) != type}:
            steps += self._with_columns(schema, lacking)
        if is_behind:
            added = snapshot.select(where & Filter(after_seq=len(self._held)))[len(self._held) :]
            steps += _insert_events("events", schema, self._types, np.flatnonzero(added) + len(self._held))
            self._held.extend(added)
        self.nbytes += sum(len(column) for _, columns in steps for column in columns)
        return steps

    def _without_replaced(self, snapshot: Snapshot, where: Filter) -> list[Step]:
        if self._replaced == snapshot.catalog.replaced:
            return []
        self._replaced = snapshot.catalog.replaced
        kinds = Filter(tuple(condition for condition in where.conditions if condition.column == "kind"))
        gone = np.flatnonzero(self.mask & ~snapshot.select(kinds)[: len(self._held)])
        self.mask[gone] = False
        query = "delete from events where seq in (select unnest(?::json::BIGINT[]))"
        return [(query, [_json((gone + 1).tolist())])] if len(gone) else []

    def _with_columns(self, schema: Schema, lacking: dict[str, Type]) -> list[Step]:
        types = self._types | lacking
        self._types = {path: types[path] for path in schema.names if path in types}
        self.nbytes += _BYTES_A_COLUMN * len(lacking)
        columns = ", ".join(
            f"{'added' if p in lacking else 'events'}.{identifier(schema.names[p])}" for p in self._types
        )
        return [
            _create("added", {schema.names[path]: type for path, type in lacking.items()}),
            *_insert_events("added", schema, lacking, np.flatnonzero(self.mask)),
            (
                f"create or replace temp table events as select {columns} from events positional join added",
                [],
            ),
            ("drop table added", []),
        ]


def _drop(worker: Callable[[], Worker | None], name: int) -> None:
    if alive := worker():
        alive.drop(name)


class Copies:
    """An index of a memory, so that forgetting and the cache's limit reach the workers' tables too."""

    def __init__(self) -> None:
        self._copies: dict[tuple[weakref.ref[Worker], str, str], Copy] = {}

    @property
    def nbytes(self) -> int:
        return sum(copy.nbytes for copy in self._copies.values())

    def of(self, worker: Worker, timezone: str, where: Filter) -> Copy:
        key = (weakref.ref(worker), timezone, repr(where) if where else "")
        copy = self._copies[key] = self._copies.pop(key) if key in self._copies else Copy(worker)
        kept = list(self._copies.items())[-_COPIES_A_MEMORY:]
        self._copies = {key: each for key, each in kept if key[0]() is not None}
        return copy


def whole_table(
    name: str, types: Mapping[str, Type], rows: Sequence[Mapping[str, Any]], zone: tzinfo
) -> list[Step]:
    """For the tables that are read afresh for each statement. Their times are datetimes."""
    steps = [_create(name, types)]
    for start in range(0, len(rows), _ROWS_A_STEP):
        part = rows[start : start + _ROWS_A_STEP]
        cells = [
            [
                row[column] if type.is_time and not type.parsed else type.convert(row[column], zone)
                for row in part
            ]
            for column, type in types.items()
        ]
        steps.append((_insert(name, map(_from_json, types.values())), list(map(_json, cells))))
    return steps


def _create(name: str, types: Mapping[str, Type]) -> Step:
    columns = ", ".join(f"{identifier(column)} {type}" for column, type in types.items())
    return f"create or replace temp table {name} ({columns})", []


def _from_json(type: Type) -> str:
    return f"unnest(?::json::{type}[])"


def _insert(table: str, columns: Iterable[str]) -> str:
    return f"insert into {table} select {', '.join(columns)}"


def _json(cells: list[Any]) -> str:
    return orjson.dumps(cells).decode()


def _insert_events(table: str, schema: Schema, types: Mapping[str, Type], positions: Positions) -> list[Step]:
    columns = [
        f"make_timestamptz({_from_json(INTEGER)})" if p == "ts" else _from_json(t) for p, t in types.items()
    ]
    steps = []
    for start in range(0, len(positions), _ROWS_A_STEP):
        cells = _Cells(schema, positions[start : start + _ROWS_A_STEP])
        steps.append((_insert(table, columns), [_json(cells.of(path, type)) for path, type in types.items()]))
    return steps


class _Cells:
    """The cells of some events, from the catalog where it has them and else from the ledger."""

    def __init__(self, schema: Schema, positions: Positions) -> None:
        self._schema = schema
        self._snapshot = schema.snapshot
        self._positions = positions
        self._data: list[dict[str, Any]] | None = None

    def of(self, path: str, type: Type) -> list[Any]:
        snapshot, positions, zone = self._snapshot, self._positions, self._snapshot.zone
        if path == "seq":
            return list((positions + 1).tolist())
        if path == "ts":
            times, undated = snapshot.catalog.at[positions], snapshot.undated()
            return list((times if undated is None else np.ma.array(times, mask=undated[positions])).tolist())
        if path in ("id", "text"):
            return list(map(composed, self._stored(path))) if path == "text" else self._stored(path)
        if path == "tags":
            return [type.convert(load_json(tags or "[]"), zone) for tags in self._stored(path)]
        if self._schema.is_plain(path) and (column := snapshot.column(path)).single_valued:
            codes, places = np.unique(column.dense(snapshot.seq)[positions], return_inverse=True)
            values = [
                None if code < 0 else type.convert(column.values[code], zone) for code in codes.tolist()
            ]
            return list(map(values.__getitem__, places.tolist()))
        if self._data is None:
            self._data = [load_json(data or "{}") for data in self._stored("data")]
        return [type.convert(data.get(path.removeprefix(DATA_PREFIX)), zone) for data in self._data]

    def _stored(self, column: str) -> list[Any]:
        mask = np.zeros(self._positions[-1] + 1, bool)
        mask[self._positions] = True
        stored = dict(self._snapshot.texts(mask, column))
        return [stored[seq] for seq in (self._positions + 1).tolist()]
