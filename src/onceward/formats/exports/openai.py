"""Chat messages in OpenAI's form: a conversation a line, or one bare list."""

from collections.abc import Iterator
from itertools import chain, groupby
from typing import Any

from onceward.core.errors import InvalidInput
from onceward.core.messages import ROLES, events_from_messages
from onceward.formats.exports.fields import Fields
from onceward.formats.ids import content_hash
from onceward.formats.items import Item, Reading, repaired
from onceward.formats.reading.text import Record

_TIME_KEYS = ("at", "timestamp", "created_at")
_REASONING_KEYS = ("reasoning", "reasoning_content")
_MESSAGE_KEYS = {"role", "content", "name", "tool_calls", "tool_call_id", "function_call", "refusal"}
_MESSAGE_KEYS |= {"id", "weight", "annotations", "audio", *_TIME_KEYS, *_REASONING_KEYS}
_OPENING_MESSAGES = 8


def is_openai(value: Any) -> bool:
    messages = value.get("messages") if isinstance(value, dict) else value
    if isinstance(messages, list):
        return bool(messages) and isinstance(messages[0], dict) and "role" in messages[0]
    # With other keys it is a log of messages, and as a log none of them is lost.
    return _is_message(value) and value.keys() <= _MESSAGE_KEYS and value["role"] in (*ROLES, "function")


def _is_message(value: Any) -> bool:
    return isinstance(value, dict) and "role" in value and bool(value.keys() & {"content", "tool_calls"})


def read_openai(reading: Reading) -> Iterator[Item]:
    for bare, records in groupby(reading.json_values(), lambda record: _is_message(record.value)):
        for messages in [records] if bare else (_messages_in(record, reading) for record in records):
            yield from _conversation(messages, reading)


def _messages_in(record: Record, reading: Reading) -> Iterator[Record]:
    messages = record.value
    if not isinstance(messages, list):
        conversation = Fields(record, messages, "a conversation")
        conversation.require("messages")
        messages = conversation.items("messages")
    if not messages:
        reading.remarks.skip("empty-conversation", record.line)
    return (record._replace(value=message) for message in messages)


def _conversation(messages: Iterator[Record], reading: Reading) -> Iterator[Item]:
    """It is known by its opening, and a message by all before it, so a longer copy adds only its end."""
    opening = []
    for record in messages:
        opening.append(record)
        if (
            Fields(record, record.value, "a message").text("role") == "assistant"
            or opening[_OPENING_MESSAGES:]
        ):
            break
    thread = event_id = "chat-" + reading.ids.of([record.value for record in opening])
    for record in chain(opening, messages):
        event_id = content_hash([event_id, record.value])
        if event := _event(Fields(record, record.value, "a message"), thread, reading):
            yield Item(record.line, repaired(event | {"id": event_id}, record.line, reading.remarks))


def _event(message: Fields, thread: str, reading: Reading) -> dict[str, Any] | None:
    line = message.record.line
    current = _in_current_form(message)
    reading.remarks.skip("reasoning", line, sum(bool(current.pop(key, None)) for key in _REASONING_KEYS))
    try:
        events, notes = events_from_messages([current], thread)
    except InvalidInput as error:
        raise message.record.error(str(error).removeprefix("message 1: ")) from None
    if not events:
        reading.remarks.skip("fed-back" if notes[0].cause == "fed-back" else "empty", line)
        return None
    at = next(filter(None, (message.time(key, reading) for key in _TIME_KEYS)), None)
    if at is None:
        reading.remarks.note("undated", line)
    return events[0] | {"at": at}


def _in_current_form(message: Fields) -> dict[str, Any]:
    """Before tools, a call had no id and was paired with its result by the function's name."""
    current = dict(message.raw)
    if call := message.object("function_call").raw:
        current["tool_calls"] = [{"id": call.get("name"), "type": "function", "function": call}]
    if message.text("role") == "function":
        current |= {"role": "tool", "tool_call_id": message.text("name")}
    return current
