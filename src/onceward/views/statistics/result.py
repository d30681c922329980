"""What a statistic returns."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from onceward.core.causes import Cause
from onceward.core.events import Event
from onceward.core.queries import Query
from onceward.core.results import Note, to_plain
from onceward.core.times import iso
from onceward.core.values import quoted
from onceward.ledger.coverage import Coverage


@dataclass(frozen=True, slots=True)
class Statistic:
    """A statistic's value, with the rule that was applied and what it covers.

    `value` is a number, a truth, an event, or with `by` a mapping from each group to its number.

    `matched` is how many events passed the filter.
    """

    value: Any
    exact: bool
    rule: str
    coverage: Coverage
    matched: int
    query: Query = field(repr=False)
    notes: tuple[Note, ...] = ()

    @property
    def event(self) -> Event | None:
        return self.value if isinstance(self.value, Event) else None

    def __str__(self) -> str:
        if event := self.event:
            shown = f"{quoted(event.text)} (id {quoted(event.id)}, {iso(event.at)})"
        elif isinstance(self.value, Mapping):
            shown = (
                "\n".join(f"{quoted(group)}: {value}" for group, value in self.value.items()) or "no groups"
            )
        else:
            shown = quoted(to_plain(self.value))
        return f"{shown}\n{'exact' if self.exact else 'not exact'}: {self.rule}\ncovers {self.coverage}"


@dataclass(slots=True)
class PartialStatistic:
    matched: int
    value: Any = None
    exact: bool = True
    notes: list[Note] = field(default_factory=list)
    event: Event | None = None  # the one that the value is, or is a part of

    def of(self, value: Any) -> Self:
        self.value = value
        return self

    def note(self, cause: Cause, message: str) -> None:
        """Says something that leaves the result exact."""
        self.notes.append(Note(cause, message))

    def doubt(self, *notes: Note) -> None:
        """Says what makes the result inexact."""
        self.add(notes, exact=not notes)

    def add(self, notes: Iterable[Note], *, exact: bool) -> None:
        self.notes += notes
        self.exact &= exact
