"""What a statistic returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from onceward.core.events import Event
from onceward.core.queries import Query
from onceward.core.results import Note, to_plain
from onceward.core.times import iso
from onceward.core.values import quoted
from onceward.ledger.coverage import Coverage


@dataclass(frozen=True, slots=True)
class Statistic:
    """`value` is a number, a truth, an event, or with `by` a mapping from each group to its number.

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
