"""The columns of the table `events`: each one's name in SQL, its type and its role.

A column is known by its path, as in the catalog: `kind`, `tags`, `data.fare`, `data.items.sku`. All is
worked out on first use and kept with the memory's indexes, so the cost follows the columns that are named.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from onceward.core.conditions import DATA_PREFIX, NAME_COLUMNS, paths_above
from onceward.ledger.arrays import Growing, distinct
from onceward.ledger.blocks import LIST, LIST_IN_LIST, OBJECT
from onceward.ledger.columns import Column
from onceward.ledger.derived_columns import TEXT as TEXT_FIELD
from onceward.ledger.snapshot import Snapshot
from onceward.query import column_types
from onceward.query.column_types import INTEGER, JSON, MOST_MEMBERS, TEXT, TIME, Survey, Type, struct_of
from onceward.query.quoting import fold_name, unused_name
from onceward.query.roles import Profile, profile_of

OWN_COLUMNS = {
    "id": TEXT,
    "seq": INTEGER,
    "ts": TIME,
    "kind": TEXT,
    "text": TEXT,
    **dict.fromkeys(("actor", "role", "thread", "subject"), TEXT),
    "tags": Type("list", item=column_types.TEXT),
}
_BYTES_A_PATH = 400


@dataclass(slots=True)
class _Surveyed:
    """A column's survey, and how far it has read. Values that only replaced events hold are left out."""

    column: Column
    replaced: int
    survey: Survey = field(default_factory=Survey)
    cells: int = 0
    seen: Growing = field(default_factory=lambda: Growing(np.bool_))
    type: Type = TEXT


