"""Events as the turns and messages that they were."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from onceward.core.errors import InvalidInput
from onceward.core.events import Event
from onceward.core.messages.forms import CHAT, form_named, form_of
from onceward.core.messages.forms.form import Form
from onceward.core.messages.forms.openai_chat import allowed_name
from onceward.core.messages.original import ORIGINAL, load_original
from onceward.core.messages.turns import ROLES, Json, Text, Turn


class Kept(NamedTuple):
    """A stored turn. `share` is its part of a message in `form`, with `place` turns before it there.

    `damaged` says that the event's data could not be read as a message, so this is only its text.
    """

    event: Event
    turn: Turn
    form: Form
    share: Json
    place: int = 0
    damaged: bool = False

    @property
    def is_plain(self) -> bool:
        """Whether it is only a role and text, which several forms write alike."""
        if self.form is not CHAT or self.share.keys() != {"role", "content"}:
            return False
        blocks = self.share["content"] if isinstance(self.share["content"], list) else []
        return all(isinstance(block, dict) and block.get("type") == "text" for block in blocks)


def turns_of(event: Event) -> list[Kept]:
    """Reads an event as turns. It is several only if its `content` holds a whole message's blocks."""
    try:
        if ORIGINAL in event.data and event.role:
            name, share, place = load_original(event.data[ORIGINAL], sources_of(event.text, event.data))
            form = form_named(name)
            if form is CHAT and "tool_calls" in share:
                share["tool_calls"] = event.data.get("tool_calls", share["tool_calls"])
            return [Kept(event, form.read(share), form, share, place)]
        message = _bare_message(event, event.data)
        form = form_of(message | {"name": None})
        shares = form.split(message if form is CHAT else {key: message[key] for key in ("role", "content")})
        return [Kept(event, form.read(share), form, share, place) for place, share in enumerate(shares)]
    except InvalidInput:
        message = _bare_message(event, {})
        turn = CHAT.read(message) if "tool_call_id" in message else Turn(message["role"], (Text(event.text),))
        return [Kept(event, turn, CHAT, message, damaged=True)]


def sources_of(text: str, data: Mapping[str, Any]) -> list[str]:
    """The texts of an event that its original does not repeat."""
    functions = [call.get("function") for call in _calls(data)]
    return [text, *(str(function.get("arguments")) for function in functions if isinstance(function, dict))]


def _calls(data: Mapping[str, Any]) -> list[Json]:
    calls = data.get("tool_calls")
    if isinstance(calls, list) and all(isinstance(c, dict) and isinstance(c.get("id"), str) for c in calls):
        return calls
    return []


def calls_made_by(event: Event) -> list[str]:
    """The ids of the tool calls that an event makes."""
    if event.role != "assistant":
        return []
    return [call["id"] for call in _calls(event.data)] or ([event.call_id] if event.call_id else [])


def message_from_event(event: Event) -> Json:
    """An event as a message in OpenAI Chat's form. One that was no chat message is the user's."""
    kept, *others = turns_of(event)
    if kept.form is CHAT:
        return kept.share
    written = [] if others or kept.turn.role == "tool" else CHAT.write(kept.turn, [])
    return written[0] if written else _bare_message(event, {})


def _bare_message(event: Event, data: Mapping[str, Any]) -> Json:
    if event.role in ROLES:
        return chat_message(event.role, event.text, event.actor, event.call_id, data)
    return chat_message(
        "assistant" if event.actor == "assistant" else "user", event.text, event.actor, None, {}
    )


def chat_message(
    role: str, text: str, actor: str | None, call_id: str | None, data: Mapping[str, Any]
) -> Json:
    """The message that an event's own keys make."""
    if role == "tool" and call_id:
        return {"role": role, "content": text, "tool_call_id": call_id}
    parts = data.get("content")
    message = {
        "role": "user" if role == "tool" else role,
        "content": parts if isinstance(parts, list) else text,
    }
    if actor and actor != role:
        message["name"] = allowed_name(actor)
    if role == "assistant" and (calls := _calls(data)):
        return message | {"tool_calls": calls, "content": message["content"] or None}
    return message
