"""LangChain's messages, as `model_dump`, `messages_to_dict` and `dumpd` give them."""

from collections.abc import Sequence
from typing import Any

from onceward.core.errors import InvalidInput
from onceward.core.messages.blocks import UNKNOWN, read_content, result_content, text_at
from onceward.core.messages.forms.form import Form, Lost
from onceward.core.messages.turns import (
    REASONING,
    FunctionCall,
    FunctionResult,
    Json,
    Media,
    Opaque,
    Part,
    Turn,
    as_text,
    present,
)

_ROLES = {
    "human": "user",
    "ai": "assistant",
    "system": "system",
    "tool": "tool",
    "function": "tool",
    "chat": None,
}
_TYPES = {"user": "human", "assistant": "ai"}
# A provider's own block for a call, which `tool_calls` repeats.
_CALL_BLOCKS = ("tool_use", "tool_call", "function_call", "tool_call_chunk", "invalid_tool_call")


def is_langchain(message: Json) -> bool:
    fields = _fields(message)
    return (
        "content" in fields
        and _type(message) in _ROLES
        and ("role" not in message or _type(message) == "chat")
    )


def _fields(message: Json) -> Json:
    inner = message.get("kwargs" if "lc" in message else "data")
    return inner if isinstance(inner, dict) and "content" not in message else message


def _type(message: Json) -> str:
    path = message.get("id") if "lc" in message else None
    kind = path[-1] if isinstance(path, list) and path else message.get("type")
    return str(kind).removesuffix("Chunk").removesuffix("Message").lower()


class LangChain(Form):
    name = "langchain"

    def id_of(self, message: Json) -> Any:
        return _fields(message).get("id")

    def sendable(self, message: Json) -> Json:
        return message

    def split(self, message: Json) -> list[Json]:
        return [message]

    def read(self, share: Json) -> Turn:
        fields, kind = _fields(share), _type(share)
        name, content = fields.get("name"), fields.get("content")
        if _ROLES.get(kind) == "tool":
            answers = text_at(fields, "tool_call_id" if kind == "tool" else "name")
            return Turn(
                "tool",
                (FunctionResult(answers, result_content(content), name, fields.get("status") == "error"),),
                name,
            )
        calls = [fields.get(key) or [] for key in ("tool_calls", "invalid_tool_calls")]
        if not all(isinstance(each, list) for each in calls):
            raise InvalidInput("tool_calls must be a list of calls, each with an id")
        parts: list[Part] = [
            # LangChain passes on any provider's blocks, so none is unknown to it.
            Opaque(part.value["type"], part.value)
            if isinstance(part, Opaque) and part.what == UNKNOWN
            else part
            for part in read_content(_without_calls(content) if any(calls) else content)
        ]
        parts += map(_call, [*calls[0], *calls[1]])
        if isinstance(more := fields.get("additional_kwargs"), dict):
            parts += [Opaque(REASONING, value) for key, value in more.items() if REASONING in key and value]
        return Turn(_ROLES.get(kind) or self.role_of(fields), tuple(parts), name)

    def write(self, turn: Turn, lost: Lost) -> list[Json]:
        content = self.text_or_blocks(turn.parts, turn.role, lost)
        calls = [{"name": c.name, "args": c.input, "id": c.id, "type": "tool_call"} for c in turn.calls]
        message = present(
            type=_TYPES.get(turn.role, "system"), content=content, name=turn.name, tool_calls=calls or None
        )
        return [message] if content or calls else []

    def write_results(self, results: Sequence[FunctionResult], messages: list[Json], lost: Lost) -> None:
        for result in results:
            content = self.text_or_blocks(result.content, "tool", lost)
            named = {"type": "tool", "content": content, "tool_call_id": result.id, "name": result.name}
            messages.append(named | {"status": "error"} if result.failed else named)

    def write_media(self, media: Media, role: str) -> Json | None:
        family = media.type.partition("/")[0]
        kind = family if family in ("image", "audio", "video") else "file"
        return present(
            type=kind, base64=media.data, url=media.url, mime_type=None if "*" in media.type else media.type
        )


def _without_calls(content: Any) -> Any:
    if not isinstance(content, list):
        return content
    return [block for block in content if not (isinstance(block, dict) and block.get("type") in _CALL_BLOCKS)]


def _call(call: Any) -> FunctionCall:
    if not isinstance(call, dict):
        raise InvalidInput("tool_calls must be a list of calls, each with an id")
    name = str(call.get("name"))
    return FunctionCall(call.get("id") or name, name, as_text(call.get("args") or {}))
