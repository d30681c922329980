"""A read of one memory at one instant, with this process's indexes caught up to it."""

import struct
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Any, TypeVar, cast

import numpy as np

from onceward.core.errors import StorageError
from onceward.core.events import Event
from onceward.core.filters import DATA_PREFIX, NO_JOIN, Filter, ItemJoin
from onceward.core.times import Clock
from onceward.core.values import load_json
from onceward.ledger.arrays import Mask
from onceward.ledger.blocks import LIST
from onceward.ledger.cache import Index, Indexes
from onceward.ledger.catalog import Catalog
from onceward.ledger.columns import Column
from onceward.ledger.renamed import TEXT, RenamedColumn, renamed_columns
from onceward.ledger.sources import Source, sources_of
from onceward.ledger.transaction import Head, Transaction
from onceward.storage.database import Sql

AnyIndex = TypeVar("AnyIndex", bound=Index)
_TEXTS_A_READ = 8_192


class Snapshot(Transaction):
    """Holds the memory's index lock, so do nothing slow inside it: no model call, and no write."""

    def __init__(self, sql: Sql, name: str, head: Head, clock: Clock, indexes: Indexes) -> None:
        super().__init__(sql, name, head, clock, writable=False)
        self.unsaved: list[tuple[int, str, str, int, int, bytes]] = []
        self._indexes = indexes
        # A ledger that is shorter than the indexes was restored from a backup.
        if indexes.built_for != (head.memory, head.epoch) or indexes.seq > head.seq:
            indexes.built_for = (head.memory, head.epoch)
            indexes.parts.clear()
        indexes.seq = head.seq

    def index(self, name: str, make: Callable[[], AnyIndex]) -> AnyIndex:
        """This process's index of that name. It is made anew after anything was forgotten."""
        if name not in self._indexes.parts:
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
            with self.updating():
                catalog.catch_up(self)
        return catalog

    @property
    def sources(self) -> list[Source]:
        catalog = self.catalog
        if catalog.sources[0] != self.seq:
            catalog.sources = (self.seq, sources_of(self))
        return catalog.sources[1]

    @cached_property
    def renamed(self) -> dict[str, str]:
        """The columns whose values are the events' "text" or their "at", and which of the two."""
        return ({} if self.catalog.has_column(TEXT) else {TEXT: "text"}) | renamed_columns(self.sources)

    def has_column(self, name: str) -> bool:
        return self.catalog.has_column(name) or name in self.renamed

    def column(self, name: str) -> Column:
        catalog = self.catalog
        if name.startswith(DATA_PREFIX) and name in self.renamed:
            renamed = self.index(f"column:{self.timezone}:{name}", RenamedColumn)
            if renamed.size < self.seq:
                with self.updating():
                    renamed.catch_up(self, name)
            return renamed.column
        if (ready := catalog.ready_column(name)) is not None:
            return ready
        with self.updating():
            return catalog.load_column(self, name)

    def undated(self) -> Mask | None:
        """The rows of tables that had no time column; None if there are none."""
        spans = [(source.first_seq - 1, source.last_seq) for source in self.sources if not source.dated]
        if not spans:
            return None
        mask = np.zeros(self.seq, bool)
        for start, end in spans:
            mask[start:end] = True
        return mask

    def item_join(self, where: Filter, *columns: str) -> ItemJoin:
        """The join of the filter's conditions and these columns, if any path that they share is a list."""
        join, containers = ItemJoin.of(where.conditions, *columns), self.catalog.containers
        return join if any(containers.get(path, 0) & LIST for path in join.paths) else NO_JOIN

    def select(self, where: Filter, *, hidden_too: bool = False) -> Mask:
        """Which positions pass the filter. `hidden_too` takes in replaced events and those of kind `fact`."""
        join = self.item_join(where)
        if join.conditions:
            # One item may lack what another has, so the catalog cannot rule an event out for having it.
            where = where.without(c for c in join.conditions if c.holds_among(()))
        mask = self.catalog.select(self, where, hidden_too=hidden_too)
        if where.contains:
            finders = [part.finder() for part in where.contains]
            failing = [seq - 1 for seq, text in self.texts(mask) if not all(find(text) for find in finders)]
            mask[failing] = False
        if join.conditions:
            mask[[position for position, data in self.data(mask) if not join.holds(data)]] = False
        return mask

    def data(self, mask: Mask) -> Iterator[tuple[int, dict[str, Any]]]:
        """The position and data of each event in `mask`."""
        for seq, stored in self.texts(mask, "data"):
            if mask[seq - 1]:
                yield seq - 1, load_json(stored) if stored else {}

    def texts(self, mask: Mask, column: str = "text") -> Iterator[tuple[int, str]]:
        """The seq and text (or id, or data) of each event in `mask`, and perhaps of others near them."""
        query = f"SELECT seq, {column} FROM ow_events WHERE memory = ? AND seq "
        for start in range(int(mask.argmax()) if len(mask) else 0, len(mask), _TEXTS_A_READ):
            seqs = (np.flatnonzero(mask[start : start + _TEXTS_A_READ]) + start + 1).tolist()
            if len(seqs) > _TEXTS_A_READ // 3:
                yield from self.rows(query + "BETWEEN ? AND ?", self.memory, seqs[0], seqs[-1])
            else:
                yield from self.look_up(query + "IN (...)", self.memory, among=seqs)

    def events_at(self, positions: Iterable[int]) -> list[Event]:
        return [entry.event() for entry in self.entries_at(position + 1 for position in positions)]

    def segments(
        self, family: str, name: str, after_seq: int = 0, up_to_seq: int = 2**62
    ) -> dict[int, bytes]:
        """The stored segments of that name that start in that range, by their first seq."""
        query = "SELECT first_seq, body FROM ow_segments WHERE memory = ? AND family = ? AND name = ?"
        within = "first_seq > ? AND first_seq <= ?"
        return dict(self.rows(f"{query} AND {within}", self.memory, family, name, after_seq, up_to_seq))

    def save_segments(self, family: str, first_seq: int, last_seq: int, bodies: Mapping[str, bytes]) -> None:
        """Offers prebuilt parts of an index for later processes, stored together once the read has ended.

        They are skipped if a writer is busy, and deleted when an event in their range is forgotten.
        """
        self.unsaved += [
            (self.memory, family, name, first_seq, last_seq, body) for name, body in bodies.items()
        ]
