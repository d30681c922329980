"""The one way in which Onceward calls a model: budgeted first, retried within bounds, and recorded."""

import json
import re
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, TypeVar

from onceward.core.results import to_plain
from onceward.core.values import check_whole, digest
from onceward.models.chat import (
    PASSING_CAUSES,
    ChatModel,
    ChatRequest,
    Message,
    ModelError,
    Reply,
    TextSink,
    ToolCall,
    Usage,
)
from onceward.models.json_replies import parse_object
from onceward.models.model_names import ModelLike, chat_model
from onceward.models.prompt_size import message_tokens, prompt_tokens
from onceward.models.tokens import TokenCounter, estimate_tokens

T = TypeVar("T")
_MOST_ADJUSTMENTS = 6
_FIRST_WAIT_SECONDS = 0.5
_LONGEST_WAIT_SECONDS = 30.0
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class Call:
    """One attempt. `cause` is None if it worked; `request` is the hash by which a replay finds it.

    `adjusted` says how the next attempt was changed to mend this one. `opaque` and `unsent` are its reply's.
    """

    purpose: str
    model: str
    attempt: int
    request: str
    temperature: float | None
    seed: int | None
    max_tokens: int
    estimated_tokens: int
    usage: Usage | None
    cost_usd: float | None
    latency_ms: float
    cause: str | None
    error: str | None
    text: str
    tool_calls: tuple[ToolCall, ...]
    opaque: Mapping[str, Any] = field(default_factory=dict, hash=False)
    unsent: tuple[str, ...] = ()
    adjusted: str | None = None
    provider: str | None = None
    server: str | None = None

    def without_text(self) -> "Call":
        return replace(self, request="", error=None, text="", tool_calls=(), opaque={})


class Caller:
    """Calls a model for one piece of work, and keeps every attempt in `calls`.

    `temperature` and `seed`, where given, override each request's. A Caller can stand in for a model: one
    made from another takes its settings, and records its attempts in both.
    """

    def __init__(
        self,
        model: ModelLike,
        count_tokens: TokenCounter = estimate_tokens,
        *,
        attempts: int = 3,
        temperature: float | None = None,
        seed: int | None = None,
        sleep: Callable[[float], None] = time.sleep,
    ) -> None:
        self.calls: list[Call] = []
        self._count_tokens = count_tokens
        self._model: ChatModel = chat_model(model)
        self._attempts: int = check_whole(attempts, "attempts", 1)
        self._sleep: Callable[[float], None] = sleep
        pins = {"temperature": temperature, "seed": seed}
        self._pins: dict[str, Any] = {name: value for name, value in pins.items() if value is not None}
        self._records: list[list[Call]] = [self.calls]
        if isinstance(model, Caller):
            self._model, self._attempts, self._sleep = model._model, model._attempts, model._sleep
            self._pins |= model._pins
            self._records += model._records

    @property
    def name(self) -> str:
        return self._model.name

    @property
    def context_tokens(self) -> int:
        return self._model.context_tokens

    def tokens_in(self, messages: Iterable[Message]) -> int:
        return message_tokens(messages, self._count_tokens)

    def room(self, request: ChatRequest) -> int:
        """The tokens left over once the prompt, its tools and the reply are counted; negative if too many."""
        return self.context_tokens - request.max_tokens - prompt_tokens(request, self._count_tokens)

    def complete(self, request: ChatRequest, on_text: TextSink | None = None) -> Reply:
        """The reply, or `ModelError` with the cause of the last attempt."""
        return self._insist(request, on_text, lambda reply: reply)

    def complete_json(
        self, request: ChatRequest, *, accepted: Mapping[str, Any] | None = None
    ) -> dict[str, Any]:
        """The JSON object that the reply holds, checked against `request.schema` or a looser one."""

        def read(reply: Reply) -> dict[str, Any]:
            try:
                return parse_object(reply.text, accepted or request.schema)
            except ModelError as error:
                self._amend(cause=error.cause, error=storable(error.message))
                error.partial = reply
                raise

        return self._insist(request, None, read)

    def _insist(self, request: ChatRequest, on_text: TextSink | None, read: Callable[[Reply], T]) -> T:
        request = replace(request, **self._pins)
        adjust = getattr(self._model, "adjust", lambda request, error: None)
        waits = adjustments = 0
        while True:
            try:
                return read(self._attempt(request, 1 + waits + adjustments, on_text))
            except ModelError as error:
                how = adjust(request, error) if adjustments < _MOST_ADJUSTMENTS else None
                # Text that was streamed cannot be taken back, so that attempt is the last.
                if how and not (on_text and error.partial.text):
                    self._amend(adjusted=how)
                    adjustments += 1
                    continue
                if error.cause not in PASSING_CAUSES or error.partial.text or waits + 1 == self._attempts:
                    raise
                wait = error.retry_after_seconds
                wait = _FIRST_WAIT_SECONDS * 2 ** min(waits, 5) if wait is None else wait
                self._sleep(min(wait, _LONGEST_WAIT_SECONDS))
                waits += 1

    def _amend(self, **changes: Any) -> None:
        amended = replace(self.calls[-1], **changes)
        for calls in self._records:
            calls[-1] = amended

    def _attempt(self, request: ChatRequest, attempt: int, on_text: TextSink | None) -> Reply:
        estimate = prompt_tokens(request, self._count_tokens)
        started = time.perf_counter()

        def record(reply: Reply, error: ModelError | None) -> None:
            call = Call(
                purpose=request.purpose,
                model=self.name,
                attempt=attempt,
                request=request_key(request),
                temperature=None if "temperature" in reply.unsent else request.temperature,
                seed=None if "seed" in reply.unsent else request.seed,
                max_tokens=request.max_tokens,
                estimated_tokens=estimate,
                usage=reply.usage,
                cost_usd=reply.cost_usd,
                latency_ms=round(1000 * (time.perf_counter() - started), 1),
                cause=error.cause if error else None,
                error=storable(error.message) if error else None,
                text=storable(reply.text),
                tool_calls=tuple(ToolCall(*map(storable, _parts(made))) for made in reply.tool_calls),
                opaque=reply.opaque if _is_storable(reply.opaque) else {},
                unsent=reply.unsent,
                provider=getattr(self._model, "provider", None),
                server=getattr(self._model, "server", None),
            )
            for calls in self._records:
                calls.append(call)

        try:
            self._check_budget(request, estimate)
            reply = _checked(self._model.complete(request, on_text))
        except ModelError as error:
            record(error.partial, error)
            raise
        record(reply, None)
        return reply

    def _check_budget(self, request: ChatRequest, estimate: int) -> None:
        if estimate + request.max_tokens > self.context_tokens:
            raise ModelError(
                "over-budget",
                f"not sent: about {estimate:,} tokens of prompt and {request.max_tokens:,} of reply exceed "
                f"the {self.context_tokens:,} of {self.name}; if it takes more, raise its context_tokens",
                partial=Reply(usage=Usage(0, 0), cost_usd=0.0),
            )


