"""The pages that answer: a question in words, and a statement in SQL."""

from typing import Any

from onceward.context.answer import Answer
from onceward.core.conditions import DATA_PREFIX
from onceward.core.results import Note
from onceward.query.result import Result
from onceward.server.inspector import results
from onceward.server.inspector.missed import fates_of
from onceward.server.inspector.visit import Visit

_BUDGET = 2_000
_ROWS = 500
_SCHEMA_TOKENS = 4_000


async def ask(visit: Visit) -> dict[str, Any]:
    await _show_schema(visit)
    if not visit.query.get("q", "").strip():
        return {"answer": None, "suggestions": await _suggestions(visit)}
    budget = visit.number("tokens", _BUDGET)
    options = {"thorough": "thorough" in visit.query, **visit.given("now", "kind", "subject", "thread")}
    answer = await visit.call("ask", question=visit.query["q"], tokens=budget, **options)
    number = min(max(visit.number("reading", 1), 1), len(answer.results))
    chosen = await results.explored(visit, answer.results[number - 1]) if number else None
    fates = (
        await fates_of(visit, visit.query["expect"], answer, chosen, options)
        if "expect" in visit.query
        else []
    )
    shown = {"answer": answer, "budget": budget, "number": number, "chosen": chosen, "fates": fates}
    shown["undated"] = await visit.call("list_undated")
    return shown | {"notes": _notes_on(answer, chosen.result if chosen else None)}


def _notes_on(answer: Answer, result: Result | None) -> list[Note]:
    """Returns the notes on the reading that is shown: not another's, nor those on the context's budget."""
    others = {note for each in answer.results if each is not result for note in each.notes}
    general = (note for note in answer.notes if note not in others and note.cause != "cut")
    return list(dict.fromkeys((*general, *(result.notes if result else ()))))


async def _show_schema(visit: Visit) -> None:
    visit.shown["schema"] = await visit.call("sql_schema", tokens=_SCHEMA_TOKENS)


async def _suggestions(visit: Visit) -> list[str]:
    """Questions of each sort, in this memory's own names."""
    facts = (await visit.call("list_facts", limit=2)).items
    found = await visit.call("timeline", limit=1)
    fields = [name.removeprefix(DATA_PREFIX) for name in found.facets if name.startswith(DATA_PREFIX)]
    kinds, subjects = (list(found.facets[name].counts)[:2] for name in ("kind", "subject"))
    return [
        *(f"What is the {each.field} of {each.subject}?" for each in facts),
        *(f"How many {kind} events are there?" for kind in kinds),
        *(f"How many events by {field}?" for field in fields[:2]),
        *(
            [f"How many events by {found.unit}?"]
            if found.unit in ("day", "month") and found.spans[1:]
            else []
        ),
        *(f"What has been going on with {subject}?" for subject in subjects),
    ]


async def sql(visit: Visit) -> dict[str, Any]:
    """A statement that fails is shown beside the schema, which is what it takes to mend it."""
    await _show_schema(visit)
    if not (statement := visit.query.get("sql", "").strip()):
        return {"found": None}
    found = await results.run(visit, statement, _ROWS)
    read = await results.rows_behind(visit, statement)
    return {"found": found, "read": read, "table": results.statement_table(visit, found, read)}
