"""The right answers for a history. It shares no code with the product's views, which it is used to judge."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import product
from typing import Any

from onceward.core.events import FACT_KIND
from onceward.core.values import canonical_json
from onceward.lab.protocol import Event
from onceward.lab.questions import Question

SENT = "operation-sent"
RECEIPT = "operation-receipt"


def in_order(arrivals: Iterable[Event]) -> list[Event]:
    """What happened: each id once, by time and then by arrival."""
    first: dict[str, Event] = {}
    for event in arrivals:
        first.setdefault(event["id"], event)
    return sorted(first.values(), key=lambda event: event["at"])


def is_beyond_the_oracle(event: Event) -> bool:
    """Whether the event means more to Onceward than the lab's small model of a history knows."""
    special = event.get("fact", {}).keys() & {"valid_until", "retracted", "proposal", "restored"}
    return bool(special) or "replaces" in event or event["kind"] == FACT_KIND


def same(one: Any, other: Any) -> bool:
    """Equal as JSON, where 1 is 1.0 and is not true."""
    return canonical_json(one) == canonical_json(other)


class Truth:
    """Takes the events to have happened as they are given, in one pass."""

    def __init__(self, events: Iterable[Event]) -> None:
        self.last: Event = {}
        self.texts: dict[str, str | None] = {}
        self.counts: Counter[str] = Counter()
        self.pairs: Counter[tuple[str, ...]] = Counter()
        self.tagged: set[tuple[str, ...]] = set()
        self.commits: dict[tuple[str, ...], list[tuple[str, Any]]] = defaultdict(list)
        self.proposals: dict[tuple[str, ...], Any] = {}
        self.operations: dict[str, str] = {}
        for event in events:
            self._take(event)

    def _take(self, event: Event) -> None:
        tags = event.get("tags", ())
        for tag in tags:
            self.counts[tag] += 1
        for pair in product(self.last.get("tags", ()), tags):
            self.pairs[pair] += 1
        self.last = event
        if (subject := event.get("subject")) is None:
            return
        self.texts[subject] = event.get("text")
        self.tagged.update((tag, subject) for tag in tags)
        if event["kind"] == SENT:
            self.operations.setdefault(subject, "unknown")
        elif event["kind"] == RECEIPT:
            self.operations[subject] = "completed"
        if fact := event.get("fact"):
            key = (subject, fact["field"])
            self.proposals[key] = None if fact["committed"] else fact.get("value")
            if fact["committed"]:
                self.commits[key].append((event["at"], fact.get("value")))

    def answer(self, question: Question) -> Any:
        """Returns the right answer, or None where there is no such note, value or proposal."""
        about = question.about
        match question.family:
            case "last":
                return self.last.get("text")
            case "note":
                return self.texts.get(about[0])
            case "relation":
                return self.pairs[about]
            case "count":
                return self.counts[about[0]]
            case "absence":
                return about in self.tagged
            case "proposal":
                return self.proposals.get(about)
            case "operation":
                return self.operations.get(about[0], "not-sent")
        commits = reversed(self.commits.get(about[:2], ()))
        return next((value for at, value in commits if question.family == "state" or at <= about[2]), None)
