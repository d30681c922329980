"""What an extraction returns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from onceward.core.causes import Cause
from onceward.core.results import Note
from onceward.models.caller import Call
from onceward.views.state import Fact, Proposal


@dataclass(frozen=True, slots=True)
class Discarded:
    """A fact or an occurrence that the model gave and that was not kept."""

    cause: Cause
    message: str
    fact: Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class Extraction:
    """What one call of `extract` did.

    This call `read` messages and `remaining` are still unread; `failure` is why it stopped short.

    `occurrences` counts the mentions of things that happened.
    """

    read: int
    remaining: int
    failure: Note | None
    proposals: tuple[Proposal, ...]
    committed: tuple[Fact, ...]
    discarded: tuple[Discarded, ...]
    calls: tuple[Call, ...]
    notes: tuple[Note, ...] = ()
    occurrences: int = 0

    def __str__(self) -> str:
        counts = {"proposed": self.proposals, "committed": self.committed, "discarded": self.discarded}
        found = ", ".join(f"{len(facts)} {fate}" for fate, facts in counts.items())
        found += f", {self.occurrences} occurrences" if self.occurrences else ""
        ending = f"; stopped by {self.failure.cause}" if self.failure else ""
        return f"read {self.read:,} messages, {self.remaining:,} to go: {found}{ending}"
