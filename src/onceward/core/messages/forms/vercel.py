"""The two forms of Vercel's AI SDK, version 5 and later: the model's messages, and those of its UI."""

from collections.abc import Sequence
from typing import Any

from onceward.core.errors import InvalidInput
from onceward.core.messages.blocks import read_block, text_at
from onceward.core.messages.forms.form import Form, Lost
from onceward.core.messages.turns import (
    INSTRUCTING,
    FunctionCall,
    FunctionResult,
    Json,
    Media,
    Opaque,
    Part,
    Text,
    Turn,
    as_text,
    present,
)

_CALL_KEYS = ("type", "toolCallId", "toolName", "input", "rawInput", "callProviderMetadata")
_ENDED = ("output-available", "output-error", "output-denied")


class VercelModel(Form):
    name = "vercel-model"

    def read_part(self, block: Any, message: Json) -> list[Part]:
        parts = read_block(block)
        # A result in the assistant's own message is of a tool that the provider ran.
        hosted = message.get("role") == "assistant" and any(
            isinstance(part, FunctionResult) for part in parts
        )
        return [Opaque(block["type"], block)] if hosted else parts

    def takes_plain(self, message: Json) -> bool:
        role = message["role"]
        return role in ("user", "assistant") or (role == "system" and isinstance(message["content"], str))

    def write(self, turn: Turn, lost: Lost) -> list[Json]:
        role = _role(turn)
        calls = [
            {"type": "tool-call", "toolCallId": call.id, "toolName": call.name, "input": call.input}
            for call in turn.calls
        ]
        content = (self.write_content if calls else self.text_or_blocks)(turn.parts, role, lost)
        return (
            [{"role": role, "content": [*content, *calls] if calls else content}] if content or calls else []
        )

    def write_results(self, results: Sequence[FunctionResult], messages: list[Json], lost: Lost) -> None:
        blocks = []
        for result in results:
            value = self.text_or_blocks(result.content, "system" if result.failed else "tool", lost)
            kind = "content" if isinstance(value, list) else "error-text" if result.failed else "text"
            named = {"type": "tool-result", "toolCallId": result.id, "toolName": result.name}
            blocks.append(named | {"output": {"type": kind, "value": value}})
        messages.append({"role": "tool", "content": blocks})

    def write_media(self, media: Media, role: str) -> Json | None:
        if role == "tool":
            return {"type": "media", "data": media.data, "mediaType": media.type} if media.data else None
        file = present(
            type="file", data=media.data or media.url, mediaType=media.type, filename=media.filename
        )
        return None if role == "system" else file


class VercelUI(Form):
    """The messages of Vercel's UI.

    One message holds all the steps of a reply, and one part both a call and its result.
    """

    name = "vercel-ui"
    parts_key = "parts"

    def sendable(self, message: Json) -> Json:
        return message

    def split(self, message: Json) -> list[Json]:
        """Splits a message into its steps, each with its calls and followed by their results."""
        runs: list[list[Any]] = [[]]
        step = runs[0]
        for part in message["parts"]:
            if step and isinstance(part, dict) and part.get("type") == "step-start":
                runs.append(step := [])
            if _is_tool(part) and part.get("state") in _ENDED:
                step.append({key: value for key, value in part.items() if key in _CALL_KEYS})
                ending = {key: value for key, value in part.items() if key not in _CALL_KEYS}
                runs.append([{"toolCallId": part.get("toolCallId"), **ending}])
            else:
                step.append(part)
        return self.shares(message, runs)

    def join(self, shares: Sequence[Json]) -> Json:
        parts = [part for share in shares for part in share["parts"]]
        message = shares[0] | {"parts": [dict(part) for part in parts if "type" in part]}
        for ending in (part for part in parts if "type" not in part):
            _end_call(message, ending)
        return message

    def read_part(self, block: Any, message: Json) -> list[Part]:
        if isinstance(block, dict) and "type" not in block and block.get("state") in _ENDED:
            output = block.get("output", block.get("errorText", "Denied."))
            failed = block["state"] != "output-available"
            return [FunctionResult(text_at(block, "toolCallId"), (Text(as_text(output)),), failed=failed)]
        kind = text_at(block, "type")
        if kind == "tool-invocation" and "toolInvocation" in block:
            raise InvalidInput("tool-invocation is of Vercel's AI SDK 4; pass messages of version 5 or later")
        if _is_tool(block):
            name = text_at(block, "toolName") if kind == "dynamic-tool" else kind.removeprefix("tool-")
            return [FunctionCall(text_at(block, "toolCallId"), name, as_text(block.get("input") or {}))]
        if kind == "step-start":
            return []
        if kind.startswith(("data-", "source-")):  # shown to the person, and not sent to the model
            return [Opaque(kind)]
        return [Opaque(kind, block)] if "toolCallId" in block else read_block(block)

    def write(self, turn: Turn, lost: Lost) -> list[Json]:
        calls = [{"type": f"tool-{c.name}", "toolCallId": c.id, "input": c.input} for c in turn.calls]
        parts = [*self.write_content(turn.parts, turn.role, lost), *calls]
        return [{"role": _role(turn), "parts": parts}] if parts else []

    def write_results(self, results: Sequence[FunctionResult], messages: list[Json], lost: Lost) -> None:
        for result in results:
            text = self.text_or_blocks(result.content, "tool", lost)
            state, key = ("output-error", "errorText") if result.failed else ("output-available", "output")
            messages[-1] = self.join(messages[-1:])  # a copy, as the part may be a stored turn's own
            _end_call(messages[-1], {"toolCallId": result.id, "state": state, key: text})

    def write_media(self, media: Media, role: str) -> Json | None:
        file = present(type="file", mediaType=media.type, url=media.link, filename=media.filename)
        return file if role in ("user", "assistant") else None


def _role(turn: Turn) -> str:
    return "system" if turn.role in INSTRUCTING else turn.role


def _is_tool(part: Any) -> bool:
    """Whether this is a call of a tool that the application runs."""
    kind = str(part.get("type")) if isinstance(part, dict) else ""
    return (kind == "dynamic-tool" or kind.startswith("tool-")) and not part.get("providerExecuted")


def _end_call(message: Json, ending: Json) -> None:
    for part in message["parts"]:
        if part.get("toolCallId") == ending["toolCallId"] and part.get("state") not in _ENDED:
            part.update(ending)
            return
