"""Adds a column's numbers as the decimals that they were written as, at the speed of floats.

Each distinct value becomes a whole number of the column's smallest decimal place, cut into limbs so small
that floats add any number of them exactly.
"""

from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onceward.core.values import Scalar, is_number
from onceward.ledger.arrays import Growing

# Leaves 31 of a float's 53 bits for the number of cells.
_LIMB_BITS = 22


class Decimals:
    """The distinct values of one column, by their codes."""

    def __init__(self) -> None:
        self._scale = 0
        self._limbs: list[Growing] = []
        self._values = 0

    def catch_up(self, values: Sequence[Scalar]) -> None:
        if self._values == len(values):
            return
        added = _as_decimals(values[self._values :])
        if (scale := max(places for _, places in added)) > self._scale:
            added = _as_decimals(values) if self._values else added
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
        self._values = len(values)

    def total(self, times: NDArray[Any]) -> Fraction:
        """The sum of the values, each taken so many times. What is no number counts as 0."""
        parts = (int((limb.array * times).sum()) for limb in self._limbs)
        return Fraction(sum(part << place * _LIMB_BITS for place, part in enumerate(parts)), 10**self._scale)

    def totals(self, members: NDArray[Any], codes: NDArray[Any], groups: int) -> list[Fraction]:
        """For each group, the sum of the values with these codes."""
        wholes = [0] * groups
        for place, limb in enumerate(self._limbs):
            sums = np.bincount(members, limb.array.take(codes), groups).tolist()
            wholes = [
                whole + (int(part) << place * _LIMB_BITS) for whole, part in zip(wholes, sums, strict=True)
            ]
        return [Fraction(whole, 10**self._scale) for whole in wholes]


def _as_decimals(values: Sequence[Scalar]) -> list[tuple[int, int]]:
    """Each value's digits, and how many of them follow the point."""
    return [_digits(value) if is_number(value) else (0, 0) for value in values]


def _digits(number: Any) -> tuple[int, int]:
    written = repr(number)
    whole, _, fraction = (f"{Decimal(written):f}" if "e" in written else written).partition(".")
    return int(whole + fraction), len(fraction)