def request_key(request: ChatRequest) -> str:
    """A hash of all that a request asks."""
    return digest(to_plain(request))[:32]


def total_cost(calls: Iterable[Call]) -> float | None:
    """Adds up the calls' cost in US dollars, or returns None if that of any is not known."""
    costs = [call.cost_usd for call in calls]
    return None if None in costs else sum(cost or 0.0 for cost in costs)


def total_usage(calls: Iterable[Call]) -> Usage | None:
    """Adds up the calls' tokens, or returns None if those of any are not known."""
    usages = [call.usage for call in calls]
    known = [usage for usage in usages if usage is not None]
    if len(known) < len(usages):
        return None

    def total(name: str) -> Any:
        counts = [getattr(usage, name) for usage in known]
        return None if None in counts else sum(counts)

    return Usage(*(total(part.name) for part in fields(Usage)))


def storable(text: str) -> str:
    """The text with a replacement mark for each character that no database holds."""
    return _UNSTORABLE.sub("\ufffd", text)


def _parts(call: ToolCall) -> tuple[str, str, str]:
    return call.id, call.name, call.arguments


def _checked(reply: Reply) -> Reply:
    if not reply.text.strip() and not reply.tool_calls:
        raise ModelError("empty-reply", "the model replied with nothing", partial=reply)
    texts = [reply.text, *(part for call in reply.tool_calls for part in _parts(call))]
    if any(map(_UNSTORABLE.search, texts)):
        raise ModelError("malformed-reply", "the reply holds a NUL or half of a character", partial=reply)
    if not _is_storable(reply.opaque):
        raise ModelError("malformed-reply", "the reply's opaque part cannot be stored as JSON", partial=reply)
    return reply


def _is_storable(opaque: Mapping[str, Any]) -> bool:
    try:
        json.dumps(opaque, ensure_ascii=False, allow_nan=False).encode()
    except (TypeError, ValueError):
        return False
    return True
