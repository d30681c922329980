"""The pages of runs: their list, one run, one turn, and two runs side by side."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from onceward.agent.prompt import request_for
from onceward.core.errors import InvalidInput, NotFound
from onceward.core.pages import slice_of
from onceward.core.values import digest, quoted
from onceward.playbook.selection import prompt_text
from onceward.server.endpoint import Effect
from onceward.server.inspector import charts
from onceward.server.inspector.pages.lessons import lessons_of
from onceward.server.inspector.run_comparison import run_named, side_by_side
from onceward.server.inspector.visit import Visit
from onceward.tracing.turn import Context, Turn

_ROWS = 50
_TURNS = 100
# The most comes first, and what is unknown last.
_ORDERS: dict[str, Callable[[Turn], float]] = {
    "turn": lambda turn: turn.turn,
    "result": lambda turn: (turn.status == "finished") - min(len(turn.fallbacks), 9) / 10,
    "in": lambda turn: -turn.usage.input_tokens if turn.usage else 1,
    "out": lambda turn: -turn.usage.output_tokens if turn.usage else 1,
    "cost": lambda turn: 1 if turn.cost_usd is None else -turn.cost_usd,
}


async def runs(visit: Visit) -> dict[str, Any]:
    found = await visit.call("list_runs", limit=_ROWS, **visit.given("cursor"))
    return {"found": found, "first": run_named(visit.query["a"]) if "a" in visit.query else None}


async def run(visit: Visit) -> dict[str, Any]:
    order = visit.query.get("order", "turn")
    if order not in _ORDERS:
        raise InvalidInput(f"the order must be one of {', '.join(_ORDERS)}")
    if not (turns := await visit.every("list_turns", run=visit.text("run"))):
        raise NotFound(f"there is no run named {quoted(visit.text('run'))}")
    return {
        "found": slice_of(sorted(turns, key=_ORDERS[order]), _TURNS, visit.query.get("cursor")),
        "order": order,
        "usage": charts.usage(turns, lambda turn: visit.link("turn", id=turn.id)),
    }


async def turn(visit: Visit) -> dict[str, Any]:
    found = await visit.call("get_turn", id=visit.text("id"))
    if not found.context:
        return {"turn": found, "messages": []}
    lessons = await _lessons_shown(visit, found.context)
    return {"turn": found, "lessons": lessons, "messages": request_for(found, lessons or "", (), 1).messages}


async def _lessons_shown(visit: Visit, context: Context) -> str | None:
    """The lessons' text as the model had it, or None. A trace keeps only their ids and that text's hash."""
    if not context.lessons:
        return ""
    known = await lessons_of(visit)
    if not known.keys() >= set(context.lessons):
        return None
    shown = {id: known[id] for id in context.lessons}
    # The text names each lesson's trust, which may have changed since.
    for version in await visit.every("list_versions"):
        if changed := [change for change in version.changes if change.lesson in shown]:
            shown |= {each.lesson: replace(shown[each.lesson], trust=each.trust) for each in changed}
            if digest(text := prompt_text(list(shown.values()))).startswith(context.playbook or "?"):
                return text
    return None


async def compare(visit: Visit) -> dict[str, Any]:
    memories, names, sides = [], [], []
    for side in "ab":
        memory, run_id = run_named(visit.text(side))
        memories.append(memory)
        names.append(f"{run_id} in {memory}")
        sides.append(await visit.every("list_turns", memory=memory, run=run_id))
        if not sides[-1]:
            raise InvalidInput(f"the memory {quoted(memory)} has no run named {quoted(run_id)}")

    def compared() -> dict[str, Any]:
        a, b = ([turn.to_dict() for turn in turns] for turns in sides)
        return {"view": side_by_side(a, b, names), "held_in": memories}

    return await visit.service.off_loop(Effect.READ, visit.access, compared)
