"""A rule's cap: the most operations, or the largest sum of an argument, that it allows within a period."""

from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import Any, NamedTuple

from onceward.actions.declaration import check_period, micros, period_of
from onceward.core.errors import InvalidInput
from onceward.core.values import check_keys, check_name, is_number, quoted

_PERIODS = {"minute": 60, "hour": 3_600, "day": 86_400, "week": 604_800}


class Cap(NamedTuple):
    most: int | float
    sum: str | None  # the argument's dotted path; None counts operations
    period: int  # microseconds, counted back from the moment of sending
    across_store: bool

    def __str__(self) -> str:
        what = quoted(self.sum) if self.sum else "operations"
        seconds = self.period / 1e6
        period = next((name for name, length in _PERIODS.items() if length == seconds), None)
        return f"the cap of {self.most:,} {what} per {period or f'{seconds:,g} seconds'}"

    def objection(self, payload: Mapping[str, Any], earlier: Iterable[Mapping[str, Any]]) -> str | None:
        """Why this payload does not fit under the cap beside the earlier ones, if it does not."""
        own = self._amounts(payload)
        if own is None or min(own) < 0:
            return (
                f"{quoted(self.sum)} is missing, negative or not a number, so it cannot count toward {self}"
            )
        total = sum(own, Fraction())
        for other in earlier:
            if (amounts := self._amounts(other)) is None:
                return f"an earlier operation's amount is forgotten or not a number, so it may pass {self}"
            total += sum(amount for amount in amounts if amount > 0)
        return f"it would pass {self}" if total > _exact(self.most) else None

    def _amounts(self, payload: Mapping[str, Any]) -> list[Fraction] | None:
        return [Fraction(1)] if self.sum is None else _numbers_at(payload, self.sum)


def _numbers_at(value: Any, path: str) -> list[Fraction] | None:
    """One number, or one for each item of a list on the way. None if any of them is missing or no number."""
    if isinstance(value, list):
        parts = [_numbers_at(item, path) for item in value]
        return None if not parts or None in parts else [number for part in parts for number in part or ()]
    if not path:
        return [_exact(value)] if is_number(value) else None
    name, _, rest = path.partition(".")
    return _numbers_at(value.get(name), rest) if isinstance(value, Mapping) else None


def _exact(number: int | float) -> Fraction:
    """The number as it was written, so that 0.1 and 0.2 fit under 0.3."""
    return Fraction(repr(number))


def parse_caps(given: object, rule: str) -> tuple[Cap, ...]:
    listed = given if isinstance(given, list | tuple) else [] if given is None else [given]
    return tuple(_parse_cap(cap, f"the cap of {rule}") for cap in listed)


def _parse_cap(given: object, what: str) -> Cap:
    if not isinstance(given, Mapping):
        raise InvalidInput(
            f"{what} must be a mapping, such as {{'sum': 'cents', 'max': 50000, 'per': 'day'}}"
        )
    check_keys(given, ("sum", "max", "per", "across"), what)
    most: Any = given.get("max")
    per, across = given.get("per"), given.get("across", "memory")
    if not is_number(most) or not 0 <= most < float("inf"):
        raise InvalidInput(f"{what} needs 'max', a number of at least 0, not {most!r}")
    if not is_number(per) and not (isinstance(per, str) and per in _PERIODS):
        raise InvalidInput(f"{what} needs 'per': {', '.join(_PERIODS)} or a number of seconds, not {per!r}")
    if across not in ("memory", "store"):
        raise InvalidInput(f"'across' in {what} must be 'memory' or 'store', not {across!r}")
    period = period_of(_PERIODS[per] if isinstance(per, str) else per, f"'per' in {what}")
    return Cap(
        most,
        check_name(given["sum"], f"'sum' in {what}") if "sum" in given else None,
        micros(check_period(period, f"'per' in {what}")),
        across == "store",
    )
