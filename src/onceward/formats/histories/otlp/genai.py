"""Finds the messages of a call to a model in attributes and events, and reads them as turns.

The GenAI conventions have them as `gen_ai.input.messages` and `gen_ai.output.messages`, and before 1.37
had an event for each. OpenLLMetry and OpenInference spread them over numbered attributes.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from onceward.core.messages import CONTEXT_START, without_context
from onceward.core.messages.turns import INSTRUCTING, FunctionCall, Json, as_text

CHOICE = "gen_ai.choice"
MESSAGE_EVENT = re.compile(r"gen_ai\.(?:(system|user|assistant|tool)\.message|choice)")
_INPUTS = ("gen_ai.input.messages", "gen_ai.prompt", "llm.input_messages")
_OUTPUTS = ("gen_ai.output.messages", "gen_ai.completion", "llm.output_messages")
_NUMBERED = re.compile(r"(gen_ai\.(?:prompt|completion)|llm\.(?:in|out)put_messages)\.(\d{1,9}\..{1,200})")
_WRAPPERS = ("message", "message_content", "tool_call")
_ROLES = {"model": "assistant", "ai": "assistant", "human": "user", "function": "tool"}
# What Google's agent kit writes when it is told to record no content.
_WITHHELD = "<elided>"


class GenAiMessage(NamedTuple):
    """A message, or one tool's result. `left_out` has the cause of each part that is not kept."""

    role: str
    text: str = ""
    calls: tuple[FunctionCall, ...] = ()
    call_id: str = ""
    left_out: tuple[str, ...] = ()


def take_messages(attributes: Json) -> tuple[list[GenAiMessage], list[GenAiMessage]]:
    """What was sent and what came back. Their attributes are removed, so that each text is stored once."""
    numbered: dict[str, Json] = {}
    for found in [found for key in attributes if (found := _NUMBERED.fullmatch(key))]:
        _put(numbered.setdefault(found[1], {}), found[2], attributes.pop(found[0]))
    lists = {key: _listed(value) for key, value in numbered.items()}
    lists |= {key: attributes.pop(key) for key in (*_INPUTS, *_OUTPUTS) if key in attributes}
    sent, returned = (_first(lists, *keys) or [] for keys in (_INPUTS, _OUTPUTS))
    instructions = [GenAiMessage("system")] if attributes.pop("gen_ai.system_instructions", None) else []
    return instructions + _turns_in(sent, "user"), _turns_in(returned, "assistant")


def _put(tree: Json, path: str, value: Any) -> None:
    *keys, last = [key for key in path.split(".") if key not in _WRAPPERS]
    for key in keys:
        if not isinstance(tree.get(key), dict):
            tree[key] = {}
        tree = tree[key]
    tree[last] = value


def _listed(tree: Any) -> Any:
    """Turns each object whose keys are numbers into a list."""
    if not isinstance(tree, dict):
        return tree
    if all(key.isdecimal() for key in tree):
        return [_listed(tree[key]) for key in sorted(tree, key=int)]
    return {key: _listed(value) for key, value in tree.items()}


def _parsed(value: Any) -> Any:
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return json.loads(value, parse_constant=str)
    return value


def _turns_in(value: Any, role: str) -> list[GenAiMessage]:
    messages = _parsed(value)
    if isinstance(messages, list):
        return [turn for message in messages for turn in _turns(message, role)]
    if isinstance(messages, str) and messages.startswith("[{"):  # cut at an attribute's greatest length
        return [GenAiMessage(role, left_out=("unreadable",))]
    return list(_turns({"content": value}, role))


def turns_of_event(name: str, body: Any) -> list[GenAiMessage]:
    body = _parsed(body)
    if name != CHOICE:
        return list(_turns(body, name.split(".")[1]))
    message = body.get("message", body) if isinstance(body, dict) else body
    return list(_turns(message if isinstance(message, dict) else {"content": message}, "assistant"))


def _turns(message: Any, role: str) -> Iterator[GenAiMessage]:
    if not isinstance(message, dict):
        message = {"content": message}
    if isinstance(inner := message.get("content"), dict) and isinstance(inner.get("parts"), list):
        message = inner  # Gemini's own message, whose role holds whatever the event is called
    role = str(message.get("role") or role).lower()
    role = _ROLES.get(role, role)
    content: Any = next((message[key] for key in ("parts", "content", "contents") if message.get(key)), [])
    if role in INSTRUCTING:
        yield GenAiMessage("system")
    elif role == "tool" and "parts" not in message and not _parts_in(content):
        yield result(message.get("tool_call_id") or message.get("id"), content or "")
    else:
        calls = _parsed(message.get("tool_calls"))
        parts = _parts_in(content) or (content if isinstance(content, list) else [as_text(content)])
        parts += [{"function_call": call} for call in calls] if isinstance(calls, list) else []
        yield from _from_parts(role, parts)


def _parts_in(content: Any) -> list[Any]:
    """Returns the parts of a Bedrock message, which some libraries put where the text would be."""
    match _parsed(content):
        case [{"text": _} | {"toolUse": _} | {"toolResult": _}, *_] as parts:
            return list(parts)
    return []


def _from_parts(role: str, parts: list[Any]) -> Iterator[GenAiMessage]:
    words, calls, left_out, has_results = [], [], [], False
    for part in parts:
        match part:
            case {"type": "reasoning" | "thinking"} | {"thought": True} | {"reasoningContent": _}:
                left_out.append("reasoning")
            case str(text) | {"type": "text", "content": str(text)} | {"text": str(text)}:
                words.append(text)
            case (
                {"function_call": dict(inner)}
                | {"toolUse": dict(inner)}
                | ({"type": "tool_call" | "tool_use"} as inner)
            ):
                calls.append(_call(inner))
            case (
                {"function_response": dict(inner)}
                | {"toolResult": dict(inner)}
                | ({"type": "tool_call_response" | "tool_result"} as inner)
            ):
                has_results = True
                id = _first(inner, "id", "toolUseId", "tool_use_id", "name")
                yield result(id, _first(inner, "response", "result", "content"))
            case {"type": "text"}:
                pass  # its content was not recorded
            case {"type": "blob" | "file" | "uri" | "image" | "image_url"} | {"inline_data": _}:
                left_out.append("media")
            case _:
                left_out.append("unreadable")
    text = "\n".join(word for word in words if word and word != _WITHHELD)
    if CONTEXT_START in text and not (text := without_context(text)).strip():
        left_out.append("fed-back")
    if text.strip() or calls or left_out or not has_results:
        yield GenAiMessage(role, text.strip(), tuple(calls), left_out=tuple(left_out))


def _first(holder: Any, *keys: str) -> Any:
    return next((holder[key] for key in keys if holder.get(key) is not None), "")


def _call(part: Any) -> FunctionCall:
    function = part["function"] if isinstance(part.get("function"), dict) else part
    return call(
        _first(part, "id", "toolUseId"), function.get("name"), _first(function, "arguments", "args", "input")
    )


def call(id: Any, name: Any, arguments: Any) -> FunctionCall:
    """Makes a tool call, with its arguments in one spelling so that a repeat is recognised."""
    return FunctionCall(str(id or name or "call"), str(name or "tool"), as_text(_parsed(arguments or {})))


def result(id: Any, response: Any) -> GenAiMessage:
    text = as_text(response)
    return GenAiMessage(
        "tool", without_context(text) if CONTEXT_START in text else text, call_id=str(id or "")
    )
