"""Counts and sums that do not depend on the order in which values arrive.

Numbers are added as the decimals that they were written as, so 0.1 and 0.2 make 0.3, and taking a
value away again leaves no residue.
"""

import decimal
from dataclasses import dataclass
from decimal import Decimal

from onceward.core.results import Note
from onceward.core.values import Scalar, is_number

_UNROUNDED = decimal.Context(prec=decimal.MAX_PREC, Emax=decimal.MAX_EMAX, Emin=decimal.MIN_EMIN)


@dataclass(slots=True)
class Tally:
    events: int = 0
    numbers: int = 0
    others: int = 0  # values that are no numbers
    total: Decimal = Decimal(0)

    def __bool__(self) -> bool:
        return bool(self.events or self.numbers or self.others or self.total)

    def add_value(self, value: Scalar, times: int = 1) -> None:
        if is_number(value):
            self.numbers += times
            self.total = _UNROUNDED.fma(Decimal(repr(value)), times, self.total)
        else:
            self.others += times

    def merge(self, other: "Tally", sign: int = 1) -> None:
        self.events += sign * other.events
        self.numbers += sign * other.numbers
        self.others += sign * other.others
        self.total = _UNROUNDED.fma(other.total, sign, self.total)

    def result(self, op: str) -> int | float | None:
        if op == "sum":
            return int(self.total) if self.total == int(self.total) else float(self.total)
        if op == "mean":
            numerator, denominator = self.total.as_integer_ratio()
            return numerator / (denominator * self.numbers) if self.numbers else None
        return self.events


def not_numbers(field: str | None, count: int) -> Note:
    return Note("mixed-types", f"{count:,} values of {field} are not numbers and were left out")
