"""Why a question did not bring back the event that a person expected."""

from typing import Any, NamedTuple

from onceward.context.answer import Answer
from onceward.core.errors import NotFound
from onceward.core.events import Event
from onceward.server.inspector.visit import Visit
from onceward.views.recall import Hit

_DEEPEST_RANK = 1_000


class Fate(NamedTuple):
    """The step at which the event dropped out, and a sentence on it."""

    step: str
    why: str
    event: Event | None = None
    hit: Hit | None = None


async def fate_of(visit: Visit, id: str, answer: Answer, options: dict[str, Any]) -> Fate:
    """`options` are those with which the question was asked."""
    try:
        event = await visit.call("get_event", id=id)
    except NotFound:
        return Fate("not stored", "This memory has no event with that id.")
    rank, hit = _place(id, answer.hits)
    if id in answer.sources:
        return Fate("shown", f"It is in the context{f', at rank {rank}' if hit else ''}.", event, hit)
    if hit:
        why = f"It ranked {rank}, but had no room in the budget or repeats texts that are shown."
        return Fate("left out", why, event, hit)
    if event.notes or event.kind == "fact":
        why = "Recall passes over forgotten and replaced events, and those that only record a fact."
        return Fate("not searched", why, event)
    for name in ("kind", "subject", "thread"):
        if options.get(name) not in (None, getattr(event, name)):
            return Fate("filtered out", f"It does not pass the filter on {name}.", event)
    if answer.exact:
        return Fate("not searched", "The answer is exact, so nothing was ranked. Check its reading.", event)
    rank, hit = _place(
        id, (await visit.call("recall", query=answer.question, k=_DEEPEST_RANK, **options)).hits
    )
    if hit:
        why = f"It ranks {rank:,} in a deeper search, and this budget takes the best {len(answer.hits):,}."
        return Fate("ranked too low", why, event, hit)
    return Fate("not matched", f"It does not match the question, or ranks below {_DEEPEST_RANK:,}.", event)


def _place(id: str, hits: tuple[Hit, ...]) -> tuple[int, Hit | None]:
    return next(((rank, hit) for rank, hit in enumerate(hits, 1) if hit.event.id == id), (0, None))
