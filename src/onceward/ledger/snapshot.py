"""A read of one memory at one instant, with this process's indexes caught up to it."""

import logging
import math
import struct
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol, TypeVar, cast, runtime_checkable

import numpy as np

from onceward.core.conditions import DATA_PREFIX, Condition
from onceward.core.errors import StorageError
from onceward.core.filters import NO_JOIN, Filter, ItemJoin
from onceward.core.times import Clock
from onceward.ledger import lineage
from onceward.ledger.arrays import Mask, Positions
from onceward.ledger.blocks import LIST
from onceward.ledger.cache import Index, Indexes
from onceward.ledger.catalog import Catalog
from onceward.ledger.columns import Column
from onceward.ledger.derived_columns import TEXT, DerivedColumn, Renaming, renamed_columns
from onceward.ledger.index_read import IndexRead
from onceward.ledger.item_rows import ItemRows
from onceward.ledger.sources import Source, sources_of
from onceward.ledger.transaction import Head
from onceward.storage.database import Sql

AnyIndex = TypeVar("AnyIndex", bound=Index)
_log = logging.getLogger("onceward")


class _Imports:
    """An index of what the memory's imports recorded, which changes only with an append or a new epoch."""

    nbytes = 0

    def __init__(self) -> None:
        self.seq = -1
        self.sources: list[Source] = []
        self.renamed: dict[str, str] = {}
        self.undated: list[tuple[int, int]] = []

    def catch_up(self, snapshot: "Snapshot") -> None:
        self.sources = sources_of(snapshot)
        text = {} if snapshot.catalog.has_column(TEXT) else {TEXT: "text"}
        self.renamed = text | renamed_columns(self.sources)
        self.undated = [(s.first_seq - 1, s.last_seq) for s in self.sources if not s.dated]
        self.seq = snapshot.seq


