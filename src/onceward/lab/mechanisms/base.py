"""What the single mechanisms share: their settings, and a JSON value that is all they keep."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import orjson

from onceward.core.values import check_whole
from onceward.lab.protocol import Event, Reply
from onceward.lab.questions import Question

IDEMPOTENT, EVENT_TIME, DURABLE, AUTHORITY = "idempotent", "event-time", "durable", "authority"


@dataclass(frozen=True, slots=True, kw_only=True)
class Design:
    """The interventions. `slots` multiplies the summary's, and `invariants` add to a mechanism's own."""

    window: int = 128
    k: int = 8
    commit_filter: bool = False
    slots: int = 1
    counter: bool = False
    buckets: int = 64
    invariants: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        for name in ("window", "k", "slots", "buckets"):
            check_whole(getattr(self, name), name, 1)


class Mechanism(ABC):
    """A design that answers from `kept`, as a careful reader who took it for the whole history."""

    own_invariants: ClassVar[frozenset[str]]

    def __init__(self, folder: Path, design: Design) -> None:
        self.design = design
        self.invariants = self.invariants_of(design)
        self._file = folder / "kept.json"
        self.kept, ids = orjson.loads(self._file.read_bytes()) if self._file.exists() else (self.empty(), [])
        self._ids: set[str] = set(ids)
        self._whole: str | None = None

    @classmethod
    def invariants_of(cls, design: Design) -> frozenset[str]:
        return cls.own_invariants | design.invariants

    @abstractmethod
    def empty(self) -> Any: ...

    @abstractmethod
    def keep(self, event: Event) -> None: ...

    @abstractmethod
    def answer(self, question: Question) -> Reply: ...

    def add(self, events: Sequence[Event]) -> None:
        self._whole = None
        for event in events:
            if event["id"] not in self._ids:
                self.keep(event)
            if IDEMPOTENT in self.invariants:
                self._ids.add(event["id"])

    def whole(self) -> str:
        """All that is kept, as text for a prompt."""
        if self._whole is None:
            self._whole = orjson.dumps(self.kept).decode()
        return self._whole

    def newest(self, events: list[Event], event: Event, most: int) -> None:
        """Adds to a list that holds the `most` newest events."""
        events.append(event)
        if EVENT_TIME in self.invariants:
            events.sort(key=lambda held: held["at"])
        del events[:-most]

    def commit(self, values: dict[str, list[Any]], event: Event) -> None:
        """Keeps a committed value, last in `values`."""
        fact = event.get("fact")
        if not fact or not fact["committed"]:
            return
        key = key_of(event["subject"], fact["field"])
        if EVENT_TIME not in self.invariants:
            values.pop(key, None)
            values[key] = [fact.get("value")]
        elif key not in values or values[key][1] <= event["at"]:
            values.pop(key, None)
            values[key] = [fact.get("value"), event["at"]]

    def bytes_kept(self) -> int:
        return len(self._saved())

    def close(self) -> None:
        if DURABLE in self.invariants:
            self._file.write_bytes(self._saved())

    def _saved(self) -> bytes:
        return orjson.dumps([self.kept, sorted(self._ids)])


def key_of(*names: str) -> str:
    return orjson.dumps(names).decode()


def found(value: Any, shown: str) -> Reply:
    """Makes a reply of a value, and abstains if nothing was found."""
    return Reply(value, shown, abstained=value is None)


def lines(events: Iterable[Event]) -> str:
    """Events as a prompt would show them."""
    return "\n".join(map(line, events))


def line(event: Event) -> str:
    fact = event.get("fact")
    claim = fact and f"{fact['field']}={fact.get('value')} {'committed' if fact['committed'] else 'proposed'}"
    text = None if fact and event.get("text") == fact.get("value") else event.get("text")
    parts = (event["id"], event["kind"], event.get("subject"), *event.get("tags", ()), text, claim)
    return " ".join(part for part in parts if part)
