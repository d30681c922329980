"""The rows that a statistic runs over, and their cells in any column."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from onceward.core.queries import Query, columns_of, needs_times
from onceward.ledger.arrays import Positions, ranges
from onceward.ledger.columns import Column
from onceward.ledger.snapshot import Snapshot
from onceward.query.texts import Texts


class Cells(NamedTuple):
    """The row `rows[owners][i]`, of the rows asked about, holds `column.values[codes[i]]`.

    `owners` is a slice where each row has just one cell. Where rows are items, one value of an event can
    be in several of them, and its cells then have the same `identities`.
    """

    column: Column
    owners: Positions | slice
    codes: NDArray[Any]
    identities: NDArray[Any] | None


class Scope:
    """The rows that a statistic runs over.

    A row is an event or, where the query names one list of objects twice, an item of that list.
    """

    def __init__(self, snapshot: Snapshot, query: Query) -> None:
        self.snapshot = snapshot
        columns = [column for column in columns_of(query) if column]
        join = snapshot.item_join(query.filter, *columns) if columns else None
        self.items = snapshot.item_rows(join) if join and join.paths else None
        self.mask = Texts.so_far(snapshot).select(
            snapshot, join.rest_of(query.filter) if join else query.filter
        )
        if needs_times(query) and (undated := snapshot.undated()) is not None:
            self.mask &= ~undated
        if join and self.items:
            self.mask = self.items.select(self.mask, join.conditions)
            self.matched = self.count_events(np.flatnonzero(self.mask))
        else:
            self.matched = int(np.count_nonzero(self.mask))

    def events(self, rows: Positions) -> Positions:
        """The position of each row's event."""
        return self.items.events.take(rows) if self.items else rows

    def count_events(self, rows: Positions, *, are_distinct: bool = False) -> int:
        if are_distinct and not self.items:
            return len(rows)
        seen = np.zeros(self.snapshot.seq, bool)
        seen[self.events(rows)] = True
        return int(np.count_nonzero(seen))

    def cells(self, name: str, rows: Positions) -> Cells:
        if self.items and (column := self.items.column(name)):
            owners, cells = _cells_at(column, rows, len(self.mask))
            numbers = self.items.numbers(name)
            width = int(numbers.max()) + 1
            identities = self.events(rows[owners]) * width + numbers.take(cells)
            return Cells(column, owners, column.codes.take(cells), identities)
        column = self.snapshot.column(name)
        owners, cells = _cells_at(column, self.events(rows), self.snapshot.seq)
        return Cells(column, owners, column.codes.take(cells), cells if self.items else None)


def _cells_at(column: Column, rows: Positions, size: int) -> tuple[Positions | slice, Positions]:
    """The column's cells in these rows, each with the place of its row in `rows`."""
    if column.single_valued and len(column.rows) == size:
        return slice(None), rows
    if column.single_valued:
        cell_of = np.full(size, -1, np.int32)
        cell_of[column.rows] = np.arange(len(column.rows), dtype=np.int32)
        cells = cell_of.take(rows)
        owners = np.flatnonzero(cells >= 0)
        return owners, cells.take(owners).astype(np.intp)
    held = np.bincount(column.rows, minlength=size)
    counts = held.take(rows)
    return np.arange(len(rows)).repeat(counts), ranges((held.cumsum() - held).take(rows), counts)
