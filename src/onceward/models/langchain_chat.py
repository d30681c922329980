"""A LangChain chat model as one of ours: one request for each attempt, with our causes."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    convert_to_messages,
    message_chunk_to_message,
    message_to_dict,
    messages_from_dict,
)

from onceward.core.results import to_plain
from onceward.core.values import digest
from onceward.models.adaptive_model import DEFAULT_CONTEXT_TOKENS, THINKING_TOKENS, AdaptiveModel, Needs
from onceward.models.chat import OPAQUE, ChatRequest, Message, ModelError, Reply, TextSink, ToolCall, Usage
from onceward.models.failures import check_ending, failure
from onceward.models.prices import Price, listed_cost
from onceward.models.urls import server_of

_KEPT_AS = "langchain"
# Each integration has its own names for these.
_LIMITS = ("max_tokens", "max_output_tokens", "max_completion_tokens", "num_predict")
_URLS = ("openai_api_base", "anthropic_api_url", "base_url")
_ENDINGS = ("finish_reason", "stop_reason", "done_reason", "stopReason", "status")
# For an error with no status, by a word in the name of its class.
_CAUSES = {
    "Timeout": "timeout",
    "Overflow": "overflow",
    "Refusal": "refusal",
    "Connect": "connection",
    "Transport": "connection",
    "IncompleteStream": "connection",
    "APIError": "error-body",
    "ModelError": "error-body",
}


class LangChainChat(AdaptiveModel):
    """Works on a copy of the model, whose client does not retry. A schema always goes in the prompt."""

    def __init__(
        self,
        model: BaseChatModel,
        *,
        context_tokens: int | None = None,
        thinking_tokens: int | None = None,
        timeout_seconds: float = 120.0,
        price: Price | None = None,
    ) -> None:
        self._model = _without_retries(model, timeout_seconds)
        self._fields = type(model).model_fields
        profile, described = model.profile or {}, model._get_ls_params()
        self._url = next((url for name in _URLS if isinstance(url := getattr(model, name, None), str)), None)
        self.provider, self.server = described.get("ls_provider"), server_of(self._url)
        if context_tokens is None:
            context_tokens = profile.get("max_input_tokens") or DEFAULT_CONTEXT_TOKENS
        if thinking_tokens is None and profile.get("reasoning_output"):
            thinking_tokens = THINKING_TOKENS
        needs = Needs(
            thinking_tokens,
            takes_temperature="temperature" in self._fields,
            takes_seed="seed" in self._fields,
            takes_schema=False,
        )
        name = described.get("ls_model_name") or type(model).__name__
        super().__init__(name, context_tokens, timeout_seconds, price, needs)
        secrets = (value for value in vars(model).values() if hasattr(value, "get_secret_value"))
        self._keys = [secret.get_secret_value() for secret in secrets]

    def _send(self, request: ChatRequest, on_text: TextSink | None) -> Reply:
        model, messages = self._bound(request), [_converted(message) for message in request.messages]
        if on_text is None:
            with _labelled_failures():
                answer = model.invoke(messages)
        else:
            answer = self._streamed(model.stream(messages), on_text)
        metadata = answer.response_metadata
        reasons = [(metadata.get("incomplete_details") or {}).get("reason"), *map(metadata.get, _ENDINGS)]
        reason, reply = next(filter(None, reasons), None), self._reply(answer)
        return check_ending(reason, reply, answer.additional_kwargs.get("refusal") or "")

    def _bound(self, request: ChatRequest) -> Any:
        pins = {"temperature": request.temperature, "seed": request.seed}
        changes: dict[str, Any] = {name: value for name, value in pins.items() if value is not None}
        if limit := next((name for name in _LIMITS if name in self._fields), None):
            changes[limit] = max(request.max_tokens, getattr(self._model, limit) or 0)
        model = self._model.model_copy(update=changes)
        try:
            return model.bind_tools(to_plain(request.tools)) if request.tools else model
        except NotImplementedError:
            raise ModelError("bad-request", f"{type(model).__name__} cannot call tools") from None

    def _streamed(self, chunks: Iterator[Any], on_text: TextSink) -> Any:
        whole, deadline = None, time.monotonic() + self._timeout_seconds
        while True:
            try:
                with _labelled_failures():
                    chunk = next(chunks, None)
                if time.monotonic() > deadline:
                    raise self._timed_out()
            except ModelError as error:
                error.partial = Reply(str(whole.text) if whole else "")
                raise
            if chunk is None:
                return message_chunk_to_message(whole or AIMessage(""))
            whole = chunk if whole is None else whole + chunk
            if chunk.text:
                on_text(str(chunk.text))

    def _reply(self, answer: AIMessage) -> Reply:
        made = [(call["id"], call["name"], json.dumps(call["args"])) for call in answer.tool_calls]
        made += [(call["id"], call["name"] or "", call["args"] or "") for call in answer.invalid_tool_calls]
        calls = tuple(
            ToolCall(given or f"call-{digest([number, name, arguments])[:8]}", name, arguments)
            for number, (given, name, arguments) in enumerate(made)
        )
        usage = _usage(answer.usage_metadata)
        cost = listed_cost(usage, self.name, self._url, None if self._url else self.provider)
        is_plain = isinstance(answer.content, str) and not any(answer.additional_kwargs.values())
        kept = {} if is_plain else {_KEPT_AS: json.loads(json.dumps(message_to_dict(answer), default=str))}
        return Reply(str(answer.text), calls, usage, cost, kept)


def _converted(message: Message) -> BaseMessage:
    if kept := message.get(OPAQUE, {}).get(_KEPT_AS):
        return messages_from_dict([kept])[0]
    return convert_to_messages([{key: value for key, value in message.items() if key != OPAQUE}])[0]


def _usage(used: Any) -> Usage | None:
    if not used or not used["input_tokens"]:
        return None
    read = used.get("input_token_details", {})
    thought = used.get("output_token_details", {}).get("reasoning")
    return Usage(
        used["input_tokens"],
        used["output_tokens"],
        read.get("cache_read"),
        read.get("cache_creation"),
        thought,
    )


def _without_retries(model: BaseChatModel, timeout_seconds: float) -> BaseChatModel:
    """Most integrations make their client at once, so the setting alone would change nothing."""
    fields = type(model).model_fields
    changes: dict[str, Any] = {}
    if "max_retries" in fields:
        # Google's counts attempts, and takes 0 for its default.
        changes["max_retries"] = int(type(model).__module__.startswith("langchain_google"))
    for name in ("timeout", "default_request_timeout", "request_timeout"):
        if name in fields and getattr(model, name) is None:
            changes[name] = timeout_seconds
    copy = model.model_copy(update=changes)
    for name, value in vars(model).items():
        client = getattr(value, "_client", None)
        if _is_sdk_client(value):
            vars(copy)[name] = value.with_options(max_retries=0, timeout=timeout_seconds)
        elif client is not None and _is_sdk_client(client):  # a part of one, such as `chat.completions`
            vars(copy)[name] = type(value)(client.with_options(max_retries=0, timeout=timeout_seconds))
    return copy


def _is_sdk_client(value: object) -> bool:
    return hasattr(value, "with_options") and hasattr(value, "max_retries")


@contextmanager
def _labelled_failures() -> Iterator[None]:
    """Each integration raises its SDK's errors, or its own from them. Any other error is a bug's."""
    try:
        yield
    except Exception as error:
        for each in filter(None, (error, error.__cause__)):
            status = getattr(each, "status_code", None) or getattr(each, "code", None)
            if type(status) is int:
                headers = getattr(getattr(each, "response", None), "headers", {})
                body = getattr(each, "body", None) or str(each)
                raise failure(status, body, headers.get("retry-after")) from None
        kinds = " ".join(kind.__name__ for kind in type(error).__mro__)
        for word, cause in _CAUSES.items():
            if word in kinds:
                raise ModelError(cause, f"{type(error).__name__}: {str(error)[:500]}") from None
        raise
