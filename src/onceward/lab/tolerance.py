"""How far a count may be from the right one."""

import re
from dataclasses import dataclass
from typing import Any

from onceward.core.errors import InvalidInput
from onceward.core.values import is_number
from onceward.lab.truth import same


@dataclass(frozen=True, slots=True)
class Tolerance:
    amount: float = 0
    percent: bool = False

    @classmethod
    def parse(cls, given: object) -> "Tolerance":
        if isinstance(given, str) and (match := re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?) ?%", given)):
            return cls(float(match[1]), percent=True)
        if isinstance(given, int | float) and not isinstance(given, bool) and 0 <= given < 2**63:
            return cls(given)
        raise InvalidInput(f"a tolerance is a number from 0, or a percentage such as '5%', not {given!r}")

    def allows(self, value: Any, right: Any) -> bool:
        if is_number(value) and is_number(right):
            return bool(abs(value - right) <= self._margin(right))
        return same(value, right)

    def tells_apart(self, one: Any, other: Any) -> bool:
        """Whether no one answer would do for both."""
        if is_number(one) and is_number(other):
            return bool(abs(one - other) > self._margin(one) + self._margin(other))
        return not same(one, other)

    def _margin(self, right: float) -> float:
        return abs(right) * self.amount / 100 if self.percent else self.amount

    def __str__(self) -> str:
        return f"{self.amount:g}{'%' if self.percent else ''}"


EXACT = Tolerance()
