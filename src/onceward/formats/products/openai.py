"""Chat messages in a provider's form: a conversation a line, or one bare list."""

from collections.abc import Iterator
from itertools import chain, groupby
from typing import Any

from onceward.core.errors import InvalidInput
from onceward.core.messages import ROLES, events_from_messages
from onceward.formats.ids import content_hash
from onceward.formats.items import Item, Reading, repaired
from onceward.formats.parsers.text import Record
from onceward.formats.products.fields import Fields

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
    """Reads one conversation.

    It is known by its opening, and a message by all before it, so a longer copy adds only its end.
    """
    opening = []
    for record in messages:
        opening.append(record)
        if (
            Fields(record, record.value, "a message").text("role") in ("assistant", "model")
            or opening[_OPENING_MESSAGES:]
        ):
            break
    thread = event_id = "chat-" + reading.ids.of([record.value for record in opening])
    for record in chain(opening, messages):
        event_id = content_hash([event_id, record.value])
        for place, event in enumerate(_events(Fields(record, record.value, "a message"), thread, reading)):
            named = event | {"id": f"{event_id}#{place + 1}" if place else event_id}
            yield Item(record.line, repaired(named, record.line, reading.remarks))


def _events(message: Fields, thread: str, reading: Reading) -> list[dict[str, Any]]:
    line = message.record.line
    reading.remarks.skip("reasoning", line, sum(bool(message.raw.get(key)) for key in _REASONING_KEYS))
    said = {key: value for key, value in message.raw.items() if key not in ("id", *_TIME_KEYS)}
    try:
        events, notes = events_from_messages([said], thread, keep_original=False)
    except InvalidInput as error:
        raise message.record.error(str(error).removeprefix("message 1: ")) from None
    if not events:
        reading.remarks.skip("fed-back" if notes[0].cause == "fed-back" else "empty", line)
        return []
    at = next(filter(None, (message.time(key, reading) for key in _TIME_KEYS)), None)
    if at is None:
        reading.remarks.note("undated", line)
    return [event | {"at": at} for event in events]
