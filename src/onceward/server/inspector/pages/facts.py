"""The pages of what is true: the state, one fact, and what is known of a person."""

from datetime import timedelta
from typing import Any

from onceward.core.errors import Denied, NotFound
from onceward.core.pages import slice_of
from onceward.server.inspector.visit import Visit

_ROWS = 50
_CARDS = 20
_EARLIER = {
    "An hour ago": timedelta(hours=1),
    "A day ago": timedelta(days=1),
    "A week ago": timedelta(weeks=1),
}


async def state(visit: Visit) -> dict[str, Any]:
    named = visit.given("subject", "field")
    pending = await visit.every("list_proposals", **named)
    return {
        "facts": await visit.call("list_facts", **named, **visit.given("as_of", "known_at", "cursor")),
        "ended": await visit.call("list_ended_facts", limit=_ROWS, **named),
        "proposed": {(proposal.subject, proposal.field) for proposal in pending},
        "moments": {label: (visit.now - ago).replace(microsecond=0) for label, ago in _EARLIER.items()},
    }


async def fact(visit: Visit) -> dict[str, Any]:
    named: dict[str, Any] = {"subject": visit.text("subject"), "field": visit.text("field")}
    versions = await visit.every("get_history", **named)
    history = slice_of(versions[::-1], _CARDS, visit.query.get("cursor"))
    proposals = (await visit.every("list_proposals", status="all", **named))[::-1]
    events = {}
    for id in {id for each in history.items for id in (each.id, *each.evidence)}:
        try:
            events[id] = await visit.call("get_event", id=id)
        except NotFound:
            events[id] = None
    return {
        "standing": await visit.call("get_standing", **named, **visit.given("as_of", "known_at")),
        "history": history,
        "proposals": slice_of(proposals, _ROWS, None),
        "events": events,
    }


async def person(visit: Visit) -> dict[str, Any]:
    found = await visit.call("get_person")
    return {"person": found, "occurrences": slice_of(found.occurrences, _ROWS, visit.query.get("cursor"))}


async def entry(visit: Visit) -> dict[str, Any]:
    shown: dict[str, Any] = {
        "case": await visit.case("entry", visit.text("key")),
        "loss": None,
        "barred": None,
    }
    try:
        shown["loss"] = await visit.call("get_loss", entry=visit.text("key"))
    except Denied as error:
        shown["barred"] = error
    return shown
