"""For each term, the passages that hold it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from onceward.ledger.arrays import Growing, Positions
from onceward.views.recall.blocks import Block
from onceward.views.recall.kernels import ranges


class Posting(NamedTuple):
    rows: Positions  # ascending
    counts: NDArray[np.uint8]


class _Directory(NamedTuple):
    """Sorted by term. A term has an entry for each block that holds it, in the order of the blocks."""

    terms: NDArray[np.int64]
    starts: NDArray[np.int64]
    sizes: NDArray[np.int32]


class Postings:
    """Blocks are laid end to end and never moved; only the directories over them are merged."""

    def __init__(self) -> None:
        self._rows = Growing(np.int32)
        self._counts = Growing(np.uint8)
        self._directories: list[_Directory] = []

    @property
    def nbytes(self) -> int:
        entries = sum(len(directory.terms) for directory in self._directories)
        return self._rows.nbytes + self._counts.nbytes + 20 * entries

    def extend(self, blocks: Sequence[Block], first_row: int) -> None:
        for array in (self._rows, self._counts):
            array.reserve(len(array) + sum(len(block.rows) for block in blocks))
        added = []
        for block in blocks:
            start = len(self._rows)
            added.append(_Directory(block.terms, start + block.sizes.cumsum() - block.sizes, block.sizes))
            self._rows.extend(np.add(block.rows, first_row, dtype=np.int32))
            self._counts.extend(block.counts)
            first_row += len(block.traits)
        # Each directory stays several times the size of the next, so there are few and merging is rare.
        size = sum(len(directory.terms) for directory in added)
        while self._directories and len(self._directories[-1].terms) <= 8 * size:
            added.insert(0, self._directories.pop())
            size += len(added[0].terms)
        terms, starts, sizes = (np.concatenate(arrays) for arrays in zip(*added, strict=True))
        order = terms.argsort(kind="stable")
        self._directories.append(_Directory(terms[order], starts[order], sizes[order]))

    def of(self, term: int) -> Posting:
        starts, sizes = [np.empty(0, np.int64)], [np.empty(0, np.int32)]
        for directory in self._directories:
            entries = slice(directory.terms.searchsorted(term), directory.terms.searchsorted(term, "right"))
            starts.append(directory.starts[entries])
            sizes.append(directory.sizes[entries])
        places = ranges(np.concatenate(starts), np.concatenate(sizes))
        return Posting(self._rows.array.take(places).astype(np.intp), self._counts.array.take(places))
