"""The keywords of a filter and of an event, each declared once.

The command line's options, the HTTP API's parameters and the schemas of models' tools are derived from these
declarations: each of them maps a keyword's `form` to a type of its own, or leaves that form out.
"""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, NamedTuple, TypedDict

from onceward.core.times import TimeLike

Form = Literal["text", "texts", "time", "number", "object", "name-test", "tags-test", "text-test"]


class Keyword(NamedTuple):
    """Describes one keyword.

    `meaning` is for a person. `hint` is for a model, and is short since it goes with every prompt.
    """

    form: Form
    meaning: str
    hint: str | None = None


# A value, or operators such as {"in": [...]} and {"ne": ...}.
Match = str | Mapping[str, Any] | None


class FilterKeys(TypedDict, total=False):
    """The keywords that choose events. An event must pass all that are given."""

    kind: Annotated[Match, Keyword("name-test", "only events of this kind")]
    role: Annotated[Match, Keyword("name-test", "only messages in this role")]
    actor: Annotated[Match, Keyword("name-test", "only what this actor said or did")]
    thread: Annotated[Match, Keyword("name-test", "only this conversation")]
    subject: Annotated[Match, Keyword("name-test", "only events about this subject")]
    tags: Annotated[Sequence[str] | Match, Keyword("tags-test", "only events with all these tags", "all of")]
    since: Annotated[TimeLike | None, Keyword("time", "from this time, inclusive", "ISO 8601, inclusive")]
    until: Annotated[TimeLike | None, Keyword("time", "up to this time, exclusive", "ISO 8601, exclusive")]
    after_seq: Annotated[int | None, Keyword("number", "only events stored after this position")]
    contains: Annotated[
        Match, Keyword("text-test", "only events whose text holds this, in any letter case", "literal text")
    ]
    data: Annotated[
        Mapping[str, Any] | None,
        Keyword(
            "object",
            "tests on fields of the data, by dotted path",
            "dotted path: a value, or {gt|gte|lt|lte|ne|in|exists: value}",
        ),
    ]


class EventKeys(TypedDict, total=False):
    """The keywords of an event, besides its text. Each may be left out."""

    id: Annotated[
        str | None, Keyword("text", "your key for it; the same id and content again stores nothing")
    ]
    at: Annotated[TimeLike | None, Keyword("time", "when it happened; by default now")]
    kind: Annotated[str | None, Keyword("text", "such as alert or note; by default message")]
    role: Annotated[str | None, Keyword("text", "of a chat message, such as user or assistant")]
    actor: Annotated[str | None, Keyword("text", "who said or did it")]
    thread: Annotated[str | None, Keyword("text", "the conversation")]
    subject: Annotated[str | None, Keyword("text", "what it is about")]
    call_id: Annotated[str | None, Keyword("text", "the tool call that it answers")]
    tags: Annotated[Sequence[str] | None, Keyword("texts", "labels to filter and group by")]
    data: Annotated[Mapping[str, Any] | None, Keyword("object", "fields to filter, sum and group by")]
    fact: Annotated[Mapping[str, Any] | None, Keyword("object", "proposes or commits a field of the subject")]
    replaces: Annotated[str | None, Keyword("text", "the id of an event that this one corrects")]


def _declared(keys: type) -> dict[str, Keyword]:
    return {name: hint.__metadata__[0] for name, hint in keys.__annotations__.items()}


FILTER_KEYS = _declared(FilterKeys)
EVENT_KEYWORDS = _declared(EventKeys)
