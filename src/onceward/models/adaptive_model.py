"""What the models that call a server share: they learn what it refuses or needs, and ask accordingly.

No list of models stays current, so the server's own answer decides. A model never asks twice by itself:
`Caller` shows it the failure, and records the next attempt like any other.
"""

import json
import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from onceward.core.errors import InvalidInput
from onceward.core.values import check_whole, digest
from onceward.models.attachments import attachments_in, without_attachments
from onceward.models.chat import ChatRequest, ModelError, Reply, TextSink
from onceward.models.failures import OUT_OF_TOKENS
from onceward.models.json_replies import PARSING_CAUSES
from onceward.models.prices import Price
from onceward.models.prompt_size import prompt_tokens
from onceward.models.tokens import estimate_tokens

DEFAULT_CONTEXT_TOKENS = 8_192
THINKING_TOKENS = 16_000
# Some servers answer a request that they cannot validate with status 500, or 200.
_REFUSED = ("bad-request", "server-error", "error-body")
_OF_SCHEMAS = re.compile(
    r"schema|response_?(format|mime)|(text|output)[._](format|config)|structured.output|json.mode|grammar",
    re.I,
)
_OF_THE_LIMIT = re.compile(r"max_?(completion_|output_?)?tokens", re.I)
_OF_ATTACHMENTS = re.compile(r"image|vision|multi-?modal|audio|pdf|\bfile|media|mime", re.I)
_FORM = "Reply with one JSON object and nothing else. It must fit this JSON Schema:"


@dataclass(frozen=True, slots=True)
class Needs:
    """What is known of a server. `thinking_tokens` is None until its model is seen to think."""

    thinking_tokens: int | None = None
    takes_temperature: bool = True
    takes_seed: bool = True
    takes_schema: bool = True
    schema_in_prompt: bool = False
    # Those of one request, since the fault may lie with a damaged file and not with the model.
    refused_attachments: str | None = None
    # Of Chat Completions alone.
    limit_key: str = "max_tokens"
    needs_responses: bool = False


