"""Messages as events."""

import base64
from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import date
from enum import Enum
from typing import Any, NamedTuple

from onceward.core import limits
from onceward.core.errors import InvalidInput, located_at
from onceward.core.messages.blocks import UNKNOWN
from onceward.core.messages.forms import CHAT, form_of
from onceward.core.messages.forms.form import Form
from onceward.core.messages.forms.openai_chat import allowed_name, calls_in
from onceward.core.messages.from_events import chat_message, sources_of
from onceward.core.messages.original import ORIGINAL, Original, dump_original
from onceward.core.messages.packed_context import CONTEXT_START, without_context
from onceward.core.messages.turns import REASONING, Json, Media, Opaque, Turn, present
from onceward.core.results import Note
from onceward.core.values import check_name


class Stored(NamedTuple):
    """What a message becomes, and whether it held packed context or parts that no form is known to have."""

    events: list[Json]
    fed_back: bool
    unknown_parts: bool


def events_from_message(message: Any, thread: str | None = None, *, keep_original: bool = True) -> list[Json]:
    """The events for a message in any form, as a mapping or an SDK's object. None if it holds nothing.

    Each tool result is an event, and so is what stands between results. A message may carry an `id` and an
    `at`; the first event has that id, and the others add a suffix to it. Without `keep_original` only words,
    calls, results and attached files are kept, so reasoning is not.
    """
    return read_message(message, thread, keep_original).events


def event_from_message(message: Any, thread: str | None) -> Json:
    """The event for a message that makes just one."""
    events = events_from_message(message, thread)
    if len(events) != 1:
        raise InvalidInput(f"this message makes {len(events)} events; use events_from_message")
    return events[0]


def events_from_messages(
    messages: Iterable[Any], thread: str | None, *, keep_original: bool = True
) -> tuple[list[Json], tuple[Note, ...]]:
    read = read_messages(messages, thread, keep_original)
    return [event for stored in read for event in stored.events], notes_on(read)


def read_messages(messages: Iterable[Any], thread: str | None, keep_original: bool = True) -> list[Stored]:
    is_one = isinstance(messages, str | Mapping) or hasattr(messages, "model_dump")
    if is_one or not isinstance(messages, Iterable):
        raise InvalidInput("messages must be a list of chat messages")
    read = []
    for number, message in enumerate(messages, 1):
        with located_at(f"message {number}"):
            read.append(read_message(message, thread, keep_original))
    return read


def notes_on(read: list[Stored]) -> tuple[Note, ...]:
    fed_back = sum(stored.fed_back for stored in read)
    empty = sum(not stored.events and not stored.fed_back for stored in read)
    unknown = sum(stored.unknown_parts for stored in read)
    notes = {
        Note("fed-back", f"context made by a memory was left out of {fed_back} of the messages"): fed_back,
        Note("empty-message", f"{empty} of the messages held nothing and were not stored"): empty,
        Note(
            "unknown-part", f"{unknown} of the messages have parts that are kept, but were not read"
        ): unknown,
    }
    return tuple(note for note, count in notes.items() if count)


def read_message(given: Any, thread: str | None, keep_original: bool) -> Stored:
    at = None
    if isinstance(given, Mapping):
        at, given = given.get("at"), {key: value for key, value in given.items() if key != "at"}
    elif isinstance(given, tuple) and len(given) == 2:  # LangChain's shorthand
        given = {"type" if given[0] in ("human", "ai") else "role": given[0], "content": given[1]}
    whole = _as_json(given, 0)
    if not isinstance(whole, dict):
        raise InvalidInput(f"a message must be a mapping with a role and content, not {type(given).__name__}")
    message = _without_context(whole)
    form = form_of(message)
    turns = [(share, form.read(share)) for share in form.split(form.sendable(message))]
    parts = [part for _, turn in turns for part in turn.parts]
    unknown = [part.value["type"] for part in parts if isinstance(part, Opaque) and part.what == UNKNOWN]
    if unknown and len(unknown) == len(parts):
        raise InvalidInput(f"no known form of message has parts of the type {unknown[0]!r}")
    events: list[Json] = []
    suffixes = Counter[str]()
    for share, turn in turns:
        event = _event(form, share, turn, keep_original)
        if not (event["text"] or event.get("call_id") or "data" in event or (keep_original and turn.parts)):
            continue
        if keep_original:
            _keep(Original(form.name, share, len(events)), event)
        if (id := form.id_of(message)) is not None:
            # A result is named by its call, as a reply that is sent again may have gained an earlier one.
            suffixes[suffix := f"{event['call_id']}." if turn.result else ""] += 1
            event["id"] = f"{check_name(id, 'id')}#{suffix}{suffixes[suffix]}" if events else id
        events.append(event | present(at=at, thread=thread))
    return Stored(events, message != whole, bool(unknown))


