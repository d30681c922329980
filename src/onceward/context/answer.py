"""What `ask` returns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from onceward.core.queries import Query
from onceward.core.results import Note
from onceward.models.caller import Call
from onceward.query.result import Result, in_words
from onceward.views.recall import Hit
from onceward.views.state import Fact


@dataclass(frozen=True, slots=True)
class Section:
    """A labelled part of an answer's text. It holds `shown` of the items that were at hand for it.

    `name` is "answer", "operations", "profile", "state", "occurrences", "schema", "evidence" or "recent".
    With no room, `text` is "". `drawn_from` are the ids of the changes of state whose values it shows.
    """

    name: str
    text: str
    tokens: int
    shown: int
    left_out: int
    sources: tuple[str, ...] = ()
    facts: tuple[Fact, ...] = ()
    drawn_from: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True, repr=False)
class Answer:
    """What `ask` returns: an exact value or the likeliest readings, and context for a prompt.

    `value` is None unless the answer is `exact`; `text` is context for a prompt either way.

    `results` are the likeliest readings with their values, at most three. `reading` is the query of the only
    one, or of a model's (`read_by` is "rules" or "model"). Several are the `candidates` instead. `reply` is a
    model's wording, if one was given; it is never checked. `calls` are that model's attempts. `memory` is the
    one that was asked. A source from another memory is written `MEMORY:ID`.
    """

    question: str
    exact: bool
    value: Any
    reading: Query | None
    candidates: tuple[Query, ...]
    read_by: str | None
    results: tuple[Result, ...]
    text: str
    tokens: int
    sources: tuple[str, ...]
    sections: tuple[Section, ...]
    hits: tuple[Hit, ...]
    reply: str | None = None
    notes: tuple[Note, ...] = ()
    calls: tuple[Call, ...] = ()
    memory: str = ""

    @property
    def facts(self) -> tuple[Fact, ...]:
        """The facts whose values the text shows: the basis of whatever is decided from it."""
        return tuple(dict.fromkeys(fact for section in self.sections for fact in section.facts))

    @property
    def scores(self) -> Mapping[str, float]:
        """The score of each recalled event, shown or not."""
        return {hit.cited_from(self.memory): hit.score for hit in self.hits}

    def __str__(self) -> str:
        return str(self.results[0]) if self.exact else self.text

    def __repr__(self) -> str:
        if self.exact:
            return f"<Answer {in_words(self.value)[:200]}, exact: {self.results[0].rule}>"
        causes = ", ".join(dict.fromkeys(note.cause for note in self.notes))
        return f"<Answer, not exact ({causes}): {len(self.sources)} sources in {self.tokens:,} tokens>"
