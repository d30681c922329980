"""JSON Schemas of the filter and the typed query, for models' tools.

They are sent with every prompt, so they are short, and hold no `$ref`, which some servers cannot follow.
`Filter.parse` and `Query.parse` stay the judges of what a model sends.
"""

from collections.abc import Iterable
from copy import deepcopy
from typing import Any

from onceward.core.keywords import FILTER_KEYS, Form
from onceward.core.queries import BUCKETS, OPERATIONS, RATE_UNITS

_MEANINGS = {
    "get": "one event",
    "distinct": "number of different values",
    "none": "true if nothing matches",
    "only": "the one match",
    "nth": "in time order; 1 is the first, -1 the last",
    "before": "the event just before",
    "after": "the event just after",
    "pairs": "times a filter match is directly followed by a then match",
    "fact": "committed value",
    "history": "of a fact",
    "subjects": "those whose fact has the value",
}


def _text(description: str | None = None) -> dict[str, Any]:
    return {"type": "string", "description": description} if description else {"type": "string"}


# A model is offered the plainest form of each keyword. "number" is left out: those are ledger positions.
_FORMS: dict[Form, dict[str, Any]] = {
    "name-test": _text(),
    "text-test": _text(),
    "time": _text(),
    "tags-test": {"type": "array", "items": _text()},
    "object": {"type": "object"},
}


def filter_schema() -> dict[str, Any]:
    properties = {
        name: deepcopy(_FORMS[keyword.form]) | ({"description": keyword.hint} if keyword.hint else {})
        for name, keyword in FILTER_KEYS.items()
        if keyword.form in _FORMS
    }
    return {"type": "object", "properties": properties, "additionalProperties": False}


def query_schema(operations: Iterable[str] = OPERATIONS) -> dict[str, Any]:
    """The schema of a query that uses one of these operations, with only the keys that they take."""
    operations = list(operations)
    keys = {
        "filter": filter_schema(),
        "field": _text("a data field, or a fact's field"),
        "by": _text(f"group by a field or by {'|'.join(BUCKETS)}"),
        "per": {"type": "string", "enum": list(RATE_UNITS)},
        "n": {"type": "integer"},
        "id": _text("an event's id"),
        "then": {"type": "object", "description": "a filter"},
        "within": {"type": "object", "description": "a filter: the events that count as neighbours"},
        "subject": _text("whose fact"),
        "value": {"type": ["string", "number", "boolean"]},
        "as_of": _text("ISO 8601"),
        "known_at": _text("ISO 8601"),
        "give": _text("a part of the result: any|most|least|groups|count|at|since|a field"),
        "like": _text("a word in the subjects' names"),
        "sql": _text(),
    }
    taken = {key for op in operations for group in OPERATIONS[op] for key in group}
    op = {"type": "string", "enum": operations, "description": "; ".join(map(_usage, operations))}
    return {
        "type": "object",
        "properties": {"op": op, **{key: schema for key, schema in keys.items() if key in taken}},
        "required": ["op"],
        "additionalProperties": False,
    }


def _usage(op: str) -> str:
    required = OPERATIONS[op][0]
    call = f"{op}({', '.join(required)})" if required else op
    return f"{call}: {_MEANINGS[op]}" if op in _MEANINGS else call
