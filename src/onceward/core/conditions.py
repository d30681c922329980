"""A condition: one test on one column of an event, and what that test means.

Whatever evaluates a condition, on an event, on a column of the catalog or on an action's arguments, asks
three things of it: which columns it `reads`, whether a value `passes`, and whether it `is_negated`.
"""

import operator
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from onceward.core.events import Event
from onceward.core.values import (
    Scalar,
    check_text,
    composed,
    folded,
    is_number,
    quoted,
    same,
)

NAME_COLUMNS = ("kind", "role", "actor", "thread", "subject")
DATA_PREFIX = "data."
RANGES: dict[str, Callable[[Any, Any], Any]] = {
    "gt": operator.gt,
    "gte": operator.ge,
    "lt": operator.lt,
    "lte": operator.le,
}
_SIGNS = {"eq": "=", "ne": "!=", "in": "in", "gt": ">", "gte": ">=", "lt": "<", "lte": "<="}


@dataclass(frozen=True, slots=True)
class Condition:
    """A test on one column: a name such as `kind`, `tags`, or `data.` and a dotted path.

    A column can hold several values (tags, a list in data); the test holds if any of them passes.
    `ne` is the opposite of `eq`, so it also holds where the column is missing.
    """

    column: str
    op: str
    value: Any

    def holds(self, event: Event) -> bool:
        """Tells whether it holds of an `event`."""
        if self.column in NAME_COLUMNS:
            return self.holds_among((self.column, value) for value in values_in(event, self.column))
        return self.holds_among(cells(event))

    def holds_among(self, held: Iterable[tuple[str, Scalar]]) -> bool:
        """Whether it holds of a row that has these (column, value) pairs."""
        return any(self.reads(column) and self.passes(value) for column, value in held) != self.is_negated

    def reads(self, column: str) -> bool:
        """Whether it tests this column's values. `exists` also tests the columns inside its own."""
        return self.covers(column) if self.op == "exists" else column == self.column

    def passes(self, value: Scalar) -> bool:
        """Whether one value meets the test, before any negation."""
        if self.op == "exists":
            return True
        if self.op not in RANGES:
            return any(same(value, named) for named in self.named)
        if not self.can_compare(value):
            return False
        left, right = (composed(each) if isinstance(each, str) else each for each in (value, self.value))
        return bool(RANGES[self.op](left, right))

    def can_compare(self, value: object) -> bool:
        """A range compares text only with text, and a number only with a number."""
        if self.op not in RANGES:
            return True
        return isinstance(value, str) if isinstance(self.value, str) else is_number(value)

    @property
    def is_negated(self) -> bool:
        """Whether it holds just when no value passes, as `ne` and `exists: false` do."""
        return self.op == "ne" or (self.op == "exists" and not self.value)

    def covers(self, column: str) -> bool:
        """Whether `column` is this one or lies inside it."""
        return column == self.column or column.startswith(self.column + ".")

    @property
    def named(self) -> tuple[Scalar, ...]:
        """The values that the test spells out."""
        if self.op == "in":
            return tuple(self.value)
        return (self.value,) if self.op in ("eq", "ne") else ()

    def __str__(self) -> str:
        name = self.column.removeprefix(DATA_PREFIX)
        if self.op == "exists":
            return f"{name} is {'present' if self.value else 'missing'}"
        if (self.column, self.op) == ("tags", "eq"):
            return f"tagged {quoted(self.value)}"
        return f"{name} {_SIGNS[self.op]} {quoted(self.value)}"


def admits(condition: Condition, value: Scalar) -> bool:
    """Whether the condition holds of a column that has just this value."""
    return condition.holds_among([(condition.column, value)])


@dataclass(frozen=True, slots=True)
class Contains:
    """Literal text to find: anywhere and in any case, as a whole `word`, or `cased` exactly."""

    text: str
    mode: str = "any"

    def finder(self) -> Callable[[str], bool]:
        if self.mode == "cased":
            exactly = composed(self.text)
            return lambda text: exactly in composed(text)
        wanted = folded(self.text)
        if self.mode == "word":
            search = re.compile(rf"(?<!\w){re.escape(wanted)}(?!\w)").search
            return lambda text: search(folded(text)) is not None
        return lambda text: wanted in folded(text)

    def __str__(self) -> str:
        wording = {"any": "contains", "word": "has the word", "cased": "contains exactly"}[self.mode]
        return f"text {wording} {quoted(self.text)}"


def column_named(name: str) -> str:
    """The column that a user means by a field's name; `data.kind` reaches a data field called `kind`."""
    if check_text(name, "a field's name") in ("tag", "tags"):
        return "tags"
    return name if name in NAME_COLUMNS or name.startswith(DATA_PREFIX) else DATA_PREFIX + name


def paths_above(column: str) -> list[str]:
    """Lists the paths that hold a column: `data.a` and `data.a.b`, for `data.a.b.c`."""
    steps = column.split(".")
    return [".".join(steps[:count]) for count in range(2, len(steps))]


def leaves(path: str, value: Any) -> Iterator[tuple[str, Scalar]]:
    """Every scalar inside a JSON value with its dotted path. Lists add no step; null is missing."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from leaves(f"{path}.{key}", item)
    elif isinstance(value, list):
        for item in value:
            yield from leaves(path, item)
    elif value is not None:
        yield path, value


def cells(event: Event) -> Iterator[tuple[str, Scalar]]:
    """Every (column, value) of an event."""
    yield from ((name, value) for name in NAME_COLUMNS if (value := getattr(event, name)) is not None)
    yield from (("tags", tag) for tag in event.tags)
    yield from leaves("data", event.data)


def values_in(event: Event, column: str) -> list[Scalar]:
    if column in NAME_COLUMNS:
        return [] if (value := getattr(event, column)) is None else [value]
    if column == "tags":
        return list(event.tags)
    near = {key: value for key, value in event.data.items() if column.startswith(key, len(DATA_PREFIX))}
    return [value for name, value in leaves("data", near) if name == column]
