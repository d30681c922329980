"""For each term, the passages that hold it."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from onceward.ledger.arrays import Growing, Mask, Positions, ranges
from onceward.views.recall.blocks import Block


class Posting(NamedTuple):
    rows: Positions  # ascending
    counts: NDArray[np.uint8]


class _Directory(NamedTuple):
    """Sorted by term. A term has an entry for each block that holds it, in the order of the blocks."""

    terms: NDArray[np.int64]
    starts: NDArray[np.int64]
    sizes: NDArray[np.int32]


class Postings:
    """For each term, the passages that hold it.

    Blocks are laid end to end, and only a removal moves them. The directories over them are merged.
    """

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

    def remove(self, gone: Mask) -> None:
        """Drops these rows, and the terms that only they held."""
        keep = ~gone.take(self._rows.array)
        kept_before = np.zeros(len(keep) + 1, np.min_scalar_type(len(keep)))
        np.cumsum(keep, out=kept_before[1:])
        for array in (self._rows, self._counts):
            array.keep(keep)
        for place, (terms, starts, sizes) in enumerate(self._directories):
            firsts = kept_before.take(starts)
            left = (kept_before.take(starts + sizes) - firsts).astype(np.int32)
            held = left > 0
            self._directories[place] = _Directory(terms[held], firsts[held].astype(np.int64), left[held])

    def checksum(self, numbers: Positions) -> int:
        """Sums each term's rows and counts, however they are laid out. `numbers` stand in for the rows."""
        sums = np.zeros(len(self._rows) + 1, np.int64)
        np.cumsum((numbers + 1).take(self._rows.array) * self._counts.array, out=sums[1:])
        entries = (
            terms * (sums[starts + sizes] - sums[starts]) for terms, starts, sizes in self._directories
        )
        return sum(int(each.sum()) for each in entries) % 2**64

    def of(self, terms: Sequence[int]) -> list[Posting]:
        """The posting of each term; it is empty for one that no passage holds."""
        if not terms:
            return []
        wanted = np.array(terms, np.int64)
        entries = [
            (
                directory,
                directory.terms.searchsorted(wanted).tolist(),
                directory.terms.searchsorted(wanted, "right").tolist(),
            )
            for directory in self._directories
        ]
        runs = [
            (each, slice(first[term], end[term]))
            for term in range(len(terms))
            for each, first, end in entries
        ]
        sizes = [directory.sizes[run] for directory, run in runs]
        places = ranges(
            np.concatenate([directory.starts[run] for directory, run in runs]), np.concatenate(sizes)
        )
        rows, counts = self._rows.array.take(places).astype(np.intp), self._counts.array.take(places)
        ends = [0, *accumulate(sum(run.tolist()) for run in sizes)][:: len(entries)]
        return [Posting(rows[start:end], counts[start:end]) for start, end in pairwise(ends)]
