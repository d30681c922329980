"""Arguments that several endpoints take. These types describe them; the library judges their values."""

from datetime import timedelta
from typing import Annotated, Any, TypedDict

from pydantic import Field, WithJsonSchema

from onceward.core.facts import FACT_KEYS

_TEXT = {"type": "string"}
_OBJECT = {"type": "object"}


def says(description: str, **bounds: Any) -> Any:
    return Field(description=description, **bounds)


def shaped(properties: dict[str, Any], *required: str, description: str) -> WithJsonSchema:
    """Describes an object that is handed to the library as it came."""
    return WithJsonSchema(
        {**_OBJECT, "description": description, "properties": properties, "required": list(required)}
    )


Json = dict[str, Any]
Time = Annotated[str, says("ISO 8601; without an offset, in the memory's time zone")]
Whole = Annotated[int, Field(ge=0, lt=2**53)]
Seconds = Annotated[float, says("seconds", ge=0, le=timedelta(days=36_500).total_seconds())]
Budget = Annotated[int, says("the most tokens that the text may take", ge=0, le=1_000_000)]
Ids = Annotated[list[str], says("ids of events")]
Reason = Annotated[str, says("why, in words")]
Basis = list[
    Annotated[
        Json,
        shaped(
            {"subject": _TEXT, "field": _TEXT, "version": {"type": "integer", "minimum": 0}},
            *("subject", "field", "version"),
            description="a fact's version that this rests on; 0 means that none is in force",
        ),
    ]
]
_Match = Annotated[str | Json, says('a name, or an operator such as {"in": [...]} or {"ne": ...}')]


class Where(TypedDict, total=False):
    kind: _Match
    role: str | Json
    actor: str | Json
    thread: str | Json
    subject: str | Json
    tags: Annotated[list[str] | str | Json, says("all of these")]
    since: Annotated[str, says("ISO 8601, inclusive")]
    until: Annotated[str, says("ISO 8601, exclusive")]
    after_seq: int
    contains: Annotated[str | Json, says("literal text")]
    data: Annotated[Json, says('by dotted path: a value, or an operator, as in {"bar": {"gt": 9}}')]


class PlainWhere(TypedDict, total=False):
    """The part of a filter that reads well in a URL."""

    kind: str
    role: str
    actor: str
    thread: str
    subject: str
    tags: list[str]
    since: Time
    until: Time
    after_seq: int
    contains: str


_FACT = shaped(
    {"field": _TEXT, "value": {}, "committed": {"type": "boolean"}},
    *("field", "committed"),
    description=f"Proposes or commits a field of the event's subject. Its keys: {', '.join(FACT_KEYS)}",
)


class EventKeys(TypedDict, total=False):
    text: Annotated[str, says("what happened or was said, verbatim")]
    id: Annotated[str, says("your key for it; the same id and content again stores nothing")]
    at: Annotated[str, says("when it happened, in ISO 8601; by default now")]
    kind: Annotated[str, says("such as alert or note; by default message")]
    role: str
    actor: Annotated[str, says("who said or did it")]
    thread: Annotated[str, says("the conversation")]
    subject: Annotated[str, says("what it is about")]
    call_id: str
    tags: list[str]
    data: Annotated[Json, says("fields to filter, sum and group by")]
    fact: Annotated[Json, _FACT]
    replaces: Annotated[str, says("the id of an event that this one corrects")]
    seq: Annotated[int, says("ignored, so that a line of an export can be sent")]
    recorded_at: Annotated[str, says("ignored")]
