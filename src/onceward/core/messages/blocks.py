"""Reads the typed blocks of a message's content, in any form, as frameworks mix providers' blocks."""

from typing import Any

from onceward.core.errors import InvalidInput
from onceward.core.messages.turns import (
    REASONING,
    FormName,
    FunctionCall,
    FunctionResult,
    Json,
    Media,
    Opaque,
    Part,
    Text,
    as_text,
)

UNKNOWN = "a part of an unknown type"
_TEXTS = ("text", "input_text", "output_text", "refusal", "text-plain")
_THOUGHTS = ("thinking", "redacted_thinking", "reasoning")
_ANY_IMAGE = "image/*"
_ANTHROPIC = {"thinking", "redacted_thinking", "document", "search_result", "container_upload", "compaction"}
_ANTHROPIC |= {"fallback", "mcp_tool_listing", "tool_addition", "tool_removal", "tool_reference"}
_RESPONSES = {"input_text", "output_text", "input_image", "input_file"}
_VERCEL = {"tool-call", "tool-result", "tool-approval-request", "tool-approval-response", "reasoning"}


def form_of_block(block: Any) -> FormName | None:
    """The one form that has such a block, if only one has."""
    kind = block.get("type") if isinstance(block, dict) else None
    if not isinstance(kind, str):
        return None
    if kind in _RESPONSES:
        return "openai-responses"
    if kind in _ANTHROPIC or kind.endswith(("tool_use", "tool_result")) or "source" in block:
        return "anthropic"
    if kind in _VERCEL or block.keys() & {"providerOptions", "mediaType", "image"}:
        return "vercel-model"
    return "anthropic" if block.keys() & {"cache_control", "citations"} else None


def read_content(content: Any) -> list[Part]:
    if content is None or isinstance(content, str):
        return [Text(content)] if content else []
    if not isinstance(content, list):
        raise InvalidInput(f"content must be text or a list of parts, not {type(content).__name__}")
    return [part for block in content for part in read_block(block)]


def read_block(block: Any) -> list[Part]:
    if isinstance(block, str):
        return read_content(block)
    if not isinstance(block, dict) or not isinstance(kind := block.get("type"), str):
        found = f"the keys {', '.join(block)}" if isinstance(block, dict) else f"a {type(block).__name__}"
        raise InvalidInput(f"a part of the content needs a type; this one is of no known form, with {found}")
    if kind in _TEXTS and not block.keys() & {"base64", "url", "file_id"}:
        return read_content(text_at(block, "refusal" if "refusal" in block else "text", empty=True))
    if kind in _THOUGHTS:
        return [Opaque(REASONING, block)]
    if kind == "tool_use":
        return [FunctionCall(text_at(block, "id"), text_at(block, "name"), as_text(block.get("input") or {}))]
    if kind == "tool_result":
        content = result_content(block.get("content"))
        return [FunctionResult(text_at(block, "tool_use_id"), content, failed=bool(block.get("is_error")))]
    if kind == "tool-call" and not block.get("providerExecuted"):
        arguments = as_text(block.get("input", block.get("args")) or {})
        return [FunctionCall(text_at(block, "toolCallId"), text_at(block, "toolName"), arguments)]
    if kind == "tool-result":
        return [_vercel_result(block)]
    return _media(kind, block) or [Opaque(kind if form_of_block(block) else UNKNOWN, block)]


def text_at(holder: Any, key: str, *, empty: bool = False) -> str:
    value = holder.get(key) if isinstance(holder, dict) else None
    if not isinstance(value, str) or not (value or empty):
        what = holder.get("type") if isinstance(holder, dict) else None
        raise InvalidInput(f"{what or 'a part'} needs text as its {key}, not {value!r:.40}")
    return value


def result_content(value: Any) -> tuple[Text | Media | Opaque, ...]:
    """What a tool returned: text, blocks, or any other JSON."""
    if value is None:
        return ()
    if isinstance(value, list) and all(isinstance(block, str) or _is_typed(block) for block in value):
        parts = [part for part in read_content(value) if isinstance(part, Text | Media | Opaque)]
        if not any(isinstance(part, Opaque) and part.what == UNKNOWN for part in parts):
            return tuple(parts)
    return (Text(as_text(value)),)


def _is_typed(block: Any) -> bool:
    return isinstance(block, dict) and isinstance(block.get("type"), str)


def _vercel_result(block: Json) -> FunctionResult:
    output = block.get("output", block.get("result"))
    kind, value = "", output
    if isinstance(output, dict) and "type" in output:
        kind, value = str(output["type"]), output.get("value", output.get("reason"))
    content = (Text(as_text(value)),) if kind.endswith("json") else result_content(value)
    failed = kind.startswith("error") or kind == "execution-denied"
    return FunctionResult(text_at(block, "toolCallId"), content, block.get("toolName"), failed)


def _media(kind: str, block: Json) -> list[Part]:
    family = next((name for name in ("image", "audio", "video", "file", "media") if name in kind), None)
    family = "image" if kind == "computer_screenshot" else family
    if family is None and kind not in ("document", "text-plain"):
        return []
    nested = (block.get(key) for key in (kind, "source"))
    keys = block | next((inner for inner in nested if isinstance(inner, dict)), {})
    if kind == "document" and keys["type"] in ("text", "content"):
        return read_content(keys.get("data", keys.get("content")))
    places = (kind, "url", "data", "base64", "image_url", "file_data", "file_url")
    source = next((keys[key] for key in places if isinstance(keys.get(key), str)), None)
    types = (keys.get(key) for key in ("media_type", "mediaType", "mime_type", "mimeType"))
    by_kind = {"image": _ANY_IMAGE, "audio": f"audio/{keys.get('format', '*')}", "video": "video/*"}
    guess = "application/pdf" if kind == "document" else by_kind.get(str(family))
    return [Media.at(source, next(filter(None, types), guess), keys.get("filename"))]
