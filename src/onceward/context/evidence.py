"""What goes with an answer: the facts that the question touches, and the events behind a result."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import tzinfo
from itertools import islice
from typing import NamedTuple

import numpy as np

from onceward.context.lines import (
    brief_fact_line,
    event_line,
    fact_line,
    occurrence_line,
    proposal_line,
    result_lines,
)
from onceward.context.packing import Evidence, Line, Listed
from onceward.core.events import SAID_KINDS, Event
from onceward.core.filters import Filter
from onceward.core.messages import one_line
from onceward.core.queries import STATE_OPERATIONS
from onceward.core.results import Note
from onceward.english.lexicon import FUNCTION_WORDS
from onceward.english.words import forms, split_words
from onceward.ledger.snapshot import Snapshot
from onceward.query.result import Result
from onceward.query.roles import words_in_name
from onceward.views.occurrences import Occurrence
from onceward.views.recall import Hit
from onceward.views.recall.text_index import TextIndex
from onceward.views.state import Fact, Proposal, State
from onceward.views.state.names import subjects_spelt

_MOST_WORDS = 200
_LONGEST_NAME_WORDS = 3
_MOST_NAMES = 8
_FACTS_A_NAME = 40
_EXAMPLES = 5
_MOST_OCCURRENCES = 200
_LEAST_TOKENS_AN_EVENT = 12
_BEST_HITS = 3
_SAID = Filter.parse(
    {
        "kind": {"in": list(SAID_KINDS)},
        "role": {"all": [{"ne": role} for role in ("system", "developer", "tool")]},
    }
)
# The causes that come from reading the question, each in a few words.
_REASONS = {
    "not-understood": "some words were not understood",
    "guessed": "some words were guessed at",
    "uncertain-reading": "the words could ask for something else",
    "ambiguous": "it can be read in several ways",
    "reading-failed": "a reading could not be run",
    "switched-off": "what it needs is switched off",
    "extracted": "it rests on what a model extracted",
    "model-reading": "a model's reading of the question",
}


class Named(NamedTuple):
    """Facts and proposals, and how many more there are."""

    items: Sequence[Fact | Proposal] = ()
    beyond: int = 0


def answer_section(results: Sequence[Result], reasons: Sequence[Note] | None, zone: tzinfo) -> Listed:
    """Every value first, and then what each rests on. `reasons` say why it is not exact, if it is not."""
    values, details = [], []
    for result in results:
        value, *notes = result_lines(result)
        values.append(Line(value, fact=_present_fact(result)))
        if result.event:
            details.append(Line(event_line(result.event, zone, dated=True), result.event.id))
        if result.fact:
            details.append(Line(fact_line(result.fact, past=not _present_fact(result))))
        if result.coverage and result is results[0] and not any(n.cause == "no-match" for n in result.notes):
            details.append(Line(one_line(f"- covers {result.coverage}")))
        details += map(Line, notes)
    if reasons is None:
        return Listed("Exact answer", list(dict.fromkeys(values + details)))
    why = [Line(one_line(f"- {note.message}")) for note in reasons if note.cause in _REASONS]
    cause = reasons[0].cause if reasons else ""
    if not results and not why:
        return Listed(
            "Not exact", [Line("- no query fits the question; evidence is a sample, never to be counted")]
        )
    title = f"Not exact: {_REASONS.get(cause, 'the query has no one sure value')}"
    title += ". The likeliest readings" if results[1:] else ". The likeliest reading" if results else ""
    sample = Line("- evidence is a sample, never to be counted")
    return Listed(title, list(dict.fromkeys([*values, sample, *why, *details])))


def _present_fact(result: Result) -> Fact | None:
    query = result.query
    return result.fact if query.op == "fact" and not query.as_of and not query.known_at else None


def named_state(
    question: str, within: Filter, snapshot: Snapshot, state: State, results: Sequence[Result]
) -> Named:
    """The current facts, and pending proposals, of the subjects that are named; with none, of the fields."""
    if not (known := state.fields()):
        return Named()
    phrases = _phrases(question)
    limits = [test for test in within.conditions if test.column == "subject"]
    subjects = [name for names in subjects_spelt(snapshot, phrases).values() for name in names]
    subjects += [str(name) for test in limits if test.op != "ne" for name in test.named]
    subjects += [result.query.subject for result in results if result.query.subject]
    spoken = {"".join(words_in_name(form)) for phrase in phrases for form in forms(phrase)}
    fields = [field for field in known if "".join(words_in_name(field)) in spoken]
    scopes: list[tuple[str | None, str | None]] = [(subject, None) for subject in dict.fromkeys(subjects)]
    items: list[Fact | Proposal] = []
    beyond = 0
    for subject, field in (scopes or [(None, field) for field in fields])[:_MOST_NAMES]:
        for found in (
            state.facts(subject, field, limit=_FACTS_A_NAME),
            state.proposals(subject, field, limit=_FACTS_A_NAME),
        ):
            items += found
            beyond += found.total - len(found)
    items = [item for item in items if within.admits_subject(item.subject)]
    items.sort(key=lambda item: (item.field not in fields, item.subject, item.field))
    return Named(items, beyond)


def state_section(
    named: Named, related: Sequence[Fact], results: Sequence[Result], own: Collection[str], zone: tzinfo
) -> Listed:
    """What the question names, then what bears on it. The answer's fact and the owner's stand elsewhere."""
    answered = list(map(_present_fact, results))
    lines = [
        _state_line(item) if item in named.items or not isinstance(item, Fact) else _brief_line(item, zone)
        for item in dict.fromkeys((*named.items, *related))
        if item not in answered and item.subject not in own
    ]
    return Listed("State now", lines, len(lines) + named.beyond * bool(lines))


def occurrence_section(found: Sequence[Occurrence], zone: tzinfo) -> Listed:
    lines = [
        Line(occurrence_line(each.mention, zone), each.mention.source)
        for each in reversed(found[-_MOST_OCCURRENCES:])
    ]
    return Listed(
        "Occurrences, as a model extracted them, newest first; there may be more", lines, len(found)
    )


def small_history(snapshot: Snapshot, within: Filter, tokens: int) -> list[Event]:
    """Every turn and note, newest first, if they are few enough that they may all fit in the budget."""
    chosen = snapshot.select(within & _SAID) & TextIndex.of(snapshot).searchable
    if snapshot.sources or np.count_nonzero(chosen) * _LEAST_TOKENS_AN_EVENT > tokens:
        return []
    return [
        event for event in snapshot.events_at(snapshot.catalog.ordered(chosen)[::-1].tolist()) if event.text
    ]


def by_worth(hits: Sequence[Hit]) -> list[Hit]:
    """The best few, and then the rest by their score for the room that they take."""
    if any("spread" in hit.why for hit in hits):
        return list(hits)  # an overview of a period, whose order is what spreads it
    rest = sorted(hits[_BEST_HITS:], key=lambda hit: 1.5 * math.log(len(hit.passage) + 40) - hit.score)
    return [*hits[:_BEST_HITS], *rest]


def evidence_of(hit: Hit, own: str) -> Evidence:
    """Makes evidence of a hit. `own` is the name of the memory that was asked."""
    spans = [(passage.start, passage.end) for passage in hit.passages]
    if hit.memory == own:
        return Evidence(hit.event, spans)
    return Evidence(replace(hit.event, id=hit.cited_from(own)), spans, hit.memory)


def _state_line(item: Fact | Proposal) -> Line:
    return (
        Line(fact_line(item), fact=item)
        if isinstance(item, Fact)
        else Line(proposal_line(item), drawn_from=(item.id,))
    )


def _brief_line(fact: Fact, zone: tzinfo) -> Line:
    return Line(brief_fact_line(fact, fact.value, zone, with_subject=True), fact=fact)


def _phrases(question: str) -> list[str]:
    words = list(islice(split_words(question), _MOST_WORDS))
    return [
        joint.join(word.text for word in words[start : start + length])
        for start, first in enumerate(words)
        if first.key not in FUNCTION_WORDS
        for length in range(1, _LONGEST_NAME_WORDS + 1)
        for joint in (" -" if length > 1 else " ")
    ]


def events_behind(result: Result, snapshot: Snapshot, within: Filter) -> tuple[list[Evidence], str]:
    """A few of the events that an exact result rests on, found without a search, and what they are out of."""
    query = result.query
    if result.fact:
        entries = snapshot.entries_by_id(result.fact.evidence).values()
        events = [entry.event() for entry in entries if entry.replaced_by is None]
        return [
            Evidence(event) for event in events if within.matches(event)
        ], f"{len(entries)} cited by the fact"
    # Text is found by reading it all, which is not worth doing twice for a few examples.
    if (
        query.op in (*STATE_OPERATIONS, "get", "only", "nth", "pairs", "sql")
        or query.id
        or query.filter.contains
    ):
        return [], ""
    order = snapshot.catalog.ordered(snapshot.select(query.filter))
    if query.op in ("before", "after"):
        n = query.n or 1
        positions = [int(order[n - 1 if n > 0 else n])]
    else:
        positions = order[: -_EXAMPLES - 1 : -1].tolist()
    return [Evidence(event) for event in snapshot.events_at(positions)], f"{len(order):,} matching events"
