"""What became of the event that a person expected a question to take in."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from onceward.context.answer import Answer
from onceward.context.packing import MOST_ALIKE
from onceward.core.errors import NotFound
from onceward.core.events import FACT_KIND, Event
from onceward.query.quoting import literal
from onceward.query.result import Result
from onceward.server.inspector import results
from onceward.server.inspector.results import Explored
from onceward.server.inspector.visit import Visit
from onceward.views.recall import Hit
from onceward.views.state import Fact, Member

_DEEPEST_RANK = 1_000


class Fate(NamedTuple):
    """What a reading or the search did with the event, and a sentence on it."""

    step: str
    why: str
    event: Event | None = None
    hit: Hit | None = None


async def fates_of(
    visit: Visit, id: str, answer: Answer, reading: Explored | None, options: dict[str, Any]
) -> list[Fate]:
    """One for the reading that is shown, and one for the search. `options` are the question's."""
    try:
        event = await visit.call("get_event", id=id)
    except NotFound:
        return [Fate("not stored", "This memory has no event with that id, or no longer.")]
    if any(note.cause == "replaced" for note in event.notes):
        return [Fate("not in use", "No answer takes in an event that was replaced.", event)]
    fates = [await _in_reading(visit, event, reading)] if reading else []
    return fates if answer.exact else [*fates, await _in_search(visit, event, answer, options)]


async def _in_reading(visit: Visit, event: Event, reading: Explored) -> Fate:
    result = reading.result
    if event.id in _drawn_from(result):
        return Fate("used", "The answer comes from it.", event)
    if reading.covered is not None:
        failed = await visit.call("list_failed_conditions", id=event.id, filter=reading.covered.to_dict())
    elif reading.read and reading.read.id_column and reading.sql:
        failed = await _failed_in_sql(visit.at("sql", **reading.sql), event, reading)
    else:
        return Fate("not traced", "This reading has no conditions on events to test it by.", event)
    if failed:
        return Fate("not counted", f"It fails on: {'; '.join(failed)}.", event)
    if result.event:
        return Fate("not chosen", "It meets the reading's conditions, which then picks another event.", event)
    return Fate("counted", "It meets every condition of the reading.", event)


def _drawn_from(result: Result) -> list[str]:
    facts: list[Fact | Member] = [result.fact, *(result.fact.members or ())] if result.fact else []
    return [id for each in facts for id in (each.id, *each.evidence)] + (
        [result.event.id] if result.event else []
    )


async def _failed_in_sql(visit: Visit, event: Event, reading: Explored) -> list[str]:
    """Lists the tests of a statement that an event fails.

    Of a message's occurrences, the nearest miss counts.
    """
    read, where = reading.read, reading.result.query.filter.to_dict()
    assert read
    if failed := await visit.call("list_failed_conditions", id=event.id, filter=where):
        return list(failed)
    own = f"{read.id_column} = {literal(event.id)}"
    found = await results.run(
        visit, f"select {', '.join(('1', *read.tests))} from {read.source} where {own}", 100
    )
    each_row = (
        [test for test, held in zip(read.tests, row[1:], strict=True) if not held] for row in found.rows
    )
    return min(each_row, key=len, default=[f"being in the table {read.table}"])


async def _in_search(visit: Visit, event: Event, answer: Answer, options: dict[str, Any]) -> Fate:
    rank, hit = _place(event, answer.hits)
    if event.id in answer.sources:
        return Fate("shown", f"It is in the context{f', at rank {rank}' if hit else ''}.", event, hit)
    if hit and f"[{event.id}]" in answer.text:
        return Fate("cut short", f"It ranks {rank}, and only its start fits in the budget.", event, hit)
    if hit and event.text and sum(each.event.text == event.text for each in answer.hits[:rank]) > MOST_ALIKE:
        return Fate("a repeat", f"It ranks {rank}, below {MOST_ALIKE} events with the same text.", event, hit)
    if hit:
        return Fate("over budget", f"It ranks {rank}, and there was no room left for it.", event, hit)
    if event.kind == FACT_KIND:
        return Fate("not searched", "A search passes over events that only record a change of state.", event)
    for name in ("kind", "subject", "thread"):
        if options.get(name) not in (None, getattr(event, name)):
            return Fate("filtered out", f"It does not pass the filter on {name}.", event)
    # Scores are relative to a search's own candidates, so a deeper one only orders what this one left.
    taken = {each.event.id for each in answer.hits}
    deeper = await visit.call("recall", query=answer.question, k=_DEEPEST_RANK, **options)
    rank, hit = _place(event, [each for each in deeper.hits if each.event.id not in taken])
    if hit:
        why = f"It ranks about {len(taken) + rank:,}, and this budget takes the best {len(taken):,}."
        return Fate("ranked too low", why, event, hit)
    return Fate("not matched", f"It does not match the question, or ranks below {_DEEPEST_RANK:,}.", event)


def _place(event: Event, hits: Sequence[Hit]) -> tuple[int, Hit | None]:
    return next(((rank, hit) for rank, hit in enumerate(hits, 1) if hit.event.id == event.id), (0, None))
