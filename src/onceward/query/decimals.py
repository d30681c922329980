"""Adds a column's numbers as the decimals that they were written as, at the speed of floats.

Each distinct value becomes a whole number of the column's smallest decimal place, cut into limbs so small
that floats add any number of them exactly.
"""

from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onceward.core.filters import is_number
from onceward.ledger.arrays import Growing
from onceward.ledger.columns import Column

# Leaves 31 of a float's 53 bits for the number of cells.
_LIMB_BITS = 22


class Decimals:
    """An index over one column."""

    def __init__(self) -> None:
        self._scale = 0
        self._limbs: list[Growing] = []
        self._values = 0

    @property
    def nbytes(self) -> int:
        return sum(limb.nbytes for limb in self._limbs)

    def catch_up(self, column: Column) -> None:
        if self._values == len(column.values):
            return
        added = _as_decimals(column, self._values)
        if (scale := max(places for _, places in added)) > self._scale:
            added = _as_decimals(column, 0) if self._values else added
            self._scale, self._limbs, self._values = scale, [], 0
        wholes = [digits * 10 ** (self._scale - places) for digits, places in added]
        bits = max(map(abs, wholes)).bit_length()
        while len(self._limbs) * _LIMB_BITS < bits:
            self._limbs.append(Growing(np.float64))
            self._limbs[-1].pad(self._values)
        rest: NDArray[Any] = np.array(wholes, np.int64 if bits < 63 else object)
        signs = np.where(rest < 0, -1, 1)
        rest = rest * signs
        for limb in self._limbs:
            limb.extend(signs * (rest & (2**_LIMB_BITS - 1)))
            rest = rest >> _LIMB_BITS
        self._values = len(column.values)

    def totals(self, members: NDArray[Any], codes: NDArray[Any], groups: int) -> list[Fraction]:
        """For each group, the sum of the values with these codes. What is no number counts as 0."""
        wholes = [0] * groups
        for place, limb in enumerate(self._limbs):
            sums = np.bincount(members, limb.array.take(codes), groups).tolist()
            wholes = [
                whole + (int(part) << place * _LIMB_BITS) for whole, part in zip(wholes, sums, strict=True)
            ]
        return [Fraction(whole, 10**self._scale) for whole in wholes]


def _as_decimals(column: Column, start: int) -> list[tuple[int, int]]:
    """Each value's digits, and how many of them follow the point."""
    return [_digits(value) if is_number(value) else (0, 0) for value in column.values[start:]]


def _digits(number: Any) -> tuple[int, int]:
    written = repr(number)
    whole, _, fraction = (f"{Decimal(written):f}" if "e" in written else written).partition(".")
    return int(whole + fraction), len(fraction)
