"""One bit for each dimension of each vector, to choose the few vectors that are worth comparing in full.

A bit says whether the vector is above the memory's mean there. The bits of one dimension lie together, 64
rows to a word, so a query reads only the dimensions that matter most to it, and adds them up as a circuit
would: every row at once. Numbers that are kept that way, a plane for each binary digit, are `Planes`.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from onceward.ledger.arrays import Gaps, Mask, Positions

Planes = NDArray[np.uint64]
_SAMPLE_ROWS = 1_024
# What the processor's cache holds.
_ROWS_A_STEP = 1_024
_WORDS_A_STACK = 16_384
_MOST_PLANES_A_STACK = 8
_DIGITS = 16  # of a sum of votes
# The dimensions that matter most have two votes, the next ones have one, and the rest are not read.
_SHARE_WITH_TWO_VOTES, _SHARE_WITH_ONE = 1 / 12, 1 / 4


class BinaryVectors:
    """One bit for each dimension of each vector.

    They do not depend on the order in which the vectors came, or on gaps.
    """

    def __init__(self, dimensions: int) -> None:
        self._planes: Planes = np.zeros((dimensions, 0), np.uint64)
        self._mean = np.zeros(dimensions, np.int8)
        self._spread = np.ones(dimensions, np.float32)
        self._fresh = 0

    @property
    def nbytes(self) -> int:
        return self._planes.nbytes

    def stale_from(self, row: int) -> None:
        self._fresh = min(self._fresh, row)

    def catch_up(self, vectors: NDArray[np.int8], gaps: Gaps) -> None:
        if self._fresh == len(vectors):
            return
        # The mean is taken anew each time that the memory has doubled.
        span = 1 << (len(vectors) - len(gaps)).bit_length() - 1
        if self._fresh <= gaps.rows(np.array([span - 1]))[0]:
            self._sample(vectors[gaps.rows(np.arange(0, span, span // _SAMPLE_ROWS | 1))])
        if (words := _words(len(vectors))) > self._planes.shape[1]:
            self._planes = np.pad(self._planes, ((0, 0), (0, words + words // 16 - self._planes.shape[1])))
        octets = self._planes.view(np.uint8)
        for start in range(self._fresh - self._fresh % 8, len(vectors), _ROWS_A_STEP):
            packed = _packed_down(vectors[start : start + _ROWS_A_STEP] > self._mean)
            octets[:, start // 8 : start // 8 + len(packed)] = packed.T
        self._fresh = len(vectors)

    def _sample(self, vectors: NDArray[np.int8]) -> None:
        held = vectors[vectors.any(axis=1)].astype(np.float32)
        if not len(held):
            return
        mean = np.floor(held.mean(axis=0)).astype(np.int8)
        if (mean != self._mean).any():
            self._fresh = 0
        self._mean, self._spread = mean, held.std(axis=0) + 1

    def votes(self, probe: NDArray[np.int8]) -> Planes:
        """For each row, the votes of the dimensions in which it leans as the probe does."""
        order = np.argsort(-np.abs(probe * self._spread), kind="stable")
        double, single = (
            _MOST_PLANES_A_STACK * round(share * len(order) / _MOST_PLANES_A_STACK)
            for share in (_SHARE_WITH_TWO_VOTES, _SHARE_WITH_ONE)
        )
        flips = np.where(probe[order] < 0, ~np.uint64(0), np.uint64(0))[:, None]
        planes = self._planes[:, : _words(self._fresh)]
        # Planes are added a stack at a time: as many as the cache holds, so that numpy is called less often.
        height = min(_MOST_PLANES_A_STACK, 1 << max(0, (_WORDS_A_STACK // planes.shape[1]).bit_length() - 1))

        def agreeing(first: int) -> Planes:
            stack = planes[order[first : first + height]]
            stack ^= flips[first : first + height]
            return stack

        columns = _added(
            (int(first < double), agreeing(first)) for first in range(0, double + single, height)
        )
        while height := height // 2:
            stacks = [(digit, stack) for digit, column in enumerate(columns) for stack in column]
            columns = _added((digit, half) for digit, s in stacks for half in (s[:height], s[height:]))
        return _digits(columns)


def most_voted(votes: Planes, among: Mask, count: int) -> Positions:
    """At least `count` of the rows in `among` with the most votes, ascending; with ties, up to twice that."""
    tied = np.zeros(votes.shape[1], np.uint64)
    tied.view(np.uint8)[: -(-len(among) // 8)] = np.packbits(among, bitorder="little")
    above = np.zeros_like(tied)
    for digit in votes[::-1]:
        higher = tied & digit
        if (found := int(np.bitwise_count(higher).sum())) >= count:
            tied = higher
        else:
            above |= higher
            tied ^= higher
            count -= found
    # Where thousands of lines are alike, as in a log, they all tie. The last are taken.
    room = 2 * count + int(np.bitwise_count(above).sum())
    from_end = np.bitwise_count(tied)[::-1].cumsum()
    if (words := int(from_end.searchsorted(room))) < len(tied):
        first = len(tied) - 1 - words
        word = int(tied[first])
        for _ in range(int(from_end[words]) - room):
            word &= word - 1
        tied[:first], tied[first] = 0, word
    octets = (above | tied).view(np.uint8)
    used = (octets != 0).nonzero()[0]
    bits = np.unpackbits(octets[used], bitorder="little").view(bool).nonzero()[0]
    return np.asarray(used[bits >> 3] * 8 + (bits & 7))


def _words(rows: int) -> int:
    return -(-rows // 64)


def _packed_down(bits: Mask) -> NDArray[np.uint8]:
    """As `np.packbits(bits, axis=0, bitorder="little")`, many times as fast."""
    rows, columns = bits.shape
    if rows % 8 or columns % 8:
        bits = np.pad(bits, ((0, -rows % 8), (0, -columns % 8)))
    lanes = bits.view(np.uint64).reshape(len(bits) // 8, 8, -1)
    packed = lanes[:, 0].copy()
    for row in range(1, 8):
        packed |= lanes[:, row] << np.uint64(row)
    return packed.view(np.uint8)[:, :columns]


def _added(stacks: Iterable[tuple[int, Planes]]) -> list[list[Planes]]:
    """Adds stacks, each given with its binary digit, until no digit has more than two. It overwrites them."""
    columns: list[list[Planes]] = [[] for _ in range(_DIGITS)]
    for digit, stack in stacks:
        _carry_in(columns, digit, stack)
    return columns


def _carry_in(columns: list[list[Planes]], digit: int, stack: Planes) -> None:
    while len(columns[digit]) == 2:
        # A full adder, in place: `stack` becomes the sum, and `b` the carry.
        a, b = columns[digit]
        a ^= b
        b ^= stack
        stack ^= a
        b |= a
        b ^= stack
        columns[digit], digit, stack = [stack], digit + 1, b
    columns[digit].append(stack)


def _digits(columns: list[list[Planes]]) -> Planes:
    """The sum of what `_added` left of single planes, lowest digit first."""
    for digit, column in enumerate(columns):
        if len(column) == 2:
            _carry_in(columns, digit, np.zeros_like(column[0]))
    return np.concatenate([plane for column in columns for plane in column])
