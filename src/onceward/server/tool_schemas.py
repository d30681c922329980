"""The MCP tools as a model is told of them.

A client sends all of this with every prompt, so it is brief, and the filter is spelt out once. The tools
check their arguments against fuller schemas.
"""

from typing import Any

from onceward.agent.tool_schemas import query_tool
from onceward.core.queries import BUCKETS, RATE_UNITS
from onceward.models.chat import Tool
from onceward.playbook.changes import OPS
from onceward.server.review_tools import MOST_EVENTS

Schema = dict[str, Any]


def _of(kind: str, description: str, **rest: Any) -> Schema:
    return {"type": kind, "description": description, **rest}


def _text(description: str, **rest: Any) -> Schema:
    return _of("string", description, **rest)


def _texts(description: str) -> Schema:
    return _of("array", description, items={"type": "string"})


def _tool(name: str, description: str, required: str = "", /, **properties: Schema) -> Tool:
    needed = {"required": required.split()} if required else {}
    return Tool(name, description, {"type": "object", "properties": properties, **needed})


_FILTER = _of("object", "as for ask")
_BY = _text(f"field to group by, or {', '.join(BUCKETS)}")
_SUBJECT, _FIELD = _text("whom it is about"), _text("which of its properties")
_VALUE = {"type": ["string", "number", "boolean", "object"], "description": "the value"}
_REASON, _EVIDENCE = _text("why"), _texts("ids of events")
_TIME = _text("ISO time")


def query(*, sql: bool) -> Tool:
    return _tool(
        "query",
        "An exact answer from all of the events, or from the facts.",
        "op",
        op=query_tool(sql=sql).parameters["properties"]["op"],
        filter=_FILTER,
        field=_text("of the data or the fact"),
        by=_text("as for count"),
        per=_text("for rate", enum=list(RATE_UNITS)),
        n=_of("integer", "for nth; -1 is the last"),
        id=_text("event to get"),
        then=_of("object", "for pairs: a filter on the next event"),
        within=_of("object", "a filter on what counts as a neighbour"),
        subject=_text("for fact and history"),
        value={"type": ["string", "number", "boolean"], "description": "for subjects"},
        as_of=_text("when it held"),
        known_at=_text("when it was known"),
        give=_text("a part of the result: any, most, least, groups, count, at, since or a field"),
        like=_text("word in the subjects"),
        **({"sql": _text("for the op sql")} if sql else {}),
    )


TOOLS = {
    tool.name: tool
    for tool in (
        _tool(
            "remember",
            "Store an event for later.",
            "text",
            text=_text("what to keep"),
            id=_text("makes it safe to repeat"),
            at=_TIME,
            kind=_text("such as note"),
            role=_text("user or assistant"),
            actor=_text("who said it"),
            thread=_text("the conversation"),
            subject=_SUBJECT,
            call_id=_text("of a tool call"),
            tags=_texts("labels"),
            data=_of("object", "fields to query"),
            fact=_of("object", "field and value to propose"),
            replaces=_text("id of what it corrects"),
        ),
        _tool(
            "ask",
            "Start here. If exact, value is the answer; if not, text has some of the evidence.",
            "question",
            question=_text("in words"),
            filter=_of(
                "object",
                "Any of kind, role, actor, thread, subject, tags, since and until (ISO), contains (text), "
                "and data, which maps a field to a value or to {gt, gte, lt, lte, ne, in or exists: value}",
            ),
        ),
        _tool(
            "recall",
            "Find the most relevant events. It cannot count or prove absence.",
            "query",
            query=_text("what to find"),
            k=_of("integer", "hits, up to 50"),
            filter=_FILTER,
        ),
        _tool(
            "list_remembered",
            "List the events and changes of facts, newest first.",
            filter=_FILTER,
            limit=_of("integer", f"up to {MOST_EVENTS}"),
            cursor=_text("from the page before"),
        ),
        _tool("count", "Count the events exactly.", filter=_FILTER, by=_BY),
        query(sql=True),
        _tool(
            "sql",
            "Run SQL for totals and rankings. Call schema first.",
            "sql",
            sql=_text("one DuckDB select"),
            filter=_FILTER,
        ),
        _tool("schema", "List the tables, columns and commonest values.", filter=_FILTER),
        _tool(
            "get_state", "Read the facts, and proposals apart.", subject=_SUBJECT, field=_FIELD, as_of=_TIME
        ),
        _tool(
            "propose",
            "Propose a fact for a person to accept.",
            "subject field value",
            subject=_SUBJECT,
            field=_FIELD,
            value=_VALUE,
            reason=_REASON,
            evidence=_EVIDENCE,
        ),
        _tool("get_lessons", "Before a task, read the lessons for it.", "task", task=_text("the task")),
        _tool(
            "propose_lessons",
            "Propose what a task has taught, for a person to approve.",
            "changes",
            changes=_of(
                "array",
                f"each has op ({', '.join(OPS)}), text (short and general), ids of the lessons to change, "
                "and maybe reason and warning (true if it says what to avoid)",
                items={"type": "object"},
            ),
            task=_text("the task"),
            sources=_EVIDENCE,
        ),
        _tool(
            "commit",
            "Set a fact, only if the person says to.",
            "subject field value expect",
            subject=_SUBJECT,
            field=_FIELD,
            value={"description": "the value"},
            expect=_of("integer", "the version that you read, or 0"),
            reason=_REASON,
            evidence=_EVIDENCE,
            valid_until=_TIME,
        ),
        _tool(
            "forget",
            "Shows what would go. Show that to the person; if they agree, call it with confirm to delete it.",
            ids=_EVIDENCE,
            filter=_FILTER,
            confirm=_text("from the first call"),
        ),
    )
}
