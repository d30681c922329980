"""Chat messages in OpenAI's form, as events and back."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from onceward.core.errors import InvalidInput, located_at
from onceward.core.events import Event
from onceward.core.results import Note

# `ask` wraps its text in these two lines, so that it is known again when it comes back in a message.
CONTEXT_START = "<memory>"
CONTEXT_END = "</memory>"
CONTEXT_HEADING = "## "
_CONTEXT_START = re.compile(f"{CONTEXT_START}\n(?={CONTEXT_HEADING})")
ROLES = ("system", "developer", "user", "assistant", "tool")
_TEXT_PARTS = ("text", "input_text", "output_text", "refusal")
_WRAPPER = re.compile(r"<(?=\s*/?\s*memory\s*>)", re.I)
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def one_line(text: str) -> str:
    """Stored text as one line of a prompt, where it can pass for no heading and close no block."""
    line = " ".join(text.split())
    if not line.isprintable():
        line = " ".join(_CONTROLS.sub(" ", line).split())
    return _WRAPPER.sub("&lt;", line) if "<" in line else line


def events_from_messages(
    messages: Iterable[Mapping[str, Any]], thread: str | None
) -> tuple[list[dict[str, Any]], tuple[Note, ...]]:
    if isinstance(messages, str | Mapping) or not isinstance(messages, Iterable):
        raise InvalidInput("messages must be a list of chat messages")
    events, fed_back, empty = [], 0, 0
    for number, message in enumerate(messages, 1):
        with located_at(f"message {number}"):
            event = event_from_message(message, thread)
        own_words = without_context(event["text"])
        had_context = own_words != event["text"]
        fed_back += had_context
        if own_words or "data" in event or "call_id" in event:
            events.append(event | {"text": own_words})
        else:
            empty += not had_context
    notes = {
        Note("fed-back", f"context made by a memory was left out of {fed_back} of the messages"): fed_back,
        Note("empty-message", f"{empty} of the messages held nothing and were not stored"): empty,
    }
    return events, tuple(note for note, count in notes.items() if count)


def without_context(text: str) -> str:
    """The text less any block that `ask` packed."""
    kept, position = [], 0
    while (start := _CONTEXT_START.search(text, position)) and (
        end := text.find(f"\n{CONTEXT_END}", start.end())
    ) > 0:
        kept.append(text[position : start.start()])
        position = end + 1 + len(CONTEXT_END)
    return "".join([*kept, text[position:]]).strip() if kept else text


def event_from_message(message: Any, thread: str | None) -> dict[str, Any]:
    """One message as an event. It may also carry `id` and `at`, which OpenAI's form lacks."""
    if hasattr(message, "model_dump"):
        message = message.model_dump(exclude_none=True)
    if not isinstance(message, Mapping):
        raise InvalidInput(
            f"a message must be a mapping with a role and content, not {type(message).__name__}"
        )
    role = message.get("role")
    if role not in ROLES:
        raise InvalidInput(f"a message's role must be one of {', '.join(ROLES)}, not {role!r}")
    text, parts = _content(message.get("content") or message.get("refusal"))
    calls = message.get("tool_calls") or []
    if not isinstance(calls, list) or not all(
        isinstance(c, Mapping) and isinstance(c.get("id"), str) for c in calls
    ):
        raise InvalidInput("tool_calls must be a list of calls, each with an id")
    if role == "tool" and not message.get("tool_call_id"):
        raise InvalidInput("a tool message needs a tool_call_id")
    keys = {
        "id": message.get("id"),
        "at": message.get("at"),
        "actor": message.get("name"),
        "thread": thread,
        "call_id": calls[0]["id"] if calls else message.get("tool_call_id"),
        "data": {key: value for key, value in (("tool_calls", calls), ("content", parts)) if value} or None,
    }
    return {"role": role, "text": text} | {key: value for key, value in keys.items() if value is not None}


def _content(content: Any) -> tuple[str, list[Any] | None]:
    """The words, and the parts themselves where some are not words."""
    if content is None or isinstance(content, str):
        return content or "", None
    if not isinstance(content, list):
        raise InvalidInput(f"content must be text or a list of parts, not {type(content).__name__}")
    words = [_words_of(part) for part in content]
    return "\n".join(word for word in words if word), content if None in words else None


def _words_of(part: Any) -> str | None:
    if isinstance(part, Mapping) and part.get("type") in _TEXT_PARTS:
        part = part.get("text", part.get("refusal"))
    return part if isinstance(part, str) else None


def calls_made_by(event: Event) -> list[str]:
    """The ids of the tool calls that an event makes."""
    calls = event.data.get("tool_calls") if event.role == "assistant" else None
    if isinstance(calls, list) and all(isinstance(c, dict) and isinstance(c.get("id"), str) for c in calls):
        return [call["id"] for call in calls]
    return [event.call_id] if event.role == "assistant" and event.call_id else []


def message_from_event(event: Event) -> dict[str, Any]:
    """An event as a message ready to send. One that was no chat message is the user's."""
    role = event.role if event.role in ROLES else "assistant" if event.actor == "assistant" else "user"
    if role == "tool" and event.call_id:
        return {"role": role, "content": event.text, "tool_call_id": event.call_id}
    parts = event.data.get("content") if event.role else None
    message: dict[str, Any] = {
        "role": "user" if role == "tool" else role,
        "content": parts if isinstance(parts, list) else event.text,
    }
    if event.actor and event.actor != role:
        # The API allows only these characters in a name.
        message["name"] = re.sub(r"[\s<|\\/>]", "_", event.actor)[:64]
    if event.data.get("tool_calls") and calls_made_by(event):
        message |= {"tool_calls": event.data["tool_calls"], "content": message["content"] or None}
    return message
