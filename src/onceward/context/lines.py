"""Stored things as lines of a prompt.

Each takes one line and starts with a mark of ours, so that no stored text can pass for a heading or a source.
"""

import re
from collections.abc import Iterator, Sequence
from datetime import tzinfo

from onceward.core.events import DEFAULT_KIND, Event
from onceward.core.filters import DATA_PREFIX, leaves, quoted
from onceward.core.messages import one_line
from onceward.core.times import iso
from onceward.query.result import Result, in_words
from onceward.views.state import Fact, Proposal

CUT = "\u2026"
Span = tuple[int, int]

_PLAIN_NAME = re.compile(r"\w[\w:./@+-]*(?: \w[\w.-]*){0,3}")
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_DATA_CHARACTERS = 100
_DATA_CHARACTERS_WITHOUT_TEXT = 600
_SHORT_VALUE_CHARACTERS = 80
_EVIDENCE_IDS = 5


def _name(text: str) -> str:
    return text if _PLAIN_NAME.fullmatch(text) else quoted(text)


def day_of(event: Event, zone: tzinfo) -> str:
    local = event.at.astimezone(zone)
    return f"{local.date().isoformat()} {_WEEKDAYS[local.weekday()]}"


def event_line(event: Event, zone: tzinfo, spans: Sequence[Span] = (), *, dated: bool = False) -> str:
    """An event with its whole text, or only these spans of it. Without `dated`, a heading gives the day."""
    speaker = event.actor or event.role
    local = event.at.astimezone(zone)
    is_talk = speaker and event.kind == DEFAULT_KIND
    labels = [
        iso(local) if dated else None if is_talk else local.time().isoformat("seconds"),
        event.kind != DEFAULT_KIND and _name(event.kind),
        speaker and _name(speaker),
        event.subject and f"on {_name(event.subject)}",
        *(f"#{_name(tag)}" for tag in event.tags),
        event.fact and ("(a commit)" if event.fact.get("committed") else "(only a proposal)"),
    ]
    head = " ".join([f"[{_name(event.id)}]", *(label for label in labels if isinstance(label, str))])
    return one_line(f"{head}: {_text(event.text, spans)} {_data(event)}")


def _text(text: str, spans: Sequence[Span]) -> str:
    parts, position = [], 0
    for start, end in sorted(spans) or [(0, len(text))]:
        parts += [CUT] * bool(text[position:start].strip()) + [text[max(start, position) : end]]
        position = max(position, end)
    return " ".join([*parts, CUT] if text[position:].strip() else parts)


def _data(event: Event) -> str:
    """The shortest fields, as many as fit: in a log those are the ones that tell events apart."""
    if not event.data:
        return ""
    fields = [
        f"{_name(path.removeprefix(DATA_PREFIX))}={quoted(value)}"
        for path, value in leaves("data", dict(event.data))
        if value != event.text
    ]
    room = _DATA_CHARACTERS if event.text else _DATA_CHARACTERS_WITHOUT_TEXT
    kept = set()
    for field in sorted(fields, key=len):
        if (room := room - len(field) - 1) >= 0:
            kept.add(field)
    shown = [field for field in fields if field in kept] + [CUT] * (room < 0)
    return f"{{{' '.join(shown)}}}" if fields else ""


def fact_line(fact: Fact, *, past: bool = False) -> str:
    details = (
        f"version {fact.version}",
        fact.status != "in-force" and fact.status,
        fact.stale and "STALE: its basis has changed",
        f"since {iso(fact.valid_from)}",
        fact.valid_until and f"until {iso(fact.valid_until)}",
        fact.by and f"by {_name(fact.by)}",
        fact.evidence and f"evidence {' '.join(map(_name, fact.evidence[:_EVIDENCE_IDS]))}",
    )
    said = f"{'at that time, ' * past}{_name(fact.subject)} {_name(fact.field)} = {quoted(fact.value)}"
    return one_line(f"- {said} ({', '.join(detail for detail in details if isinstance(detail, str))})")


def proposal_line(proposal: Proposal) -> str:
    said = f"{_name(proposal.subject)} {_name(proposal.field)} = {quoted(proposal.value)}"
    return one_line(f"- only proposed{f' by {_name(proposal.by)}' if proposal.by else ''}: {said}")


def result_lines(result: Result) -> Iterator[str]:
    """The value and its rule. An event's text stands in that event's own line."""
    shown_below = result.event and result.query.give in (None, "text")
    value = f"event {_name(result.event.id)}" if result.event and shown_below else in_words(result.value)
    value = "unknown" if result.value is None else value
    # Lines are cut from the end, so a short value goes before its rule and a long one after it.
    is_short = len(value) <= _SHORT_VALUE_CHARACTERS
    yield one_line(f"- {value}: {result.rule}" if is_short else f"- {result.rule}: {value}")
    yield from (one_line(f"- {note.message}") for note in result.notes if note.cause != "pending-proposals")
