"""Columns that the catalog does not hold, since their values are in the events' text or time."""

from collections.abc import Iterator, Sequence
from datetime import tzinfo
from typing import NamedTuple

import numpy as np

from onceward.core.conditions import DATA_PREFIX
from onceward.core.times import from_micros, iso
from onceward.core.values import Scalar
from onceward.ledger.arrays import Positions, mask_of
from onceward.ledger.blocks import BLOCK_EVENTS
from onceward.ledger.columns import Column, encode_chunk
from onceward.ledger.index_read import IndexRead
from onceward.ledger.sources import Source

# The text as a field, unless the data has a field of that name.
TEXT = f"{DATA_PREFIX}text"


def renamed_columns(sources: Sequence[Source]) -> dict[str, str]:
    """Maps each column that an import made into the time or the text to "at" or "text"."""
    return {
        DATA_PREFIX + name: part
        for source in sources
        for name, part in ((source.at, "at"), (source.text, "text"))
        if name
    }


class DerivedColumn:
    """The index of one such column. Another file may have it as plain data, and those cells join in."""

    def __init__(self) -> None:
        self.column = Column()
        self.size = 0

    @property
    def nbytes(self) -> int:
        return self.column.nbytes

    def remove(self, read: IndexRead, positions: Positions) -> None:
        self.column = self.column.without(mask_of(positions, self.size))

    def catch_up(self, read: IndexRead, renaming: "Renaming", plain: Column) -> None:
        for start in range(self.size, read.seq, BLOCK_EVENTS):
            end = min(start + BLOCK_EVENTS, read.seq)
            low, high = np.searchsorted(plain.rows, [start, end])
            cells = [*_cells(read, renaming, start, end)]
            cells += zip(
                plain.rows[low:high].tolist(), (plain.values[c] for c in plain.codes[low:high]), strict=True
            )
            if cells:
                cells.sort(key=lambda cell: cell[0])
                chunk = encode_chunk(
                    [position - start for position, _ in cells], [value for _, value in cells]
                )
                self.column.absorb(start, chunk)
        self.size = read.seq


class Renaming(NamedTuple):
    """Which events have a value in one such column, and what it is."""

    header: str
    zone: tzinfo
    sources: list[Source]

    def value(self, source: Source, at: int, text: str) -> str:
        return iso(from_micros(at).astimezone(self.zone)) if self.header == source.at else text


def _cells(read: IndexRead, renaming: Renaming, start: int, end: int) -> Iterator[tuple[int, Scalar]]:
    for source in renaming.sources:
        first, last = max(source.first_seq, start + 1), min(source.last_seq, end)
        if first <= last:
            query = "SELECT seq, at, text FROM ow_events WHERE memory = ? AND seq BETWEEN ? AND ?"
            for seq, at, text in read.rows(query, read.memory, first, last):
                if value := renaming.value(source, at, text):
                    yield seq - 1, value
