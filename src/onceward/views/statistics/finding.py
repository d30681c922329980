"""A statistic while it is being worked out."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Self

from onceward.core.events import Event
from onceward.core.results import Note


@dataclass(slots=True)
class Finding:
    matched: int
    value: Any = None
    exact: bool = True
    notes: list[Note] = field(default_factory=list)
    event: Event | None = None  # the one that the value is, or is a part of

    def of(self, value: Any) -> Self:
        self.value = value
        return self

    def note(self, cause: str, message: str) -> None:
        """Says something that leaves the result exact."""
        self.notes.append(Note(cause, message))

    def doubt(self, *notes: Note) -> None:
        """Says what makes the result inexact."""
        self.add(notes, exact=not notes)

    def add(self, notes: Iterable[Note], *, exact: bool) -> None:
        self.notes += notes
        self.exact &= exact
