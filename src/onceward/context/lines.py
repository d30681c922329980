"""Stored things as lines of a prompt.

Each takes one line and starts with a mark of ours, so that no stored text can pass for a heading or a source.
"""

import re
from collections.abc import Iterator, Sequence
from datetime import date, datetime, timedelta, tzinfo
from typing import Any

from onceward.core.conditions import DATA_PREFIX, leaves
from onceward.core.documents import citation_of, is_passage, without_place
from onceward.core.events import DEFAULT_KIND, SAID_KINDS, Event
from onceward.core.mentioned_dates import told_dates
from onceward.core.messages import one_line, without_original
from onceward.core.times import from_micros, iso
from onceward.core.values import quoted
from onceward.query.result import Result, in_words
from onceward.views.occurrences import Mention
from onceward.views.state import Fact, Proposal
from onceward.views.state.extracted import is_extracted
from onceward.views.state.results import proposed_in_words
from onceward.views.state.rows import FactHead

CUT = "\u2026"
Span = tuple[int, int]

_PLAIN_NAME = re.compile(r"\w[\w:./@+-]*(?: \w[\w.-]*){0,3}")
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_DATA_CHARACTERS = 100
_DATA_CHARACTERS_WITHOUT_TEXT = 600
_SHORT_VALUE_CHARACTERS = 80
_EVIDENCE_IDS = 5
_MOST_TOLD_DATES = 3
_MEMBERS_NAMED = 5
_QUOTE_CHARACTERS = 160


def _name(text: str) -> str:
    return text if _PLAIN_NAME.fullmatch(text) else quoted(text)


def day_of(event: Event, zone: tzinfo) -> str:
    """The heading that an event stands under. The day on which a document was imported would mislead."""
    if is_passage(event.kind, event.data):
        return "Documents"
    local = event.at.astimezone(zone)
    return f"{local.date().isoformat()} {_WEEKDAYS[local.weekday()]}"


def event_line(
    event: Event,
    zone: tzinfo,
    spans: Sequence[Span] = (),
    *,
    dated: bool = False,
    outdated: str | None = None,
) -> str:
    """An event with its whole text, or only these spans of it. Without `dated`, a heading gives the day.

    What we say of it stands before the colon, where no stored text can.
    """
    speaker = event.actor or event.role
    local = event.at.astimezone(zone)
    is_talk = speaker and event.kind == DEFAULT_KIND
    when = iso(local) if dated else None if is_talk else local.time().isoformat("seconds")
    citation = citation_of(event)
    labels = [
        f"in {quoted(citation)}" if citation else when,
        not citation and event.kind != DEFAULT_KIND and _name(event.kind),
        speaker and _name(speaker),
        event.subject and f"on {_name(event.subject)}",
        *(f"#{_name(tag)}" for tag in event.tags),
        event.fact and ("(a commit)" if event.fact.get("committed") else "(only a proposal)"),
        event.kind in SAID_KINDS and _told(event.text, spans, local),
        outdated and f"(OUTDATED: {outdated})",
    ]
    head = " ".join([f"[{_name(event.id)}]", *(label for label in labels if isinstance(label, str))])
    return one_line(f"{head}: {_text(event.text, spans)} {_data(event)}")


def _told(text: str, spans: Sequence[Span], said_at: datetime) -> str | None:
    """The days that "yesterday" and the like meant when they were said. The heading gives today's."""
    meant = {
        text[start:end].lower(): days_in_words(first, last)
        for start, end, first, last in told_dates(text, said_at)
        if not first == last == said_at.date()
        and any(low <= start < high for low, high in spans or [(0, end)])
    }
    told = [f"{words} = {days}" for words, days in meant.items()][:_MOST_TOLD_DATES]
    return f"({', '.join(told)})" if told else None


def days_in_words(first: date, last: date) -> str:
    """A day, a month or a year if the days are just that, else both ends."""
    if first.day == (last + timedelta(1)).day == 1:
        if (first.year, first.month) == (last.year, last.month):
            return f"{first:%Y-%m}"
        if (first.year, first.month, last.month) == (last.year, 1, 12):
            return str(first.year)
    return str(first) if first == last else f"{first} to {last}"