class Snapshot(IndexRead):
    """A read with this process's indexes.

    Holds one of the memory's two sets of indexes, so call no model inside it, and do not write.
    """

    def __init__(self, sql: Sql, name: str, head: Head, clock: Clock, indexes: Indexes) -> None:
        super().__init__(sql, name, head, clock)
        self._indexes = indexes
        self._generation = indexes.generation

    def adopt_indexes(self, continues: bool) -> None:
        """Rids the indexes of all that the ledger no longer has. `continues` is as in `head_since`."""
        indexes, earlier = self._indexes, self._indexes.head
        if not continues or earlier.epoch != self.epoch:
            if earlier.memory == self.memory and (not continues or earlier.epoch > self.epoch):
                _log.warning("memory %r has gone back to an earlier state, as by a restore", self.name)
            self._generation = indexes.generation = object()
            parts, indexes.parts, indexes.spare = indexes.parts, {}, None
            removed = lineage.removed_since(self, earlier.epoch) if continues and parts else None
            if removed is not None:
                with self.updating():
                    indexes.parts = {name: p for name, p in parts.items() if isinstance(p, Shrinking)}
                    for part in list(indexes.parts.values()):
                        cast(Shrinking, part).remove(self, removed)
        indexes.head = self.head

    def extends(self, earlier: "Snapshot") -> bool:
        """Whether the indexes have only grown since that snapshot, so that its positions and codes hold."""
        return self._generation is earlier._generation

    def afresh(self) -> "Snapshot":
        """The same instant with indexes of its own, which are not kept."""
        return Snapshot(self, self.name, self.head, self._clock, Indexes())

    def start_turn_again(self) -> None:
        """Resets the time that this read has held the indexes, after a build.

        Otherwise those who waited would take it for a slow read, and build the index too.
        """
        self._indexes.busy_since = time.monotonic()

    def held_indexes(self, kind: type[AnyIndex]) -> list[AnyIndex]:
        return [part for part in self._indexes.parts.values() if isinstance(part, kind)]

    def index(self, name: str, make: Callable[[], AnyIndex], *, anew: bool = False) -> AnyIndex:
        """This process's index of that name. Unless it is `Shrinking`, it is made anew after a removal."""
        if anew or name not in self._indexes.parts:
            self._indexes.parts[name] = make()
        return cast(AnyIndex, self._indexes.parts[name])

    @contextmanager
    def updating(self) -> Iterator[None]:
        """Wraps a change to an index, so that one left half done is never used."""
        try:
            yield
        except BaseException as error:
            self._indexes.parts.clear()
            if isinstance(error, ValueError | LookupError | struct.error):
                raise StorageError(
                    f"a stored index of {self.name!r} is damaged; `onceward verify --repair` rebuilds it"
                ) from error
            raise

    @property
    def catalog(self) -> Catalog:
        catalog = self.index("catalog", Catalog)
        if catalog.size < self.seq:
            # Every read needs the catalog, so a spare set would only build it a second time.
            self._indexes.busy_since = math.inf
            with self.updating():
                catalog.catch_up(self)
            self.start_turn_again()
        return catalog

    @property
    def _imports(self) -> _Imports:
        imports = self.index("imports", _Imports)
        if imports.seq != self.seq:
            imports.catch_up(self)
        return imports

    @property
    def sources(self) -> list[Source]:
        return self._imports.sources

    @property
    def renamed(self) -> dict[str, str]:
        """The columns whose values are the events' "text" or their "at", and which of the two."""
        return self._imports.renamed

    def has_column(self, name: str) -> bool:
        return self.catalog.has_column(name) or name in self.renamed

    def column(self, name: str) -> Column:
        catalog = self.catalog
        if name.startswith(DATA_PREFIX) and name in self.renamed:
            renamed = self.index(f"column:{self.timezone}:{catalog.has_column(TEXT)}:{name}", DerivedColumn)
            if renamed.size < self.seq:
                with self.updating():
                    renamed.catch_up(self, self.renaming(name), catalog.load_column(self, name))
            return renamed.column
        if (ready := catalog.ready_column(name)) is not None:
            return ready
        with self.updating():
            return catalog.load_column(self, name)

    def renaming(self, name: str) -> Renaming:
        """Where the values of a column in `renamed` come from."""
        header = name.removeprefix(DATA_PREFIX)
        is_any_text = name == TEXT and not self.catalog.has_column(TEXT)
        sources = [Source(1, self.seq, None, True, None, header)] if is_any_text else self.sources
        return Renaming(header, self.zone, [each for each in sources if header in (each.at, each.text)])

    def undated(self) -> Mask | None:
        """The rows of tables that had no time column; None if there are none."""
        if not (spans := self._imports.undated):
            return None
        mask = np.zeros(self.seq, bool)
        for start, end in spans:
            mask[start:end] = True
        return mask

    def item_join(self, where: Filter, *columns: str) -> ItemJoin:
        """The join of the filter's conditions and these columns, if any path that they share is a list."""
        join = ItemJoin.of(where.conditions, *columns)
        if join.paths and any(self.catalog.containers.get(path, 0) & LIST for path in join.paths):
            return join
        return NO_JOIN

    def item_rows(self, join: ItemJoin) -> ItemRows:
        rows = self.index(f"items:{sorted(join.paths)}", lambda: ItemRows(join.paths))
        if rows.size < self.seq:
            has_items = np.zeros(self.seq, bool)
            for path in join.paths:
                if path.count(".") == 1:
                    has_items |= self.catalog.where(Condition(path, "exists", True), self.column)
            with self.updating():
                rows.catch_up(self, has_items)
        return rows

    def select(self, where: Filter, *, hidden_too: bool = False) -> Mask:
        """Which positions pass the filter. `hidden_too` takes in replaced events and those of kind `fact`."""
        join = self.item_join(where)
        mask = self.catalog.select(join.rest_of(where), self.column, hidden_too=hidden_too)
        if join.conditions:
            rows = self.item_rows(join)
            passing = rows.events[rows.select(mask, join.conditions)]
            mask.fill(False)
            mask[passing] = True
        for part in where.contains:
            find = part.finder()
            mask[[seq - 1 for seq, text in self.texts(mask) if not find(text)]] = False
        return mask


@runtime_checkable
class Shrinking(Protocol):
    """An index that is too costly to build again whenever events are removed. All others are dropped."""

    def remove(self, snapshot: "Snapshot", positions: Positions) -> None:
        """Drops all that it has of these ascending positions, some of which may lie past its end."""
