"""A request's messages as Pydantic AI's, and its response as a reply. No I/O."""

import base64
import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from pydantic_ai import messages as ai
from pydantic_core import to_jsonable_python

from onceward.core.messages.blocks import read_content
from onceward.core.messages.turns import Media, Text, words
from onceward.models.attachments import NOT_SHOWN, attachments_in, without_attachments
from onceward.models.chat import OPAQUE, Message, Reply, ToolCall, Usage

_KEPT_AS = "pydantic-ai"
# By these Pydantic AI tells whether a signature is one that the provider can verify.
_ORIGIN = ("model_name", "provider_name", "provider_url", "canonical_system", "provider_details")
# What OpenAI, Anthropic and Gemini all take.
_SHOWN_TYPES = ("image/jpeg", "image/png", "image/webp", "application/pdf")


def to_messages(messages: Iterable[Message]) -> list[ai.ModelMessage]:
    converted: list[ai.ModelMessage] = []
    tool_names: dict[str, str] = {}
    for message in messages:
        if message["role"] == "assistant":
            converted.append(response := _response(message))
            tool_names |= {call.tool_call_id: call.tool_name for call in response.tool_calls}
            continue
        part = _request_part(message, tool_names)
        # The results of one step's calls must be in one message.
        if converted and isinstance(last := converted[-1], ai.ModelRequest):
            converted[-1] = ai.ModelRequest([*last.parts, part])
        else:
            converted.append(ai.ModelRequest([part]))
    return converted


def _text_of(message: Message) -> str:
    return words(tuple(read_content(without_attachments(message).get("content"))))


def _request_part(message: Message, tool_names: Mapping[str, str]) -> ai.ModelRequestPart:
    text = _text_of(message)
    if message["role"] in ("system", "developer"):
        return ai.SystemPromptPart(text)
    if (call_id := message.get("tool_call_id", "")) in tool_names:
        return ai.ToolReturnPart(tool_names[call_id], text, call_id)
    speaker = f"{message['name']}: " if message.get("name") else ""
    if not attachments_in(message):
        return ai.UserPromptPart(speaker + text)
    parts = (part for part in read_content(message["content"]) if isinstance(part, Text | Media))
    return ai.UserPromptPart(list(filter(None, (speaker, *map(_shown, parts)))))


def _shown(part: Text | Media) -> ai.UserContent:
    """Converts a part for Pydantic AI.

    A file at a URL is left out, since it might fetch an address that a user wrote.
    """
    if isinstance(part, Text):
        return part.text
    if not part.data or part.type not in _SHOWN_TYPES:
        return NOT_SHOWN
    try:
        return ai.BinaryContent(base64.b64decode(part.data), media_type=part.type)
    except ValueError:
        return NOT_SHOWN


def _response(message: Message) -> ai.ModelResponse:
    calls = [
        ai.ToolCallPart(call["function"]["name"], call["function"]["arguments"], call["id"])
        for call in message.get("tool_calls") or ()
    ]
    kept = message.get(OPAQUE, {}).get(_KEPT_AS)
    if kept is None:
        text = _text_of(message)
        return ai.ModelResponse([*([ai.TextPart(text)] if text else ()), *calls])
    (response,) = ai.ModelMessagesTypeAdapter.validate_json(json.dumps([{**kept, "kind": "response"}]))
    assert isinstance(response, ai.ModelResponse)
    # Arguments that were not JSON have been replaced in the message, since providers refuse them.
    mended = {call.tool_call_id for call in calls if call.args == "{}"}
    parts = [
        replace(part, args="{}")
        if isinstance(part, ai.ToolCallPart) and part.tool_call_id in mended
        else part
        for part in response.parts
    ]
    return replace(response, parts=parts)


def to_reply(response: ai.ModelResponse) -> Reply:
    text = "".join(part.content for part in response.parts if isinstance(part, ai.TextPart))
    calls = tuple(
        ToolCall(call.tool_call_id, call.tool_name, _arguments(call.args)) for call in response.tool_calls
    )
    used = response.usage
    # No prompt is empty, so zero is a server's way of not counting.
    if not used.input_tokens:
        return Reply(text, calls, opaque=_opaque(response))
    details = (used.cache_read_tokens, used.cache_write_tokens, used.output_reasoning_tokens or None)
    usage = Usage(used.input_tokens, used.output_tokens, *details)
    return Reply(text, calls, usage, _cost(response), _opaque(response))


def _arguments(given: Any) -> str:
    return given if isinstance(given, str) else json.dumps(given or {})


def _cost(response: ai.ModelResponse) -> float | None:
    if response.usage.cost is not None:
        return float(response.usage.cost)
    try:
        return float(response.cost().total_price) if response.model_name else None
    except (LookupError, ValueError):
        return None


def _opaque(response: ai.ModelResponse) -> dict[str, Any]:
    if all(isinstance(part, ai.TextPart) and not part.provider_details for part in response.parts):
        return {}
    # In Python's mode first, which lets half of a character through for the caller to refuse.
    (whole,) = ai.ModelMessagesTypeAdapter.dump_python([response], exclude_none=True)
    kept = {key: whole[key] for key in ("parts", *_ORIGIN) if key in whole}
    return {_KEPT_AS: json.loads(json.dumps(kept, default=to_jsonable_python))}
