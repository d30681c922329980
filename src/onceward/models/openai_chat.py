"""A client for OpenAI's chat completions and the servers that speak them: Ollama, vLLM, llama.cpp."""

import json
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any
from urllib.parse import parse_qsl

from onceward.core.errors import InvalidInput, MissingExtra, needs_extra
from onceward.core.results import to_plain
from onceward.core.values import check_name
from onceward.models.adaptive_model import DEFAULT_CONTEXT_TOKENS, THINKING_TOKENS, AdaptiveModel, Needs
from onceward.models.chat import ChatRequest, ModelError, Reply, TextSink
from onceward.models.failures import check_ending, failure
from onceward.models.openai_wire import PLATFORM_HEADERS, Assembly, on_the_wire
from onceward.models.prices import Price, listed_context_tokens, listed_cost
from onceward.models.urls import OPENAI_URL, azure_headers, server_of, split_url

_KEY_VARIABLES = ("ONCEWARD_MODEL_KEY", "OPENAI_API_KEY")
# Such a name is a gateway's own, or else means what it does to `chat_model`.
_PREFIX = "openai:"


class OpenAIChat(AdaptiveModel):
    """A model on any server of OpenAI's Chat Completions. It needs only the `chat` extra.

    The key is ONCEWARD_MODEL_KEY, or else OPENAI_API_KEY, and is sent to whichever server you name.
    `context_tokens`, `timeout_seconds`, `price` and `thinking_tokens` are as for `chat_model`, and `request`
    and `on_text` as for `ChatModel`.

    Args:
        name: The server's name for the model.
        url: The server's address. By default OpenAI's.
        extra: More keys for every request, such as `reasoning_effort`.

    Examples:
        >>> OpenAIChat("qwen3", url="http://127.0.0.1:11434/v1").context_tokens
        8192
    """

    def __init__(
        self,
        name: str,
        *,
        url: str | None = None,
        context_tokens: int | None = None,
        timeout_seconds: float = 120.0,
        price: Price | None = None,
        extra: Mapping[str, Any] | None = None,
        thinking_tokens: int | None = None,
    ) -> None:
        with needs_extra("chat", "Calling a chat model"):
            import openai

        parts = split_url(url or os.environ.get("OPENAI_BASE_URL") or OPENAI_URL)
        path = parts.path.removesuffix("/chat/completions") or "/v1"
        self._url = parts._replace(path=path, query="").geturl()
        self.provider, self.server = "openai", server_of(self._url)
        if context_tokens is None:
            context_tokens = listed_context_tokens(name, self._url) or DEFAULT_CONTEXT_TOKENS
        # OpenAI's reasoning models refuse the old name, and some other servers ignore the new one.
        is_hosted = (parts.hostname or "").endswith((".openai.com", ".azure.com"))
        needs = Needs(thinking_tokens, limit_key="max_completion_tokens" if is_hosted else "max_tokens")
        super().__init__(check_name(name, "a model's name"), context_tokens, timeout_seconds, price, needs)
        key = _key(needed=self._url == OPENAI_URL)
        self._keys = [key]
        self._extra = dict(extra or {})
        self._responses: AdaptiveModel | None = None
        self._client_options: dict[str, Any] = {
            "base_url": self._url,
            "api_key": key or "none",
            "timeout": timeout_seconds,
            "max_retries": 0,  # left alone, the SDK retries twice where no trace can see it
            "default_headers": dict.fromkeys(PLATFORM_HEADERS, openai.Omit()) | azure_headers(parts, key),
            "default_query": dict(parse_qsl(parts.query)),
        }
        self._client = openai.OpenAI(**self._client_options)

    def _send(self, request: ChatRequest, on_text: TextSink | None) -> Reply:
        if self._needs.needs_responses:
            return self._priced(self._through_responses().complete(request, on_text))
        assembly = Assembly()
        try:
            with self._labelled_failures():
                self._receive(self._body(request), assembly, on_text)
        except ModelError as error:
            error.partial = self._priced(assembly.reply())
            raise
        return check_ending(assembly.finish_reason, self._priced(assembly.reply()), assembly.refusal)

    def _remedies(
        self, request: ChatRequest, error: ModelError, needs: Needs
    ) -> Iterator[tuple[str, dict[str, Any]]]:
        is_refused = error.cause == "bad-request"
        is_unknown = error.cause == "unknown-model" or (is_refused and self.name in error.message)
        if (is_refused and "/responses" in error.message) or (is_unknown and self.name.startswith(_PREFIX)):
            thinking_tokens = THINKING_TOKENS if needs.thinking_tokens is None else needs.thinking_tokens
            yield "through the Responses API", {"needs_responses": True, "thinking_tokens": thinking_tokens}
        if is_refused and "max_completion_tokens" in error.message:
            yield "with max_completion_tokens", {"limit_key": "max_completion_tokens"}
        yield from super()._remedies(request, error, needs)

    def _through_responses(self) -> AdaptiveModel:
        """OpenAI's newest models take no tools on Chat Completions while they reason."""
        if self._responses is None:
            try:
                with needs_extra("models", f"{self.name} asks for the Responses API. That"):
                    from onceward.models.providers import responses_model
                    from onceward.models.pydantic_ai_chat import PydanticAIChat
            except MissingExtra as missing:
                raise ModelError("bad-request", str(missing)) from None
            name, options, extra = self.name.removeprefix(_PREFIX), self._client_options, dict(self._extra)
            effort = extra.pop("reasoning_effort", None)
            self._responses = PydanticAIChat(
                lambda: responses_model(name, options),
                {"extra_body": extra} | ({"openai_reasoning_effort": effort} if effort else {}),
                context_tokens=self.context_tokens,
                thinking_tokens=0,  # the request has its room already
                timeout_seconds=self._timeout_seconds,
            )
        return self._responses

    def _body(self, request: ChatRequest) -> dict[str, Any]:
        schema = {"type": "json_schema", "json_schema": {"name": "reply", "schema": request.schema}}
        body = {
            "model": self.name,
            "messages": [on_the_wire(message) for message in request.messages],
            self._needs.limit_key: request.max_tokens,
            "tools": request.tools or None,
            "response_format": schema if request.schema else None,
            "temperature": request.temperature,
            "seed": request.seed,
        }
        return {key: to_plain(value) for key, value in (body | self._extra).items() if value is not None}

    def _receive(self, body: dict[str, Any], assembly: Assembly, on_text: TextSink | None) -> None:
        from openai import Stream

        deadline = time.monotonic() + self._timeout_seconds
        if on_text:
            body |= {"stream": True, "stream_options": {"include_usage": True}}
        # Asked for as a stream of plain values either way: the SDK's own types hide a malformed body.
        with self._client.post(
            "/chat/completions", body=body, cast_to=object, stream=True, stream_cls=Stream[object]
        ) as stream:
            streamed = "text/event-stream" in stream.response.headers.get("content-type", "")
            parts = self._in_time(iter(stream) if streamed else stream.response.iter_bytes(), deadline)
            for part in parts if streamed else [json.loads(b"".join(parts))]:
                if (text := assembly.add(part, "delta" if streamed else "message")) and on_text:
                    on_text(text)
        if streamed and assembly.finish_reason is None:
            raise ModelError("connection", f"the stream from {self.server} ended before the reply did")

    def _in_time(self, parts: Iterator[Any], deadline: float) -> Iterator[Any]:
        """Passes a stream on until the deadline.

        The SDK's timeout is for each read, and a trickle never reaches it.
        """
        for part in parts:
            yield part
            if time.monotonic() > deadline:
                raise self._timed_out()

    @contextmanager
    def _labelled_failures(self) -> Iterator[None]:
        import openai

        try:
            yield
        except openai.APIStatusError as error:
            raise failure(error.status_code, error.body, error.response.headers.get("retry-after")) from None
        except (json.JSONDecodeError, UnicodeDecodeError, RecursionError):
            raise ModelError("malformed-reply", f"what {self.server} sent is not JSON") from None
        except Exception as error:
            # While a body is read, errors come straight from whichever HTTP library the SDK is built on.
            if isinstance(error, openai.APIConnectionError) or type(error).__module__.startswith("httpx"):
                if "Timeout" in type(error).__name__:
                    raise self._timed_out() from None
                reason = error.__cause__ or error
                raise ModelError("connection", f"the connection to {self.server} failed: {reason}") from None
            if isinstance(error, openai.APIError):
                raise failure(200, error.body) from None
            raise

    def _priced(self, reply: Reply) -> Reply:
        return replace(reply, cost_usd=listed_cost(reply.usage, self.name, self._url))


def _key(*, needed: bool) -> str:
    key = next(filter(None, (os.environ.get(name, "").strip() for name in _KEY_VARIABLES)), "")
    if needed and not key:
        raise InvalidInput("set OPENAI_API_KEY, or give the URL of another server (--model-url)")
    if not (key.isascii() and key.isprintable()):
        raise InvalidInput("the model's key in the environment holds a character that no key has")
    return key