class AdaptiveModel(ABC):
    """A chat model behind a server. A subclass sends the request that this class has fitted to it."""

    provider: str | None = None
    server: str | None = None

    def __init__(
        self, name: str, context_tokens: int, timeout_seconds: float, price: Price | None, needs: Needs
    ) -> None:
        if not timeout_seconds > 0:
            raise InvalidInput(f"a model's timeout must be more than 0 seconds, not {timeout_seconds!r}")
        check_whole(needs.thinking_tokens or 0, "thinking_tokens")
        self.name = name
        self.context_tokens = check_whole(context_tokens, "context_tokens", 1)
        self._timeout_seconds = timeout_seconds
        self._price = price
        self._needs = needs
        self._keys: list[str] = []
        self._lock = threading.Lock()
        # Another thread may learn a thing between this one's request and its failure.
        self._last = threading.local()

    @abstractmethod
    def _send(self, request: ChatRequest, on_text: TextSink | None) -> Reply: ...

    def complete(self, request: ChatRequest, on_text: TextSink | None = None) -> Reply:
        """Makes one attempt, as `ChatModel.complete` does."""
        self._last.needs = needs = self._needs
        sent = self._fitted(request, needs)
        unsent = tuple(
            name
            for name in ("temperature", "seed", "schema")
            if getattr(request, name) != getattr(sent, name)
        )
        if any(map(attachments_in, request.messages)) and not any(map(attachments_in, sent.messages)):
            unsent += ("attachments",)
        try:
            reply = self._completed(self._send(sent, on_text), unsent)
        except ModelError as error:
            message = error.message
            for key in self._keys:  # a server may quote the key that it refused, and this goes into traces
                message = message.replace(key, "[key]") if len(key) > 7 else message
            partial = self._completed(error.partial, unsent)
            raise ModelError(
                error.cause, message, partial=partial, retry_after_seconds=error.retry_after_seconds
            ) from None
        if self._needs.thinking_tokens is None and _shows_thinking(reply):
            self._learn({"thinking_tokens": THINKING_TOKENS})
        return reply

    def adjust(self, request: ChatRequest, error: ModelError) -> str | None:
        """Says how the request will be sent from now on, if that may mend this thread's last failure."""
        needs: Needs = getattr(self._last, "needs", self._needs)
        for how, changes in self._remedies(request, error, needs):
            if replace(needs, **changes) != needs:
                self._learn(changes)
                return how
        return None

    def _remedies(
        self, request: ChatRequest, error: ModelError, needs: Needs
    ) -> Iterator[tuple[str, dict[str, Any]]]:
        if error.cause in _REFUSED:
            for name in ("temperature", "seed"):
                if getattr(request, name) is not None and re.search(rf"\b{name}\b", error.message, re.I):
                    yield f"without {name}", {f"takes_{name}": False}
            if request.schema and _OF_SCHEMAS.search(error.message):
                yield "with the schema in the prompt instead", {"takes_schema": False}
            if (attached := _attached(request)) and _OF_ATTACHMENTS.search(error.message):
                yield "without its attachments", {"refused_attachments": attached}
            if needs.thinking_tokens and _OF_THE_LIMIT.search(error.message):
                yield "with less room to think", {"thinking_tokens": needs.thinking_tokens // 4}
        elif error.cause in PARSING_CAUSES and request.schema and needs.takes_schema:
            yield "with the schema in the prompt too", {"schema_in_prompt": True}
        elif error.message == OUT_OF_TOKENS and needs.thinking_tokens is None:
            partial = error.partial
            if _shows_thinking(partial) or not (partial.text.strip() or partial.tool_calls):
                yield "with room to think", {"thinking_tokens": THINKING_TOKENS}

    def _learn(self, changes: dict[str, Any]) -> None:
        with self._lock:
            self._needs = replace(self._needs, **changes)

    def _fitted(self, request: ChatRequest, needs: Needs) -> ChatRequest:
        if request.schema and (needs.schema_in_prompt or not needs.takes_schema):
            request = _with_schema_in_prompt(request)
        if needs.refused_attachments and needs.refused_attachments == _attached(request):
            request = replace(request, messages=list(map(without_attachments, request.messages)))
        request = replace(
            request,
            temperature=request.temperature if needs.takes_temperature else None,
            seed=request.seed if needs.takes_seed else None,
            schema=request.schema if needs.takes_schema else None,
        )
        if not needs.thinking_tokens:
            return request
        spare = self.context_tokens - prompt_tokens(request) - request.max_tokens
        return replace(request, max_tokens=request.max_tokens + max(0, min(needs.thinking_tokens, spare)))

    def _completed(self, reply: Reply, unsent: tuple[str, ...]) -> Reply:
        cost = self._price.of(reply.usage) if self._price and reply.usage else reply.cost_usd
        return replace(reply, cost_usd=cost, unsent=(*unsent, *reply.unsent))

    def _timed_out(self) -> ModelError:
        return ModelError(
            "timeout", f"{self.server or self.name} gave no whole reply in {self._timeout_seconds:g} seconds"
        )

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r}{f' at {self.server}' if self.server else ''}>"


def _with_schema_in_prompt(request: ChatRequest) -> ChatRequest:
    form = f"{_FORM} {json.dumps(request.schema, separators=(',', ':'))}"
    first, *rest = request.messages
    # Many chat templates allow only one system message.
    if first["role"] == "system" and isinstance(first["content"], str):
        return replace(request, messages=[{**first, "content": f"{first['content']}\n\n{form}"}, *rest])
    return replace(request, messages=[{"role": "system", "content": form}, first, *rest])


def _attached(request: ChatRequest) -> str | None:
    """A hash of the messages that have attachments, if any do."""
    having = [message for message in request.messages if attachments_in(message)]
    return digest(having) if having else None


def _shows_thinking(reply: Reply) -> bool:
    if reply.text.lstrip().startswith("<think>") or re.search("reasoning|thinking", " ".join(_keys(reply))):
        return True
    if reply.usage is None:
        return False
    # Hidden thinking is billed, and the estimate of what is visible errs high.
    visible = estimate_tokens(" ".join([reply.text, *(call.arguments for call in reply.tool_calls)]))
    return bool(reply.usage.reasoning_tokens) or reply.usage.output_tokens > 2 * visible + 200


def _keys(reply: Reply) -> Iterator[str]:
    return (key for kept in reply.opaque.values() for key, value in kept.items() if value)