def _text(text: str, spans: Sequence[Span]) -> str:
    parts, position = [], 0
    for start, end in sorted(spans) or [(0, len(text))]:
        parts += ([CUT] if text[position:start].strip() else []) + [text[max(start, position) : end]]
        position = max(position, end)
    return " ".join([*parts, CUT] if text[position:].strip() else parts)


def _data(event: Event) -> str:
    """The shortest fields, as many as fit: in a log those are the ones that tell events apart."""
    if not event.data:
        return ""
    fields = [
        f"{_name(path.removeprefix(DATA_PREFIX))}={quoted(value)}"
        for path, value in leaves("data", without_place(event.kind, without_original(event.data)))
        if value != event.text
    ]
    room = _DATA_CHARACTERS if event.text else _DATA_CHARACTERS_WITHOUT_TEXT
    kept = set()
    for field in sorted(fields, key=len):
        if (room := room - len(field) - 1) >= 0:
            kept.add(field)
    shown = [field for field in fields if field in kept] + ([CUT] if room < 0 else [])
    return f"{{{' '.join(shown)}}}" if fields else ""


def fact_line(fact: Fact, *, past: bool = False) -> str:
    details = (
        f"version {fact.version}",
        fact.status != "in-force" and fact.status,
        fact.stale and "STALE: its basis has changed",
        f"since {iso(fact.valid_from)}",
        fact.valid_until and f"until {iso(fact.valid_until)}",
        fact.by and f"by {_name(fact.by)}",
        is_extracted(fact) and "a model's reading",
        fact.evidence and f"evidence {' '.join(map(_name, fact.evidence[:_EVIDENCE_IDS]))}",
    )
    said = f"{'at that time, ' * past}{_name(fact.subject)} {_name(fact.field)} = {quoted(fact.value)}"
    return one_line(f"- {said} ({', '.join(detail for detail in details if isinstance(detail, str))})")


def brief_fact_line(fact: Fact, value: Any, zone: tzinfo, *, with_subject: bool = False) -> str:
    """A fact without its version and evidence. `value` may be only some of its members."""
    left_out = len(fact.value) - len(value) if isinstance(value, list) else 0
    details = (
        left_out and f"{left_out} more left out",
        fact.stale and "STALE: its basis has changed",
        f"{'since' if fact.members is None else 'changed'} {fact.valid_from.astimezone(zone).date()}",
        fact.valid_until and f"until {iso(fact.valid_until)}",
        is_extracted(fact) and "extracted",
    )
    subject = f"{_name(fact.subject)} " if with_subject else ""
    said = f"{subject}{_name(fact.field)} = {quoted(value)}"
    return one_line(f"- {said} ({', '.join(detail for detail in details if isinstance(detail, str))})")


def outdated_mark(head: FactHead, old: Any, held: Sequence[Any], *, is_own: bool) -> str:
    """What has become of a value that a message states."""
    name = _name(head.field or "") if is_own else f"{_name(head.subject or '')} {_name(head.field or '')}"
    shown = ([CUT] if held[_MEMBERS_NAMED:] else []) + list(map(_briefly, held[-_MEMBERS_NAMED:]))
    now = shown[0] if len(held) == 1 and not head.member else f"[{', '.join(shown)}]"
    return f"{name} is no longer {_briefly(old)}{f', now {now}' if held else ''}"


def _briefly(value: Any) -> str:
    """The value, or its start as text: cut before it is quoted, so that the quotes still close."""
    if len(whole := quoted(value)) <= _SHORT_VALUE_CHARACTERS:
        return whole
    return quoted((value if isinstance(value, str) else whole)[:_SHORT_VALUE_CHARACTERS] + CUT)


def occurrence_line(mention: Mention, zone: tzinfo) -> str:
    first, last = (from_micros(at).astimezone(zone).date() for at in (mention.at, mention.until - 1))
    when = days_in_words(first, last) if mention.dated else f"by {last}"
    said = f"{_name(mention.subject)} {quoted(mention.what)}"
    return one_line(
        f"- {when}: {said} (in {_name(mention.source)}: {quoted(mention.quote[:_QUOTE_CHARACTERS])})"
    )


def proposal_line(proposal: Proposal) -> str:
    change = proposed_in_words(proposal, quoted(proposal.value), equals="= ")
    said = f"{_name(proposal.subject)} {_name(proposal.field)} {change}"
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
