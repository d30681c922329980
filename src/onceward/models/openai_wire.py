"""Reading what a server of OpenAI's chat completions sends, whole or in chunks. No I/O."""

import json
import re
from collections.abc import Mapping
from typing import Any

from onceward.core.values import digest
from onceward.models.chat import ModelError, Reply, ToolCall, Usage

OPENAI_URL = "https://api.openai.com/v1"
# Servers share no code for this: the phrases are OpenAI's, vLLM's, llama.cpp's and those of gateways.
_OVERFLOW = re.compile(
    r"context[ _](length|size|window)|prompt is too long|maximum (model length|number of tokens)",
    re.IGNORECASE,
)
_CAUSES = {
    200: "error-body",
    401: "auth",
    403: "auth",
    404: "unknown-model",
    408: "timeout",
    413: "overflow",
    429: "rate-limit",
    504: "timeout",
}


def failure(status: int, body: object, retry_after: str | None = None) -> ModelError:
    """The error that a response stands for."""
    detail = body.get("error") or body if isinstance(body, Mapping) else body
    whole = detail if isinstance(detail, str) else json.dumps(detail, default=str)
    words = detail.get("message") if isinstance(detail, Mapping) else None
    cause = _CAUSES.get(status, "server-error" if status >= 500 else "bad-request")
    if "insufficient_quota" in whole:
        cause = "quota"
    elif cause in ("bad-request", "server-error", "error-body") and _OVERFLOW.search(whole):
        cause = "overflow"
    wait = float(retry_after) if re.fullmatch(r"\d+(\.\d+)?", retry_after or "") and retry_after else None
    message = f"the server answered with status {status}: {str(words or whole)[:500]}"
    return ModelError(cause, message, retry_after_seconds=wait)


class Assembly:
    """A reply, put together from one whole response or from the chunks of a stream."""

    def __init__(self) -> None:
        self.finish_reason: str | None = None
        self._text: list[str] = []
        self._refusal = ""
        self._calls: list[dict[str, str]] = []
        self._call_at: dict[object, dict[str, str]] = {}
        self._usage: Usage | None = None

    def add(self, body: Any, key: str) -> str:
        """Takes in a response (`key` is "message") or a chunk ("delta"), and returns its new text."""
        if isinstance(body, Mapping) and (body.get("error") or body.get("object") == "error"):
            raise failure(200, body)
        try:
            self._usage = _usage(body.get("usage")) or self._usage
            if key == "delta" and not body.get("choices"):
                return ""
            choice = body["choices"][0]
            self.finish_reason = choice.get("finish_reason") or self.finish_reason
            return self._add_message(choice.get(key) or {})
        except (AttributeError, LookupError, TypeError):
            raise ModelError("malformed-reply", f"this is no chat completion: {str(body)[:200]!r}") from None

    def _add_message(self, message: Mapping[str, Any]) -> str:
        text = message.get("content") or ""
        if not isinstance(text, str):
            text = "".join(part["text"] for part in text if part["type"] == "text")
        self._text.append(text)
        self._refusal += message.get("refusal") or ""
        for part in message.get("tool_calls") or ():
            self._add_call(part)
        return text

    def _add_call(self, part: Mapping[str, Any]) -> None:
        function, given_id = part.get("function") or {}, str(part.get("id") or "")
        call = self._call_at.get(part.get("index"))
        # Some servers give every call the same index, or none, so a new id or name also starts a call.
        if call is None or (given_id != call["id"] if given_id else function.get("name") and call["name"]):
            call = self._call_at[part.get("index")] = {"id": given_id, "name": "", "arguments": ""}
            self._calls.append(call)
        arguments = function.get("arguments") or ""
        call["name"] = call["name"] or str(function.get("name") or "")
        call["arguments"] += arguments if isinstance(arguments, str) else json.dumps(arguments)

    def reply(self) -> Reply:
        calls = [
            ToolCall(call["id"] or f"call-{digest([number, call])[:8]}", call["name"], call["arguments"])
            for number, call in enumerate(self._calls)
        ]
        return Reply("".join(self._text), tuple(calls), self._usage)

    def check_ending(self) -> None:
        if self._refusal or self.finish_reason == "content_filter":
            raise ModelError("refusal", self._refusal or "the server's content filter stopped the reply")
        if self.finish_reason == "length":
            raise ModelError("cut-off", "the reply reached its limit of tokens before it ended")
        if self.finish_reason in ("error", "abort"):
            raise ModelError("error-body", f"the server ended the reply with {self.finish_reason!r}")


def _usage(given: Any) -> Usage | None:
    if not isinstance(given, Mapping):
        return None
    prompt, completion = given.get("prompt_tokens"), given.get("completion_tokens")
    # No prompt is empty, so zero is a server's way of not counting.
    if type(prompt) is not int or type(completion) is not int or prompt <= 0 or completion < 0:
        return None
    cached = (given.get("prompt_tokens_details") or {}).get("cached_tokens")
    return Usage(prompt, completion, cached if type(cached) is int and 0 <= cached <= prompt else None)
