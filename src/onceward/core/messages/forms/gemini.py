"""Gemini's contents, in the camelCase of its REST API or the snake_case of its Python SDK."""

import re
from collections.abc import Sequence
from typing import Any

from onceward.core.errors import InvalidInput
from onceward.core.messages.blocks import read_content, text_at
from onceward.core.messages.forms.form import Form, Lost
from onceward.core.messages.turns import (
    REASONING,
    FunctionCall,
    FunctionResult,
    Json,
    Media,
    Opaque,
    Part,
    Text,
    Turn,
    as_object,
    as_text,
)

_ROLES = {
    "model": "assistant",
    "user": "user",
    None: "user",
    "system": "system",
    "tool": "user",
    "function": "user",
}
_OWN_TOOLS = ("executable_code", "code_execution_result", "tool_call", "tool_response", "audio_transcription")
# Gemini 3 refuses a call without its signature. Google documents this one for calls that it did not make.
_UNSIGNED = "skip_thought_signature_validator"


class Gemini(Form):
    name = "gemini"
    parts_key = "parts"
    system_apart = True
    replies_in_pieces = True

    def role_of(self, message: Json) -> str:
        role = message.get("role")
        if not isinstance(role, str | None) or role not in _ROLES:
            raise InvalidInput(f"the role of Gemini's content must be user or model, not {role!r}")
        return _ROLES[role]

    def read_part(self, block: Any, message: Json) -> list[Part]:
        if isinstance(block, str):
            return read_content(block)
        part = _snake_case(block)
        if part.get("thought"):
            return [Opaque(REASONING, block)]
        signed: list[Part] = [
            Opaque(REASONING, s) for s in [part.get("thought_signature")] if s and s != _UNSIGNED
        ]
        if "text" in part:
            return [*read_content(text_at(part, "text", empty=True)), *signed]
        if call := part.get("function_call"):
            name = text_at(call, "name")
            return [FunctionCall(call.get("id") or name, name, as_text(call.get("args") or {})), *signed]
        if "function_response" in part:
            return [self._result(_snake_case(part["function_response"]), message)]
        if "inline_data" in part or "file_data" in part:
            file = _snake_case(part.get("inline_data", part.get("file_data")))
            source = file.get("data", file.get("file_uri"))
            return [Media.at(source, file.get("mime_type"), file.get("display_name")), *signed]
        if own := next((key for key in _OWN_TOOLS if key in part), None):
            return [Opaque(own, block)]
        if part and not signed:
            raise InvalidInput(f"a part is of no known form (keys: {', '.join(block)})")
        return signed

    def _result(self, given: Json, message: Json) -> FunctionResult:
        name, response = text_at(given, "name"), given.get("response") or {}
        key, value = (
            next(iter(response.items())) if isinstance(response, dict) and len(response) == 1 else ("", None)
        )
        text = value if key in ("output", "result", "error") and isinstance(value, str) else as_text(response)
        parts = given.get("parts") or []
        if not isinstance(parts, list):
            raise InvalidInput("a function response's parts must be a list")
        files = [file for part in parts for file in self.read_part(part, message) if isinstance(file, Media)]
        return FunctionResult(given.get("id") or name, (Text(text), *files), name, key == "error")

    def write(self, turn: Turn, lost: Lost) -> list[Json]:
        calls: list[Json] = [{"functionCall": _named(c.id, c.name) | {"args": c.input}} for c in turn.calls]
        if calls:
            calls[0]["thoughtSignature"] = _UNSIGNED
        parts = [*self.write_content(turn.parts, turn.role, lost), *calls]
        return [{"role": "model" if turn.role == "assistant" else "user", "parts": parts}] if parts else []

    def write_results(self, results: Sequence[FunctionResult], messages: list[Json], lost: Lost) -> None:
        parts, files = [], []
        for result in results:
            response = {"error": result.text} if result.failed else as_object(result.text, "output")
            parts.append({"functionResponse": _named(result.id, str(result.name)) | {"response": response}})
            files += self.write_content([p for p in result.content if not isinstance(p, Text)], "user", lost)
        messages.append({"role": "user", "parts": [*parts, *files]})

    def write_text(self, text: str) -> Json:
        return {"text": text}

    def write_media(self, media: Media, role: str) -> Json | None:
        if media.data:
            return None if "*" in media.type else {"inlineData": {"mimeType": media.type, "data": media.data}}
        return {"fileData": {"fileUri": media.url} | ({} if "*" in media.type else {"mimeType": media.type})}


def _named(id: str, name: str) -> Json:
    return {"name": name} if id == name else {"id": id, "name": name}


def _snake_case(part: Any) -> Json:
    if not isinstance(part, dict):
        raise InvalidInput(f"a part must be a mapping, not {type(part).__name__}")
    return {re.sub("(?=[A-Z])", "_", key).lower(): value for key, value in part.items() if value is not None}
