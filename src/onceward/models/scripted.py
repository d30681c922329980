"""A chat model that says what it is told to, for tests."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from onceward.core.errors import InvalidInput
from onceward.models.chat import ChatRequest, ModelError, Reply, TextSink, ToolCall

Line = str | Mapping[str, Any] | Reply | BaseException


class ScriptedModel:
    """A chat model for tests, which says what it is told to. `requests` keeps what it was sent.

    Args:
        replies: A list, or a function of the request. A reply is text, a mapping to send as JSON,
            `ScriptedModel.call(...)`, a `Reply`, or an error to raise.
        name: Its name in traces.
        context_tokens: The size that it claims for its context.

    Examples:
        >>> model = ScriptedModel([ScriptedModel.call("recall", {"query": "cups"}), "Two cups."])
        >>> onceward.Agent(memory, model).turn("What did I buy?").tools[0].name
        'recall'
    """

    def __init__(
        self,
        replies: Iterable[Line] | Callable[[ChatRequest], Line],
        *,
        name: str = "scripted",
        context_tokens: int = 128_000,
    ) -> None:
        if isinstance(replies, str | Mapping):
            raise InvalidInput("a scripted model takes a list of replies, or a function of the request")
        self.name = name
        self.context_tokens = context_tokens
        self.requests: list[ChatRequest] = []
        self._replies = replies if callable(replies) else iter(replies)

    @staticmethod
    def call(tool: str, arguments: Mapping[str, Any] | None = None, *, thought: str = "") -> Reply:
        """Makes a reply that calls one `tool` with these `arguments`, and says `thought` beside it."""
        return Reply(thought, (ToolCall("", tool, json.dumps(arguments or {})),))

    def complete(self, request: ChatRequest, on_text: TextSink | None = None) -> Reply:
        """Gives the next reply to the `request`, also through `on_text`.

        After the last one it raises `ModelError`.
        """
        self.requests.append(request)
        line = self._replies(request) if callable(self._replies) else next(self._replies, None)
        if line is None:
            raise ModelError("script-ended", f"the scripted model has no reply for call {len(self.requests)}")
        if isinstance(line, BaseException):
            raise line
        if not isinstance(line, Reply):
            line = Reply(line if isinstance(line, str) else json.dumps(line))
        if on_text:
            for word in re.findall(r"\s*\S+\s*", line.text):
                on_text(word)
        calls = [
            replace(call, id=call.id or f"call-{len(self.requests)}-{number}")
            for number, call in enumerate(line.tool_calls, 1)
        ]
        return replace(line, tool_calls=tuple(calls))
