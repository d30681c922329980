"""Positions and masks over events, and a numpy array that grows at its end."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

Mask = NDArray[np.bool_]
Positions = NDArray[np.intp]


class Growing:
    """A numpy array that grows at its end.

    `array` is a view of the rows so far; take it afresh after `extend`.
    """

    def __init__(self, dtype: DTypeLike, *row_shape: int) -> None:
        self._buffer: NDArray[Any] = np.empty((0, *row_shape), dtype)
        self.array = self._buffer

    def __len__(self) -> int:
        return len(self.array)

    @property
    def nbytes(self) -> int:
        return self._buffer.nbytes

    def reserve(self, rows: int) -> None:
        """Makes room for this many rows in all."""
        if rows > len(self._buffer):
            size = len(self.array)
            # Spare room is free until it is written, and saves copying a large array for its next row.
            capacity = max(rows + rows // 8, size + size // 4)
            buffer = np.zeros((capacity, *self._buffer.shape[1:]), self._buffer.dtype)
            buffer[:size] = self.array
            self._buffer, self.array = buffer, buffer[:size]

    def pad(self, rows: int) -> None:
        """Adds zeros, up to this many rows in all. They cost nothing until they are written."""
        self.reserve(rows)
        self.array = self._buffer[:rows]

    def append(self, row: ArrayLike) -> None:
        self.pad(len(self.array) + 1)
        self.array[-1] = row

    def keep(self, mask: Mask) -> None:
        """Drops every other row."""
        kept = self.array[mask]
        self.array[len(kept) :] = 0
        self.array = self._buffer[: len(kept)]
        self.array[:] = kept

    def extend(self, rows: ArrayLike) -> None:
        added = np.asarray(rows, self._buffer.dtype)
        start = len(self.array)
        if (end := start + len(added)) > len(self._buffer):
            self.reserve(end)
        self._buffer[start:end] = added
        self.array = self._buffer[:end]


class Gaps:
    """The rows of an array that no longer count, so that the others can be numbered as if they were all."""

    def __init__(self) -> None:
        self._others_before: Positions = np.zeros(0, np.intp)

    def __len__(self) -> int:
        return len(self._others_before)

    def add(self, rows: Positions) -> None:
        joined = distinct(self._others_before + np.arange(len(self)), rows)
        self._others_before = joined - np.arange(len(joined))

    def rows(self, numbers: Positions) -> Positions:
        """Where the other rows with these numbers are."""
        return numbers + self._others_before.searchsorted(numbers, "right")


def seqs_in(mask: Mask) -> list[int]:
    """The `seq` of each event in the mask. The event at position 0 has the `seq` 1."""
    seqs: list[int] = (np.flatnonzero(mask) + 1).tolist()
    return seqs


def mask_of(positions: Positions, size: int) -> Mask:
    """Makes a mask of this size that is true at these positions. Those past its end are ignored."""
    mask = np.zeros(size, bool)
    mask[positions[positions < size]] = True
    return mask


def ranges(starts: NDArray[Any], sizes: NDArray[Any]) -> Positions:
    """Joins the ranges `start, start + 1, ...` of each start and size into one array."""
    ends = sizes.cumsum()
    joined: Positions = (starts - ends + sizes).repeat(sizes)
    joined += np.arange(len(joined))
    return joined


def distinct(*arrays: NDArray[Any]) -> Positions:
    """The values of the arrays, each once, ascending. Several times as fast as `np.unique`."""
    values = np.concatenate(arrays, dtype=np.intp)
    values.sort()
    first = np.empty(len(values), bool)
    first[:1] = True
    np.not_equal(values[1:], values[:-1], out=first[1:])
    return values[first]
