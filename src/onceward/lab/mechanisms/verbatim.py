"""Mechanisms that keep events as they came: all of them, the newest, or the newest under each key."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from onceward.lab.mechanisms.base import (
    AUTHORITY,
    DURABLE,
    EVENT_TIME,
    IDEMPOTENT,
    Design,
    Mechanism,
    found,
    lines,
)
from onceward.lab.protocol import Event, Reply
from onceward.lab.questions import Question
from onceward.lab.truth import Truth, in_order


class _Transcript(Mechanism):
    """A list of events, all shown for every question."""

    _read: tuple[Truth, str] | None = None

    def empty(self) -> list[Event]:
        return []

    def happened(self) -> list[Event]:
        return list(self.kept)

    def add(self, events: Sequence[Event]) -> None:
        self._read = None
        super().add(events)

    def read(self, question: Question) -> tuple[Any, str]:
        if self._read is None:
            events = self.happened()
            self._read = Truth(events), lines(events)
        return self._read[0].answer(question), self._read[1]


class Replay(_Transcript):
    own_invariants = frozenset((IDEMPOTENT, EVENT_TIME, DURABLE, AUTHORITY))

    def keep(self, event: Event) -> None:
        self.kept.append(event)

    def happened(self) -> list[Event]:
        return in_order(self.kept)

    def answer(self, question: Question) -> Reply:
        return Reply(*self.read(question))


class Window(_Transcript):
    """The newest events. They live in the process, as a model's context does."""

    own_invariants = frozenset((AUTHORITY,))

    def keep(self, event: Event) -> None:
        self.newest(self.kept, event, self.design.window)

    def answer(self, question: Question) -> Reply:
        value, shown = self.read(question)
        return Reply(value, shown) if question.family == "proposal" else found(value, shown)


class Retrieval(Mechanism):
    """Every note, and the last k events of each tag and each other subject."""

    own_invariants = frozenset((DURABLE,))

    def __init__(self, folder: Path, design: Design) -> None:
        super().__init__(folder, design)
        self._loses_chunk = False

    @classmethod
    def invariants_of(cls, design: Design) -> frozenset[str]:
        return super().invariants_of(design) | ({AUTHORITY} if design.commit_filter else set())

    def empty(self) -> dict[str, dict[str, list[Event]]]:
        return {"tags": {}, "subjects": {}}

    def keep(self, event: Event) -> None:
        for tag in event.get("tags", ()):
            self.newest(self.kept["tags"].setdefault(tag, []), event, self.design.k)
        if subject := event.get("subject"):
            self.newest(self.kept["subjects"].setdefault(subject, []), event, self.design.k)

    def lose_chunk(self) -> None:
        self._loses_chunk = True

    def answer(self, question: Question) -> Reply:
        chunks = self._retrieve(question)
        if chunks is None:
            return Reply(abstained=True)
        if AUTHORITY not in self.invariants:
            chunks = [_as_committed(chunk) for chunk in chunks]
        return found(Truth(chunks).answer(question), lines(chunks))

    def _retrieve(self, question: Question) -> list[Event] | None:
        """Fetches the events under a question's key, or returns None if no key leads to it."""
        match question.family:
            case "count":
                chunks = self.kept["tags"].get(question.about[0], [])
            case "note" | "state" | "past" | "operation":
                chunks = self.kept["subjects"].get(question.about[0], [])
            case "absence":
                chunks = self.kept["subjects"].get(question.about[1], [])
            case _:
                return None
        return list(chunks[:-1] if self._loses_chunk else chunks)


def _as_committed(event: Event) -> Event:
    return {**event, "fact": {**event["fact"], "committed": True}} if "fact" in event else event
