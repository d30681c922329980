"""What a typed query returns."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any, Self

from onceward.core.causes import Cause
from onceward.core.errors import InvalidInput
from onceward.core.events import Event
from onceward.core.queries import Query
from onceward.core.results import Note, to_plain
from onceward.core.times import iso
from onceward.core.values import quoted
from onceward.ledger.coverage import Coverage
from onceward.views.state import Fact

NAMED_IN_A_NOTE = 5


@dataclass(frozen=True, slots=True)
class Result:
    """A query's value, with its coverage and notes. The `event` or `fact` that it is from stands beside it.

    `rule` is the query in words, and `sql` the query as a statement for `Memory.sql`.
    """

    query: Query
    value: Any
    exact: bool
    coverage: Coverage | None = None
    event: Event | None = None
    fact: Fact | None = None
    notes: tuple[Note, ...] = ()
    rule: str = ""
    sql: str | None = None

    def doubted(self, cause: Cause, message: str) -> Self:
        """The same, but not exact, for this reason."""
        return replace(self, exact=False, notes=(*self.notes, Note(cause, message)))

    def __str__(self) -> str:
        lines = [in_words(self.value), f"{'exact' if self.exact else 'not exact'}: {self.rule}"]
        return "\n".join([*lines, f"covers {self.coverage}"] if self.coverage else lines)


def in_words(value: Any) -> str:
    """A value on one line."""
    if isinstance(value, timedelta):
        return str(value)
    return iso(value) if isinstance(value, datetime) else quoted(to_plain(value))


def check_give(query: Query, allowed: tuple[str, ...]) -> None:
    if query.give is not None and query.give not in allowed:
        choices = f"it can give {' or '.join(allowed)}" if allowed else "it has no parts"
        raise InvalidInput(f"this {query.op} query cannot give {query.give!r}; {choices}")
