"""What a recall and an indexing return."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from onceward.core.events import Event
from onceward.core.results import Note
from onceward.core.values import quoted


@dataclass(frozen=True, slots=True)
class Passage:
    """The part `event.text[start:end]` of a hit. `score` compares it with that event's other passages."""

    text: str
    start: int
    end: int
    score: float


@dataclass(frozen=True, slots=True)
class Hit:
    """An event that was recalled, from the memory named `memory`. The parts in `why` add up to `score`.

    `passages` are the parts of its text that match, the best first. A short text is one passage.
    `citation` gives the file, heading and page of a hit in an imported document.
    """

    event: Event
    score: float
    why: Mapping[str, float] = field(hash=False)
    passages: tuple[Passage, ...]
    memory: str = ""
    citation: str | None = None

    @property
    def passage(self) -> str:
        """The text of the best passage."""
        return self.passages[0].text

    def cited_from(self, memory: str) -> str:
        """Its id as `memory` cites it. Ids are unique only in one memory, so another's has its name first."""
        return self.event.id if self.memory == memory else f"{self.memory}:{self.event.id}"

    def __str__(self) -> str:
        cited = f" in {quoted(self.citation)}:" if self.citation else ""
        return f"{self.score:.2f} {quoted(self.event.id)}{cited} {quoted(self.passage)}"


@dataclass(frozen=True, slots=True)
class Recalled:
    """The best hits. `searched` events passed the filter, and `matched` share a word with the query."""

    hits: tuple[Hit, ...]
    searched: int
    matched: int
    notes: tuple[Note, ...] = ()

    def __str__(self) -> str:
        return "\n".join([*map(str, self.hits), self.summary()])

    def summary(self) -> str:
        """Says in one line how many events were searched, matched and returned."""
        shown = f"the best {len(self.hits):,}" if self.hits else "nothing relevant"
        return f"{shown} of {self.searched:,} searched; {self.matched:,} matched by words"


@dataclass(frozen=True, slots=True)
class Indexed:
    """How many events were given their vectors, and how many still have none."""

    embedded: int
    missing: int
    embedder: str | None
    notes: tuple[Note, ...] = ()

    def __str__(self) -> str:
        if self.embedder is None:
            return "indexed by words only"
        return f"embedded: {self.embedded:,}, without a vector: {self.missing:,} ({self.embedder})"
