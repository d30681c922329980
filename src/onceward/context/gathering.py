"""What goes with an answer: the facts that the question touches, and the events behind a result."""

from collections.abc import Sequence
from datetime import tzinfo
from itertools import islice

from onceward.context.lines import event_line, fact_line, proposal_line, result_lines
from onceward.context.packing import Evidence, Line, Listed
from onceward.context.queries import admits
from onceward.context.vocabulary import Vocabulary, squeezed
from onceward.context.words import FUNCTION_WORDS, singulars, split_words
from onceward.core.filters import Filter
from onceward.core.messages import one_line
from onceward.core.queries import STATE_OPERATIONS
from onceward.ledger.snapshot import Snapshot
from onceward.query.result import Result
from onceward.views.state import Fact, Proposal
from onceward.views.state.names import subjects_spelt

_MOST_WORDS = 200
_LONGEST_NAME_WORDS = 3
_MOST_NAMES = 8
_FACTS_A_NAME = 40
_EXAMPLES = 5


def answer_section(results: Sequence[Result], title: str, zone: tzinfo) -> Listed:
    """Every value first, and then what each rests on."""
    values, details = [], []
    for settled in results:
        value, *notes = result_lines(settled)
        values.append(Line(value, fact=_present_fact(settled)))
        if settled.event:
            details.append(Line(event_line(settled.event, zone, dated=True), settled.event.id))
        if settled.fact:
            details.append(Line(fact_line(settled.fact, past=not _present_fact(settled))))
        if settled.coverage and not any(note.cause == "no-match" for note in settled.notes):
            details.append(Line(one_line(f"- covers {settled.coverage}")))
        details += map(Line, notes)
    return Listed(title, list(dict.fromkeys(values + details)))


def _present_fact(settled: Result) -> Fact | None:
    query = settled.query
    return settled.fact if query.op == "fact" and not query.as_of and not query.known_at else None


def state_section(question: str, within: Filter, vocabulary: Vocabulary, results: Sequence[Result]) -> Listed:
    """The current facts, and pending proposals, of the subjects that are named; with none, of the fields."""
    if not vocabulary.fact_fields:
        return Listed("State", ())
    state, phrases = vocabulary.state, _phrases(question)
    limits = [test for test in within.conditions if test.column == "subject"]
    subjects = [name for names in subjects_spelt(vocabulary.snapshot, phrases).values() for name in names]
    subjects += [str(name) for test in limits if test.op != "ne" for name in test.named]
    subjects += [settled.query.subject for settled in results if settled.query.subject]
    spoken = {squeezed(form) for phrase in phrases for form in (phrase, *singulars(phrase))}
    fields = [field for field in vocabulary.fact_fields if squeezed(field) in spoken]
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
    answered = list(map(_present_fact, results))
    items = [item for item in items if item not in answered and all(admits(t, item.subject) for t in limits)]
    items.sort(key=lambda item: (item.field not in fields, item.subject, item.field))
    lines = list(map(_state_line, items))
    return Listed("State now", lines, len(lines) + beyond)


def _state_line(item: Fact | Proposal) -> Line:
    return Line(fact_line(item), fact=item) if isinstance(item, Fact) else Line(proposal_line(item))


def _phrases(question: str) -> list[str]:
    words = list(islice(split_words(question), _MOST_WORDS))
    return [
        joint.join(word.text for word in words[start : start + length])
        for start, first in enumerate(words)
        if first.key not in FUNCTION_WORDS
        for length in range(1, _LONGEST_NAME_WORDS + 1)
        for joint in (" -" if length > 1 else " ")
    ]


def events_behind(settled: Result, snapshot: Snapshot, within: Filter) -> tuple[list[Evidence], str]:
    """A few of the events that an exact result rests on, found without a search, and what they are out of."""
    query = settled.query
    if settled.fact:
        entries = snapshot.entries_by_id(settled.fact.evidence).values()
        events = [entry.event() for entry in entries if entry.replaced_by is None]
        return [
            Evidence(event) for event in events if within.matches(event)
        ], f"{len(entries)} cited by the fact"
    # Text is found by reading it all, which is not worth doing twice for a few examples.
    if query.op in (*STATE_OPERATIONS, "get", "only", "nth", "pairs") or query.id or query.filter.contains:
        return [], ""
    order = snapshot.catalog.ordered(snapshot.select(query.filter))
    if query.op in ("before", "after"):
        n = query.n or 1
        positions = [int(order[n - 1 if n > 0 else n])]
    else:
        positions = order[: -_EXAMPLES - 1 : -1].tolist()
    return [Evidence(event) for event in snapshot.events_at(positions)], f"{len(order):,} matching events"
