"""Two histories that differ in one place, and how one is played to a system."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise, product
from typing import Any

from onceward.lab.protocol import Event, Factory, Reply, trial
from onceward.lab.questions import Question
from onceward.lab.truth import RECEIPT, SENT, Truth, in_order

RESTART, LOSE_CHUNK, ASK = "restart", "lose a chunk", "ask"
# An event arrives, or one of the three things above happens.
Step = Event | str
Steps = tuple[Step, ...]


@dataclass(frozen=True, slots=True)
class Pair:
    """Two histories that differ in one place: `before + a + after` and `before + b + after`."""

    before: Steps
    a: Steps
    b: Steps
    after: Steps

    @property
    def histories(self) -> tuple[Steps, Steps]:
        return self.before + self.a + self.after, self.before + self.b + self.after

    def right_answers(self, questions: Sequence[Question]) -> list[tuple[Any, Any]]:
        a, b = (Truth(_happened(history)) for history in self.histories)
        return [(a.answer(question), b.answer(question)) for question in questions]

    def replies(self, factory: Factory, questions: Sequence[Question]) -> list[tuple[Reply, Reply]]:
        a, b = (_play(factory, history, questions) for history in self.histories)
        return list(zip(a, b, strict=True))

    def without_faults(self) -> "Pair":
        """The same events, each delivered once and on time, to a system that runs undisturbed."""
        return Pair(*(tuple(_happened(part)) for part in (self.before, self.a, self.b, self.after)))

    def questions(self) -> list[Question]:
        """Every question about the events in which the two differ."""
        sides = [_happened(side) for side in (self.a, self.b)]
        asked = dict.fromkeys(question for events in sides for question in _questions_about(events))
        # "What does it say?" has no one reading for a subject with several events.
        several = {
            subject
            for history in self.histories
            for subject, events in Counter(event["subject"] for event in _happened(history)).items()
            if events > 1
        }
        return [each for each in asked if each.family != "note" or each.about[0] not in several]


def names_in(steps: Steps) -> set[str]:
    return {name for event in _happened(steps) for name in (event.get("subject", ""), *event.get("tags", ()))}


def _happened(steps: Steps) -> list[Event]:
    return in_order(step for step in steps if not isinstance(step, str))


def _questions_about(events: list[Event]) -> Iterator[Question]:
    yield Question.of("last")
    for earlier, later in pairwise(events):
        for tags in product(earlier.get("tags", ()), later.get("tags", ())):
            yield Question.of("relation", *tags)
    for event in events:
        subject = event["subject"]
        for tag in event.get("tags", ()):
            yield Question.of("count", tag)
            yield Question.of("absence", tag, subject)
        if event["kind"] == "note":
            yield Question.of("note", subject)
        if event["kind"] in (SENT, RECEIPT):
            yield Question.of("operation", subject)
        if fact := event.get("fact"):
            yield Question.of("state", subject, fact["field"])
            yield Question.of("past", subject, fact["field"], event["at"])
            yield Question.of("proposal", subject, fact["field"])


def _play(factory: Factory, history: Steps, questions: Sequence[Question]) -> list[Reply]:
    with trial(factory) as system:
        for happening, steps in groupby(history, lambda step: step if isinstance(step, str) else None):
            if happening == RESTART:
                system.restart()
            elif happening == LOSE_CHUNK:
                system.lose_chunk()
            elif happening == ASK:
                for question in questions:
                    system.answer(question)
            else:
                system.add([step for step in steps if not isinstance(step, str)])
        return [system.answer(question) for question in questions]