class _Known:
    """The index behind `Schema`."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self.seq = -1
        self.catalog_columns = 0
        self.containers = 0
        # The paths that keys with dots of their own begin with, as `service` of "service.name".
        self.prefixes: set[str] = set()
        self.children: dict[str, dict[str, None]] = {}
        self.names = {name: name for name in OWN_COLUMNS}
        self.paths = {name: name for name in OWN_COLUMNS}
        self.taken = set(OWN_COLUMNS)
        self.surveys: dict[str, _Surveyed] = {}
        self.profiles: dict[str, tuple[tuple[object, ...], Profile]] = {}

    @property
    def nbytes(self) -> int:
        return _BYTES_A_PATH * (self.catalog_columns + 4 * len(self.profiles))

    def add(self, path: str, containers: dict[str, int]) -> None:
        steps = ["data", *(above for above in paths_above(path) if containers.get(above, 0) & OBJECT), path]
        self.prefixes.update(above for above in paths_above(path) if above not in steps)
        for parent, child in pairwise(steps):
            self.children.setdefault(parent, {})[child] = None
        if (top := steps[1]) not in self.names:
            key = top.removeprefix(DATA_PREFIX)
            self.names[top] = unused_name(f"data_{key}" if fold_name(key) in OWN_COLUMNS else key, self.taken)
            self.paths[fold_name(self.names[top])] = top


class Schema:
    """The schema of one snapshot."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        catalog = snapshot.catalog
        self._containers = catalog.containers
        self._known = known = snapshot.index("schema", _Known)
        if known.seq != snapshot.seq:
            with snapshot.updating():
                self._add_paths()

    def _add_paths(self) -> None:
        known, catalog = self._known, self.snapshot.catalog
        if any(map(self.is_object, self._containers.keys() & known.prefixes)):
            known.clear()  # a column such as "service.name" has become the field of a struct
        added = [
            path for path in self.snapshot.renamed if path not in known.names and not self._is_text(path)
        ]
        if known.catalog_columns < catalog.column_count:
            added += catalog.column_names[known.catalog_columns :]
        if known.containers < len(self._containers):
            added += list(self._containers)[known.containers :]
        for path in added:
            if path.startswith(DATA_PREFIX):
                known.add(path, self._containers)
        known.catalog_columns, known.containers = catalog.column_count, len(self._containers)
        known.seq = self.snapshot.seq

    def _is_text(self, path: str) -> bool:
        return path == TEXT_FIELD and not self.snapshot.catalog.has_column(path)

    @property
    def names(self) -> dict[str, str]:
        """The SQL name of each of the table's columns, by its path, in the table's order."""
        return self._known.names

    def path_named(self, name: str) -> str | None:
        return self._known.paths.get(fold_name(name))

    def steps(self, path: str) -> list[str]:
        """The table's column that holds the path, and each struct field from there down to it.

        It is empty if no event has the path.
        """
        if self._is_text(path):
            return ["text"]
        if path in self.names:
            return [path]
        steps = ["data"]
        for step in (*paths_above(path), path):
            if step in self._known.children.get(steps[-1], ()):
                steps.append(step)
        return steps[1:] if steps[-1] == path else []

    def is_plain(self, path: str) -> bool:
        """Whether the catalog has all of this column of the table: one value an event at most."""
        return path in NAME_COLUMNS or (path.startswith(DATA_PREFIX) and path not in self._containers)

    def is_list(self, path: str) -> bool:
        return bool(self._containers.get(path, 0) & LIST)

    def is_in_list(self, path: str) -> bool:
        return path == "tags" or any(map(self.is_list, self.steps(path)))

    def is_object(self, path: str) -> bool:
        return bool(self._containers.get(path, 0) & OBJECT)

    def type_of(self, path: str) -> Type:
        if path in OWN_COLUMNS:
            return OWN_COLUMNS[path]
        bits = self._containers.get(path, 0)
        children = self._known.children.get(path, {})
        if bits & LIST_IN_LIST or (bits & OBJECT and self.snapshot.has_column(path)):
            return JSON
        if not bits & OBJECT:
            inner = self.value_type(path)
        elif len(children) > MOST_MEMBERS:
            inner = JSON
        else:
            inner = struct_of({child[len(path) + 1 :]: self.type_of(child) for child in children})
        return Type("list", item=inner) if bits & LIST else inner

    def value_type(self, path: str) -> Type:
        """The type of the plain values at a path, whatever lists they are in."""
        if not path.startswith(DATA_PREFIX) or self._is_text(path):
            return TIME if path == "ts" else TEXT
        column, catalog = self.snapshot.column(path), self.snapshot.catalog
        surveyed = self._known.surveys.get(path)
        if surveyed is None or surveyed.column is not column or surveyed.replaced != catalog.replaced:
            surveyed = self._known.surveys[path] = _Surveyed(column, catalog.replaced)
        if surveyed.cells < len(column.rows):
            with self.snapshot.updating():
                self._catch_up(surveyed, column)
        return surveyed.type

    def _catch_up(self, surveyed: _Surveyed, column: Column) -> None:
        rows, codes = column.rows[surveyed.cells :], column.codes[surveyed.cells :]
        surveyed.seen.pad(len(column.values))
        seen = surveyed.seen.array
        codes = codes[self.snapshot.catalog.live[rows] & ~seen[codes]]
        if len(codes):
            seen[codes] = True
            surveyed.survey.add(column.values[code] for code in distinct(codes).tolist())
            surveyed.type = surveyed.survey.type
        surveyed.cells = len(column.rows)

    def profile(self, path: str) -> Profile:
        """A column's role. It is judged again when the column has new values, or has doubled."""
        column, type = self.snapshot.column(path), self.value_type(path)
        is_unique = len(column.values) == len(column.rows)
        variety = len(column.values) if len(column.values) < 256 else 256 + len(column.values).bit_length()
        state = (type, is_unique, variety, len(column.rows).bit_length(), self.is_in_list(path))
        if path not in self._known.profiles or self._known.profiles[path][0] != state:
            self._known.profiles[path] = state, profile_of(path, type, column, in_list=self.is_in_list(path))
        return self._known.profiles[path][1]

    def value_paths(self, path: str = "data") -> Iterator[str]:
        """The paths of plain values in the data, or beneath one of its keys."""
        if path != "data" and self.snapshot.has_column(path):
            yield path
        for child in self._known.children.get(path, ()):
            yield from self.value_paths(child)
