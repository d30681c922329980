"""The messages of a graph's state as events."""

import json
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    ChatMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
)

from onceward.adapters.recorder import Recorder, Said, tool_call
from onceward.adapters.rewrites import NEW, SUMMARY, Origin, origins
from onceward.core.events import Entry
from onceward.core.messages.turns import INSTRUCTING

_ROLES = {HumanMessage: "user", AIMessage: "assistant", ToolMessage: "tool", SystemMessage: "system"}


def said_in(message: BaseMessage | dict[str, Any]) -> Said:
    if isinstance(message, dict):
        content = message["content"]
        return Said(message["role"], content if isinstance(content, str) else "", message["id"])
    other = message.role if isinstance(message, ChatMessage) else message.type
    role = next((role for kind, role in _ROLES.items() if isinstance(message, kind)), other)
    calls = [
        tool_call(call["id"], call["name"], json.dumps(call["args"], ensure_ascii=False, default=str))
        for call in getattr(message, "tool_calls", ())
        if call["id"]
    ]
    answers = getattr(message, "tool_call_id", None)
    return Said(role, str(message.text), message.id, message.name, calls, answers)


def is_summary(message: object) -> bool:
    """Whether LangChain has marked the message as its summary, which it writes in the person's role."""
    return isinstance(message, BaseMessage) and message.additional_kwargs.get("lc_source") == "summarization"


def request_for(recorder: Recorder, asked: BaseMessage | None) -> str | None:
    """The id under which the person's message is stored, also after a summary has taken its place."""
    if asked is None or not asked.id:
        return None
    return (is_summary(asked) and recorder.latest_request) or recorder.identify(said_in(asked))


def origins_in(
    recorder: Recorder, unsaved: dict[int, Any], length: int, removed: Sequence[Entry]
) -> dict[int, Origin]:
    """The origin of each `unsaved` message, by its place in a dialogue that has just lost the `removed`."""
    said = {place: said_in(message) for place, message in unsaved.items() if not is_summary(message)}
    found = dict.fromkeys(unsaved, SUMMARY) | dict.fromkeys(said, NEW)
    if not removed and not any(each.role in INSTRUCTING for each in said.values()):
        return found
    known = {place: event.id for place, each in said.items() if (event := recorder.event_of(each))}
    strangers = [place for place in said if place not in known]
    removed = [event for event in removed if event.id not in known.values()]
    last_kept = max((place for place in range(length) if place in known or place not in unsaved), default=-1)
    if last_kept >= 0:
        # Ids have held, so only what was put in before a kept message is the framework's own.
        found |= {p: SUMMARY for p in strangers if said[p].role in INSTRUCTING and (removed or p < last_kept)}
        strangers = [place for place in strangers if place < last_kept]
    if removed and length > 1:
        told = origins(removed, [said[place] for place in strangers], may_go_on=last_kept < 0)
        found |= zip(strangers, told, strict=True)
    return found
