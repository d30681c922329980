"""OpenAI's Chat Completions messages, which many other providers take too."""

import re
from collections.abc import Sequence
from typing import Any

from onceward.core.errors import InvalidInput
from onceward.core.messages.blocks import read_content, result_content, text_at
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

CHAT_KEYS = ("tool_calls", "tool_call_id", "function_call", "name")
_READ_KEYS = {"role", "content", "refusal", *CHAT_KEYS}
_AUDIO = {"audio/wav": "wav", "audio/x-wav": "wav", "audio/mp3": "mp3", "audio/mpeg": "mp3"}
FAILURE = "the mark of a failed call"


def allowed_name(name: str) -> str:
    """The API allows only these characters in a name."""
    return re.sub(r"[\s<|\\/>]", "_", name)[:64]


class OpenAIChat(Form):
    name = "openai-chat"

    def split(self, message: Json) -> list[Json]:
        return [message]

    def read(self, share: Json) -> Turn:
        name, content = share.get("name"), share.get("content") or share.get("refusal")
        extras = {key: value for key, value in share.items() if key not in _READ_KEYS and value}
        others = [Opaque(REASONING if REASONING in key else key, value) for key, value in extras.items()]
        if share.get("role") in ("tool", "function"):
            # Before tools, a call had no id and was paired with its result by the function's name.
            if not (answers := share.get("tool_call_id" if share["role"] == "tool" else "name")):
                raise InvalidInput("a tool message needs a tool_call_id")
            return Turn("tool", (FunctionResult(answers, result_content(content)), *others), name)
        role = self.role_of(share)
        parts: list[Part] = [*read_content(content), *map(_call, calls_in(share))]
        if (
            not parts
            and "content" not in share
            and any(REASONING not in key for key in extras.keys() - {"audio"})
        ):
            raise InvalidInput(f"this has no content and is of no known form (keys: {', '.join(share)})")
        return Turn(role, (*parts, *others), name)

    def write(self, turn: Turn, lost: Lost) -> list[Json]:
        content = self.text_or_blocks(turn.parts, turn.role, lost)
        calls = [call.in_chat_form() for call in turn.calls]
        if not content and not calls:
            return []
        more = present(name=turn.name and allowed_name(turn.name), tool_calls=calls or None)
        return [{"role": turn.role, "content": content or None, **more}]

    def write_results(self, results: Sequence[FunctionResult], messages: list[Json], lost: Lost) -> None:
        for result in results:
            lost += [FAILURE] * result.failed
            content = self.text_or_blocks(result.content, "tool", lost)
            messages.append({"role": "tool", "content": content, "tool_call_id": result.id})

    def write_media(self, media: Media, role: str) -> Json | None:
        if role != "user":
            return None
        if media.is_image:
            return {"type": "image_url", "image_url": {"url": media.link}}
        if media.data and media.type in _AUDIO:
            return {"type": "input_audio", "input_audio": {"data": media.data, "format": _AUDIO[media.type]}}
        if media.data and media.type == "application/pdf":
            return {
                "type": "file",
                "file": {"file_data": media.link, "filename": media.filename or "file.pdf"},
            }
        return None


def calls_in(message: Json) -> list[Json]:
    calls = message.get("tool_calls") or []
    if old := message.get("function_call"):
        calls = [{"id": text_at(old, "name"), "type": "function", "function": old}]
    if not isinstance(calls, list) or not all(
        isinstance(c, dict) and isinstance(c.get("id"), str) for c in calls
    ):
        raise InvalidInput("tool_calls must be a list of calls, each with an id")
    return calls


def _call(call: Json) -> FunctionCall:
    inner: Any = call.get("function") or call.get("custom") or call
    if not isinstance(inner, dict):
        raise InvalidInput("a tool call's function must be a mapping with a name and arguments")
    if "custom" in call:
        return FunctionCall(call["id"], str(inner.get("name")), as_text({"input": inner.get("input")}))
    return FunctionCall(
        call["id"], str(inner.get("name")), as_text(inner.get("arguments", inner.get("args")) or {})
    )
