"""Finds the messages that state a value which no longer holds, and says what holds instead."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from onceward.context.knowledge import knowledge_of
from onceward.context.lines import outdated_mark
from onceward.context.packing import Mark
from onceward.core.events import SAID_KINDS, Event
from onceward.core.filters import Filter
from onceward.core.times import to_micros
from onceward.core.values import canonical_json
from onceward.ledger.records import linked
from onceward.ledger.snapshot import Snapshot
from onceward.views.state.results import Member
from onceward.views.state.rows import HEADS, LINKS, VERSIONS, FactHead
from onceward.views.state.sets import Members

_MOST_FACTS = 200
_VERSIONS_A_FACT = 200
_MARKS_A_MESSAGE = 3
_SHORTEST_VALUE_CHARACTERS = 3


class _Past(NamedTuple):
    """A fact's values that no longer hold, and those that do."""

    ended: list[Member]
    held: tuple[Member, ...]


class _Pasts(dict[tuple[str, int, str], _Past]):
    """An index, by a fact's key, its count of versions and its status."""

    @property
    def nbytes(self) -> int:
        return 2_000 * len(self)


def outdated_marks(snapshot: Snapshot, events: Sequence[Event], within: Filter) -> dict[str, Mark]:
    """A mark for each message that is the evidence of an ended value, or names one from before it ended."""
    knowledge, events = knowledge_of(snapshot), [event for event in events if event.kind in SAID_KINDS]
    if not (events and knowledge.may_have_changed):
        return {}
    heads = {head.key: head for head in knowledge.changed[:_MOST_FACTS]}
    heads |= _citing(snapshot, events)
    texts = [event.text.casefold() for event in events]
    marks: dict[str, dict[str, list[str]]] = {}
    for head in (head for head in heads.values() if within.admits_subject(head.subject or "")):
        past, is_own = _past_of(snapshot, head), head.subject in knowledge.owner.subjects
        for member in past.ended:
            for event in _stating(member, events, texts, None if is_own else head.subject):
                mark = outdated_mark(head, member.value, [each.value for each in past.held], is_own=is_own)
                marks.setdefault(event.id, {})[mark] = [member.id, *(each.id for each in past.held)]
    return {
        name: Mark("; ".join(list(found)[:_MARKS_A_MESSAGE]), tuple(chain.from_iterable(found.values())))
        for name, found in marks.items()
    }


def _citing(snapshot: Snapshot, events: Sequence[Event]) -> dict[str, FactHead]:
    """The facts that these events made, or are evidence for."""
    commits = snapshot.entries_by_id(linked(snapshot, LINKS, [event.id for event in events]))
    seqs = [entry.seq for entry in commits.values()] + [event.seq for event in events if event.fact]
    heads: dict[str, FactHead] = HEADS.among(
        snapshot, {row.key for row in VERSIONS.among(snapshot, seqs).values()}
    )
    return heads


def _past_of(snapshot: Snapshot, head: FactHead) -> _Past:
    pasts, now = snapshot.index("pasts", _Pasts), to_micros(snapshot.now)
    if (stamp := (head.key, head.versions, head.status_at(now))) not in pasts:
        if len(pasts) > 4 * _MOST_FACTS:
            pasts.clear()
        newest = "key = ? AND moved = 0 ORDER BY valid_from DESC, seq DESC LIMIT ?"
        rows = VERSIONS.where(snapshot, newest, head.key, head.versions if head.member else _VERSIONS_A_FACT)
        members = Members.after(snapshot, rows[::-1])
        members.expire(now)
        held = set(map(canonical_json, members.values))
        pasts[stamp] = _Past([m for m in members.past if canonical_json(m.value) not in held], members.held)
    return pasts[stamp]


def _stating(
    member: Member, events: Sequence[Event], texts: list[str], subject: str | None
) -> Iterator[Event]:
    """Yields the events that spell this value.

    `subject` is None for the owner. A common word, such as "running", counts only beside its subject.
    """
    value = member.value.casefold() if isinstance(member.value, str) else ""
    beside = subject.casefold() if subject and value == member.value else ""
    for event, text in zip(events, texts, strict=True):
        if event.id == member.id or event.id in member.evidence:
            yield event
        elif len(value) >= _SHORTEST_VALUE_CHARACTERS and value in text and beside in text:
            was_before = member.valid_until and event.at < member.valid_until
            if was_before and re.search(rf"\b{re.escape(value)}(?!\w)", text):
                yield event