def _event(form: Form, share: Json, turn: Turn, keep_original: bool) -> Json:
    calls = calls_in(share) if form is CHAT else [call.in_chat_form() for call in turn.calls]
    data: Json = {"tool_calls": calls} if calls else {}
    if not keep_original and any(isinstance(part, Media) for part in turn.parts):
        blocks = share["content"] if form is CHAT else CHAT.write_content(turn.parts, "user", [])
        data |= {"content": blocks} if any("text" not in block for block in blocks) else {}
    result = turn.result
    return {"role": turn.role, "text": turn.text} | present(
        kind=REASONING if turn.is_reasoning else None,
        actor=turn.name or None,
        call_id=result.id if result else calls[0]["id"] if calls else None,
        data=data or None,
    )


def _keep(original: Original, event: Json) -> None:
    """Adds the original to the event, unless the event gives the same message without it."""
    data, message = event.get("data", {}), original.message
    if original.form == CHAT.name:
        if isinstance(name := message.get("name"), str) and message["role"] not in ("tool", "function"):
            message = message | {"name": allowed_name(name)}
        if message == chat_message(
            event["role"], event["text"], event.get("actor"), event.get("call_id"), data
        ):
            return
        if "tool_calls" in message and "tool_calls" in data:
            message = message | {"tool_calls": None}  # the event holds them as they came
    sources = sources_of(event["text"], data)
    event["data"] = data | {ORIGINAL: dump_original(original._replace(message=message), sources)}


def _as_json(value: Any, depth: int) -> Any:
    """Bytes become base64, as in the providers' own JSON."""
    if isinstance(value, Enum):
        value = value.value
    if value is None or isinstance(value, str | int | float):
        return value
    if depth >= limits.JSON_DEPTH:
        raise InvalidInput(f"a message is nested deeper than the limit of {limits.JSON_DEPTH}")
    if isinstance(value, Mapping):
        return {str(key): _as_json(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_json(item, depth + 1) for item in value]
    if isinstance(value, bytes | bytearray):
        return base64.b64encode(value).decode()
    if isinstance(value, date):
        return value.isoformat()
    if hasattr(value, "model_dump"):
        return _as_json(_fields_of(value), depth)
    raise InvalidInput(
        f"a message must be a mapping of JSON values or an SDK's object, not {type(value).__name__}"
    )


def _fields_of(model: Any) -> Any:
    """The fields that an SDK would send."""
    if hasattr(model, "lc_attributes"):
        return {"type": getattr(model, "type", None)} | model.model_dump(exclude_defaults=True)
    if not hasattr(model, "model_config"):
        return model.model_dump(exclude_none=True)
    # An alias is the API's name for a Python keyword, except in Gemini's SDK, which takes either spelling.
    by_alias = not model.model_config.get("alias_generator")
    own = set(getattr(model, "__api_exclude__", ()))
    fields = model.model_dump(exclude_none=True, by_alias=by_alias, exclude=own, warnings=False)
    if isinstance(content := getattr(model, "content", None), list):
        fields["content"] = content  # each block has such fields of its own
    return fields


def _without_context(value: Any) -> Any:
    """A part that was nothing but context goes with it, since providers refuse an empty one."""
    if isinstance(value, str):
        return without_context(value) if CONTEXT_START in value else value
    if isinstance(value, dict):
        return {key: _without_context(item) for key, item in value.items()}
    if isinstance(value, list):
        pairs = ((item, _without_context(item)) for item in value)
        return [
            new for old, new in pairs if not (isinstance(new, dict) and new.get("text") == "" != old["text"])
        ]
    return value
