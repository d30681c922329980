"""Writes the SQL that brings a worker's tables up to a snapshot."""

import weakref
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import datetime, tzinfo
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np
import orjson

from onceward.core.conditions import DATA_PREFIX, paths_above
from onceward.core.filters import Filter
from onceward.core.times import to_micros
from onceward.core.values import composed, load_json
from onceward.ledger.arrays import Growing, Mask, Positions
from onceward.ledger.snapshot import Snapshot
from onceward.query.column_types import INTEGER, TIME, Type
from onceward.query.quoting import identifier, literal
from onceward.query.schema import Schema
from onceward.query.sql.workers import Worker

# A statement of ours, and its parameters.
Step = tuple[str, list[Any]]

_ROWS_A_STEP = 50_000
_COPIES_A_MEMORY = 8
_BYTES_A_COLUMN = 2**18
# Up to this many rows go in as plain values, which takes half the time of a small JSON list.
_FEW_ROWS = 4
_numbers = count()


class Copy:
    """What one worker holds of `events` under one filter. The worker drops it when this is dropped."""

    def __init__(self, worker: Worker) -> None:
        self.name = next(_numbers)
        self.nbytes = 0
        self._names: dict[str, str] = {}
        self._types: dict[str, Type] = {}
        self._held = Growing(np.bool_)
        self._replaced = 0
        self._is_new = True
        weakref.finalize(self, _drop, weakref.ref(worker), self.name).atexit = False

    @property
    def mask(self) -> Mask:
        """The events that are in the table."""
        return self._held.array

    def open(self, timezone: str, now: datetime | None) -> list[Step]:
        """Returns the steps that set the zone and the clock.

        `now` is None for a statement that does not read the clock.
        """
        steps: list[Step] = []
        if self._is_new:
            steps.append((f"set TimeZone = {literal(timezone)}", []))
            self._is_new = False
        if now:
            steps.append((f"create or replace temp macro now() as {literal(now)}", []))
        return steps

    def catch_up(self, schema: Schema, where: Filter, paths: Iterable[str]) -> list[Step]:
        """Drops the rows that were replaced, adds the columns that it lacks, and then the new rows."""
        snapshot, steps = schema.snapshot, list[Step]()
        if not self._types or not self._names.items() <= schema.names.items():
            steps.append(_create("events", {"seq": INTEGER}))
            self._names, self._types, self._held = {"seq": "seq"}, {"seq": INTEGER}, Growing(np.bool_)
            self.nbytes = 0
        size = len(self._held)
        # A new value may change the type of a column that this statement does not read.
        paths = [*self._types, *paths] if size < snapshot.seq else paths
        lacking = {path: type for path in paths if (type := schema.type_of(path)) != self._types.get(path)}
        steps += self._without_replaced(snapshot)
        if lacking:
            steps += self._with_columns(schema, lacking)
        if size < snapshot.seq:
            added = (snapshot.select(where & Filter(after_seq=size)) if where else snapshot.catalog.visible)[
                size:
            ]
            steps += _insert_events("events", schema, self._types, np.flatnonzero(added) + size)
            self._held.extend(added)
        self.nbytes += sum(len(str(cells)) for _, parameters in steps for cells in parameters)
        return steps

    def _without_replaced(self, snapshot: Snapshot) -> list[Step]:
        if self._replaced == snapshot.catalog.replaced:
            return []
        self._replaced = snapshot.catalog.replaced
        gone = np.flatnonzero(self.mask & ~snapshot.catalog.live[: len(self._held)])
        self.mask[gone] = False
        query = "delete from events where seq in (select unnest(?::json::BIGINT[]))"
        return [(query, [_json((gone + 1).tolist())])] if len(gone) else []

    def _with_columns(self, schema: Schema, lacking: dict[str, Type]) -> list[Step]:
        types = self._types | lacking
        self._names = {path: name for path, name in schema.names.items() if path in types}
        self._types = {path: types[path] for path in self._names}
        self.nbytes += _BYTES_A_COLUMN * len(lacking)
        columns = ", ".join(
            f"{'added' if path in lacking else 'events'}.{identifier(name)}"
            for path, name in self._names.items()
        )
        return [
            _create("added", {self._names[path]: type for path, type in lacking.items()}),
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
        if (copy := self._copies.pop(key, None)) is None:
            copy = Copy(worker)
            kept = [(key, each) for key, each in self._copies.items() if key[0]() is not None]
            self._copies = dict(kept[1 - _COPIES_A_MEMORY :])
        self._copies[key] = copy  # last, as the one most recently used
        return copy


def whole_table(
    name: str, types: Mapping[str, Type], rows: Sequence[Mapping[str, Any]], zone: tzinfo
) -> list[Step]:
    """Returns the steps that make a table which is read afresh for each statement. Times are datetimes."""
    steps = [_create(name, types)]
    for start in range(0, len(rows), _ROWS_A_STEP):
        part = rows[start : start + _ROWS_A_STEP]
        cells = [
            [_micros(row[column]) if type == TIME else type.convert(row[column], zone) for row in part]
            for column, type in types.items()
        ]
        steps.append(_insert(name, types.values(), cells))
    return steps


def _create(name: str, types: Mapping[str, Type]) -> Step:
    columns = ", ".join(f"{identifier(column)} {type}" for column, type in types.items())
    return f"create or replace temp table {name} ({columns})", []


def _micros(moment: datetime | None) -> int | None:
    return None if moment is None else to_micros(moment)


def _insert(table: str, types: Collection[Type], columns: list[list[Any]]) -> Step:
    """Returns the step that inserts these columns.

    The cells of a `TIME` are in microseconds, and all others as `Type.convert` gives them.
    """
    count = len(columns[0])
    if count <= _FEW_ROWS and not any(type.kind in ("list", "struct", "json") for type in types):
        row = ", ".join("make_timestamptz(?::BIGINT)" if type == TIME else "?" for type in types)
        cells = [cell for cells in zip(*columns, strict=True) for cell in cells]
        return f"insert into {table} values {', '.join([f'({row})'] * count)}", cells
    selected = (
        "make_timestamptz(unnest(?::json::BIGINT[]))" if type == TIME else f"unnest(?::json::{type}[])"
        for type in types
    )
    return f"insert into {table} select {', '.join(selected)}", list(map(_json, columns))


def _json(cells: list[Any]) -> str:
    return orjson.dumps(cells).decode()


def _insert_events(table: str, schema: Schema, types: Mapping[str, Type], positions: Positions) -> list[Step]:
    steps = []
    for start in range(0, len(positions), _ROWS_A_STEP):
        cells = _Cells(schema, positions[start : start + _ROWS_A_STEP])
        steps.append(_insert(table, types.values(), [cells.of(path, type) for path, type in types.items()]))
    return steps


class _Cells:
    """The cells of some events, from the catalog where it has them and else from the ledger."""

    def __init__(self, schema: Schema, positions: Positions) -> None:
        self._schema = schema
        self._snapshot = schema.snapshot
        self._positions = positions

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
            codes = column.dense(snapshot.seq).take(positions).tolist()
            values = {
                code: None if code < 0 else type.convert(column.values[code], zone) for code in set(codes)
            }
            return list(map(values.__getitem__, codes))
        return [type.convert(data.get(path.removeprefix(DATA_PREFIX)), zone) for data in self._data]

    @cached_property
    def _data(self) -> list[dict[str, Any]]:
        return [self._nested("data", load_json(stored or "{}")) for stored in self._stored("data")]

    def _stored(self, column: str) -> list[Any]:
        return list(self._snapshot.stored_values(column, self._positions).values())

    def _nested(self, path: str, value: Any) -> Any:
        """The value with each key such as "service.name" put inside `service`, if that is a struct.

        The catalog gives both spellings one path.
        """
        if isinstance(value, list):
            return [self._nested(path, item) for item in value] if self._schema.is_object(path) else value
        if not isinstance(value, dict):
            return value
        for key in [key for key in value if "." in key]:
            inner = (above for above in paths_above(f"{path}.{key}") if len(above) > len(path))
            if struct := next(filter(self._schema.is_object, inner), None):
                holder = value.setdefault(struct[len(path) + 1 :], {})
                if isinstance(holder, dict):
                    holder.setdefault(key[len(struct) - len(path) :], value.pop(key))
        for key, item in value.items():
            if isinstance(item, dict | list):
                value[key] = self._nested(f"{path}.{key}", item)
        return value
