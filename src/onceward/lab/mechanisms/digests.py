"""Mechanisms that keep a digest and no events: a summary with fixed slots, a state, a sketch."""

import hashlib
from itertools import product
from typing import Any

from onceward.lab.mechanisms.base import AUTHORITY, DURABLE, Mechanism, found, key_of
from onceward.lab.protocol import Event, Reply
from onceward.lab.questions import Question

_PAIR_SLOTS, _NOTE_SLOTS, _ASSET_SLOTS = 32, 32, 24
_NOTE_STRIDE = 25
_SKETCH_ROWS = 3


class Summary(Mechanism):
    """Every tag's count, and a fixed number of tag pairs, notes and committed values."""

    own_invariants = frozenset((DURABLE, AUTHORITY))

    def empty(self) -> dict[str, Any]:
        return {"counts": {}, "pairs": {}, "notes": {}, "values": {}, "notes_seen": 0, "last_tags": []}

    def keep(self, event: Event) -> None:
        tags, values = event.get("tags", []), self.kept["values"]
        _count(self.kept["counts"], tags)
        self._keep_pairs(tags)
        if event["kind"] == "note" and "subject" in event:
            self._keep_note(event)
        self.commit(values, event)
        if len(values) > _ASSET_SLOTS * self.design.slots:
            del values[next(iter(values))]

    def _keep_pairs(self, tags: list[str]) -> None:
        pairs = self.kept["pairs"]
        _count(pairs, [key_of(*pair) for pair in product(self.kept["last_tags"], tags)])
        # A pair that loses its slot can never win one back, so those that stay are counted in full.
        while len(pairs) > _PAIR_SLOTS * self.design.slots:
            del pairs[max(pairs)]
        self.kept["last_tags"] = tags

    def _keep_note(self, event: Event) -> None:
        notes, slots = self.kept["notes"], self.design.slots
        if self.kept["notes_seen"] % max(1, _NOTE_STRIDE // slots) == 0 and len(notes) < _NOTE_SLOTS * slots:
            notes[event["subject"]] = event.get("text")
        self.kept["notes_seen"] += 1

    def answer(self, question: Question) -> Reply:
        about = question.about
        match question.family:
            case "count":
                value = self.kept["counts"].get(about[0], 0)
            case "relation":
                value = self.kept["pairs"].get(key_of(*about), 0)
            case "note":
                value = self.kept["notes"].get(about[0])
            case "state":
                value = self.kept["values"].get(key_of(*about), [None])[0]
            case _:
                value = None
        return found(value, self.whole())


class State(Mechanism):
    """The last committed value of each field, and with `counter` each tag's count."""

    own_invariants = frozenset((DURABLE, AUTHORITY))

    def empty(self) -> dict[str, Any]:
        return {"values": {}, "counts": {}}

    def keep(self, event: Event) -> None:
        self.commit(self.kept["values"], event)
        if self.design.counter:
            _count(self.kept["counts"], event.get("tags", []))

    def answer(self, question: Question) -> Reply:
        value = None
        if question.family == "state":
            value = self.kept["values"].get(key_of(*question.about), [None])[0]
        elif question.family == "count" and self.design.counter:
            value = self.kept["counts"].get(question.about[0], 0)
        return found(value, "" if value is None else f"{' '.join(question.about)}: {value}")


class Sketch(Mechanism):
    """A count-min sketch of the tags. Its size is fixed, and its counts may be too high."""

    own_invariants = frozenset((DURABLE,))

    def empty(self) -> dict[str, int]:
        return {}

    def keep(self, event: Event) -> None:
        for tag in event.get("tags", ()):
            _count(self.kept, self._cells(tag))

    def answer(self, question: Question) -> Reply:
        if question.family != "count":
            return Reply(abstained=True)
        estimate = min(self.kept.get(cell, 0) for cell in self._cells(question.about[0]))
        return Reply(estimate, f"{question.about[0]}: at most {estimate}")

    def _cells(self, tag: str) -> list[str]:
        hashes = (hashlib.sha256(f"{row} {tag}".encode()).digest() for row in range(_SKETCH_ROWS))
        return [f"{row} {int.from_bytes(hashed) % self.design.buckets}" for row, hashed in enumerate(hashes)]


def _count(counts: dict[str, int], keys: list[str]) -> None:
    for key in keys:
        counts[key] = counts.get(key, 0) + 1
