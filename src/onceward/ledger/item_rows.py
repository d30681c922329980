"""Columns with a row for each item of a list. The catalog's own do not say which values share an item."""

from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onceward.core.conditions import Condition
from onceward.core.items import ItemCell, choices
from onceward.core.values import load_json
from onceward.ledger.arrays import Growing, Mask, Positions, mask_of
from onceward.ledger.blocks import BLOCK_EVENTS
from onceward.ledger.columns import Column, encode_chunk, rows_where
from onceward.ledger.index_read import IndexRead


class ItemRows:
    """An index with a row for each of an event's `choices` of items. Every event has at least one row."""

    def __init__(self, paths: frozenset[str]) -> None:
        self.size = 0
        self.nbytes = 0
        self._paths = paths
        self._events = Growing(np.intp)
        self._columns: dict[str, Column] = defaultdict(Column)
        self._numbers: dict[str, Growing] = defaultdict(lambda: Growing(np.int32))

    @property
    def events(self) -> NDArray[np.intp]:
        """The position of each row's event."""
        return self._events.array

    def column(self, name: str) -> Column | None:
        """Returns a column, or None if it is no part of the items."""
        return self._columns.get(name)

    def numbers(self, name: str) -> NDArray[Any]:
        """Tells for each cell of a column which of its event's values it is.

        A value can be in several rows.
        """
        return self._numbers[name].array

    def select(self, events: Mask, conditions: tuple[Condition, ...]) -> Mask:
        """The rows of these events that meet the conditions."""
        mask = events.take(self.events)
        for condition in conditions:
            columns = (column for name, column in self._columns.items() if condition.reads(name))
            mask &= rows_where(condition, columns, len(mask))
        return mask

    def remove(self, read: IndexRead, positions: Positions) -> None:
        """Their rows stay, with no cells."""
        gone = mask_of(positions, self.size).take(self.events)
        for name, column in list(self._columns.items()):
            numbers = self._numbers.pop(name).array[~gone.take(column.rows)]
            if len(numbers):
                self._columns[name] = column.without(gone)
                self._numbers[name].extend(numbers)
            else:
                del self._columns[name]

    def catch_up(self, read: IndexRead, has_items: Mask) -> None:
        for start in range(self.size, read.seq, BLOCK_EVENTS):
            end = min(start + BLOCK_EVENTS, read.seq)
            self._add(start, end, read.stored_values("data", np.flatnonzero(has_items[start:end]) + start))
        self.size = read.seq
        self.nbytes = self._events.nbytes + sum(
            column.nbytes + self._numbers[name].nbytes for name, column in self._columns.items()
        )

    def _add(self, start: int, end: int, stored: dict[int, str]) -> None:
        counts, extra_rows = np.ones(end - start, np.intp), 0
        cells: dict[str, list[tuple[int, ItemCell]]] = defaultdict(list)
        for position, data in stored.items():
            chosen = choices(load_json(data or "{}"), self._paths)
            for row, choice in enumerate(chosen, position - start + extra_rows):
                for cell in choice:
                    cells[cell.column].append((row, cell))
            counts[position - start] = len(chosen)
            extra_rows += len(chosen) - 1
        for name, held in cells.items():
            chunk = encode_chunk([row for row, _ in held], [cell.value for _, cell in held])
            self._columns[name].absorb(len(self._events), chunk)
            self._numbers[name].extend([cell.number for _, cell in held])
        self._events.extend(np.repeat(np.arange(start, end), counts))
