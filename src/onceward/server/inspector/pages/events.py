"""The pages of events: the timeline, and one event."""

import re
from typing import Any

from onceward.core.errors import NotFound
from onceward.core.events import FACT_KIND
from onceward.core.filters import Filter
from onceward.core.messages import without_original
from onceward.core.pages import cursor_at
from onceward.core.times import to_micros
from onceward.server.inspector import charts, results
from onceward.server.inspector.visit import Visit

_ROWS = 50
_REPLY = re.compile(r"(?<=.)-reply(-\d+)?$")


async def timeline(visit: Visit) -> dict[str, Any]:
    # The form for any column has fields of its own, which stand for one more test in the address.
    column, test, value = (visit.query.get(name, "") for name in ("column", "test", "value"))
    if column:
        visit.query = visit.kept("column", "test", "value") | ({test + column: value} if value else {})
    found = await _listed(visit)
    if found.changes and not found.events.total and not found.filter:
        visit.query = {**visit.query, "kind": FACT_KIND}  # changes of state are all that it holds
        found = await _listed(visit)
    answers = str(Filter.parse(visit.filter, visit.zone)) if "filter" in visit.query else None
    undated = await visit.call("list_undated")
    return {"found": found, "chart": charts.histogram(found, visit), "answers": answers, "undated": undated}


async def _listed(visit: Visit) -> Any:
    return await visit.call(
        "timeline", limit=_ROWS, **visit.given("cursor"), **results.timeline_arguments(visit)
    )


async def event(visit: Visit) -> dict[str, Any]:
    found = await visit.call("get_event", id=visit.text("id"))
    try:
        # A turn has its message's id, and the agent names a reply after that.
        turn = await visit.call("get_turn", id=_REPLY.sub("", found.id))
    except NotFound:
        turn = None
    return {
        "event": found,
        "data": without_original(found.data),
        "turn": turn,
        "undated": await visit.call("list_undated"),
        "place": cursor_at(to_micros(found.at), found.seq),
    }
