"""The pages on which things wait for a person: the memories, the inbox, proposals and operations."""

from contextlib import suppress
from typing import Any

from onceward.core.errors import NotFound
from onceward.server.inspector import charts
from onceward.server.inspector.visit import Visit

_ROWS = 50
_CARDS = 20


async def memories(visit: Visit) -> dict[str, Any]:
    found = await visit.call("list_memories", **visit.given("cursor"))
    return {"found": found, "counts": await visit.call("count_inbox", memories=list(found.items))}


async def inbox(visit: Visit) -> dict[str, Any]:
    only = visit.query.get("only")
    found = await visit.call("list_inbox", memories=only and [only], limit=_CARDS, **visit.given("cursor"))
    cases = []
    for each in found.items:
        with suppress(NotFound):  # it was forgotten since the list was read
            topic = "operation" if each.kind in ("approval", "unknown") else each.kind
            cases.append((await visit.case(topic, each.id, each.memory), each.since))
    narrower = only or visit.memory
    counts = await visit.call("count_inbox", memories=[narrower]) if narrower else {}
    return {"found": found, "cases": cases, "narrower": narrower, "counts": counts}


async def proposal(visit: Visit) -> dict[str, Any]:
    return {"case": await visit.case("proposal", visit.text("id"))}


async def operations(visit: Visit) -> dict[str, Any]:
    where = visit.given("status", "action", "request", "cursor")
    return {"found": await visit.call("list_operations", limit=_ROWS, **where)}


async def operation(visit: Visit) -> dict[str, Any]:
    case = await visit.case("operation", visit.text("key"))
    return {"case": case, "op": case.item, "lanes": charts.lanes(case.item.history)}
