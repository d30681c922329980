"""The memory's tools as a model is told of them: names, descriptions and JSON Schemas."""

from typing import Any

from onceward.core.keywords import EVENT_KEYWORDS
from onceward.core.queries import OPERATIONS, STATE_OPERATIONS
from onceward.core.query_schema import filter_schema, query_schema
from onceward.models.chat import Tool


def _tool(name: str, description: str, required: list[str], **properties: Any) -> Tool:
    schema = {"type": "object", "properties": properties, "required": required, "additionalProperties": False}
    return Tool(name, description, schema)


_TEXT = {"type": "string"}
_TEXTS = {"type": "array", "items": _TEXT}
_VALUE = {"type": ["string", "number", "boolean", "object"]}
_FACT = {"type": "object", "properties": {"field": _TEXT, "value": _VALUE}, "required": ["field", "value"]}
_FORMS = {"text": _TEXT, "time": _TEXT, "texts": _TEXTS, "object": {"type": "object"}}
_EVENT = {name: _FORMS[keyword.form] for name, keyword in EVENT_KEYWORDS.items()} | {"fact": _FACT}
# Not spelt out: a statement has its own WHERE, and every tool's schema is sent with every prompt.
_PLAIN_FILTER = {"type": "object", "description": "optional: only these events"}


def query_tool(*, statistics: bool = True, state: bool = True, sql: bool = True) -> Tool:
    allowed = dict.fromkeys(STATE_OPERATIONS, state) | {"sql": sql and statistics and state}
    operations = [op for op in OPERATIONS if allowed.get(op, statistics)]
    return Tool(
        "query",
        "An exact answer over the whole history, or from the committed facts.",
        query_schema(operations),
    )


TOOLS = (
    _tool(
        "ask",
        "Ask the memory a question in words. Start here. If `exact`, `value` is the answer; "
        "otherwise `text` holds evidence, which may be incomplete.",
        ["question"],
        question=_TEXT,
        filter=filter_schema(),
    ),
    _tool(
        "recall",
        "Find the few events most relevant to a query. It cannot count or prove absence.",
        ["query"],
        query=_TEXT,
        k={"type": "integer", "minimum": 1, "maximum": 50},
        filter=filter_schema(),
    ),
    _tool(
        "count",
        "Count the matching events exactly, over the whole history.",
        [],
        filter=filter_schema(),
        by=query_schema(["count"])["properties"]["by"],
    ),
    query_tool(),
    _tool(
        "sql",
        "Run one DuckDB SELECT over the whole history, for totals, rankings and lists. Call `schema` "
        "first for the columns and their values. Example: select kind, count(*) from events where ts "
        ">= '2026-03-01' group by 1 order by 2 desc. Durations come as seconds.",
        ["sql"],
        sql=_TEXT,
        filter=_PLAIN_FILTER,
    ),
    _tool(
        "schema",
        "List the memory's tables and columns, with their commonest values. Use these exact names "
        "and values in a query.",
        [],
        filter=_PLAIN_FILTER,
    ),
    _tool(
        "get_state",
        "Read the committed facts: all, a subject's, or one. Pending proposals are not facts.",
        [],
        subject=_TEXT,
        field=_TEXT,
        as_of={**_TEXT, "description": "ISO 8601; by default now"},
    ),
    _tool(
        "propose",
        "Propose a value for a subject's field. It changes nothing until an authority accepts it.",
        ["subject", "field", "value"],
        subject=_TEXT,
        field=_TEXT,
        value=_VALUE,
        reason=_TEXT,
        evidence={**_TEXTS, "description": "ids of events"},
    ),
    _tool(
        "remember",
        "Store an event for later. `at` is ISO 8601; `replaces` is the id of an event that this "
        "corrects; a `fact` about `subject` is only proposed.",
        ["text"],
        text=_TEXT,
        **_EVENT,
    ),
)
