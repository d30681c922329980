"""A client for OpenAI's chat completions and the servers that speak them: Ollama, vLLM, llama.cpp."""

import json
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from onceward.core.errors import InvalidInput, needs_extra
from onceward.core.results import to_plain
from onceward.core.values import check_name, check_whole
from onceward.models.chat import ChatRequest, ModelError, Reply, TextSink
from onceward.models.openai_wire import OPENAI_URL, Assembly, failure
from onceward.models.prices import Price, listed_context_tokens, listed_cost

DEFAULT_CONTEXT_TOKENS = 8_192
_KEY_VARIABLES = ("ONCEWARD_MODEL_KEY", "OPENAI_API_KEY")
# The SDK would tell every server about this machine.
_PLATFORM_HEADERS = ("Lang", "Package-Version", "OS", "Arch", "Runtime", "Runtime-Version", "Async")


class OpenAIChat:
    """The model `name` at `url`. The key is ONCEWARD_MODEL_KEY or OPENAI_API_KEY; local servers need none.

    `context_tokens` and `price` are looked up for a known provider. Elsewhere the context is taken to hold
    8,192 tokens and the cost is unknown. `extra` adds keys to every request, such as `reasoning_effort`.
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
    ) -> None:
        with needs_extra("chat", "Calling a chat model"):
            import openai

        self.name = check_name(name, "a model's name")
        self._url = _base_url(url or os.environ.get("OPENAI_BASE_URL") or OPENAI_URL)
        self._host = urlsplit(self._url).netloc.rpartition("@")[2]
        self._key = _key(needed=self._url == OPENAI_URL)
        if not timeout_seconds > 0:
            raise InvalidInput(f"a model's timeout must be more than 0 seconds, not {timeout_seconds!r}")
        if context_tokens is None:
            context_tokens = listed_context_tokens(name, self._url) or DEFAULT_CONTEXT_TOKENS
        self.context_tokens = check_whole(context_tokens, "context_tokens", 1)
        self._timeout_seconds = timeout_seconds
        self._price = price
        self._extra = dict(extra or {})
        unsent: dict[str, Any] = {f"X-Stainless-{header}": openai.Omit() for header in _PLATFORM_HEADERS}
        # Left alone, the SDK retries twice where no trace can see it.
        self._client = openai.OpenAI(
            base_url=self._url,
            api_key=self._key or "none",
            timeout=timeout_seconds,
            max_retries=0,
            default_headers=unsent,
        )

    def complete(self, request: ChatRequest, on_text: TextSink | None = None) -> Reply:
        assembly = Assembly()
        try:
            with self._labelled_failures():
                self._receive(self._body(request), assembly, on_text)
            assembly.check_ending()
        except ModelError as error:
            # A server may quote the key that it refused, and this message goes into traces.
            message = error.message.replace(self._key, "[key]") if len(self._key) > 7 else error.message
            raise ModelError(
                error.cause,
                message,
                partial=self._priced(assembly.reply()),
                retry_after_seconds=error.retry_after_seconds,
            ) from None
        return self._priced(assembly.reply())

    def _body(self, request: ChatRequest) -> dict[str, Any]:
        # OpenAI's reasoning models refuse the old name, and some other servers ignore the new one.
        hosted = self._host.endswith((".openai.com", ".azure.com"))
        schema = {"type": "json_schema", "json_schema": {"name": "reply", "schema": request.schema}}
        body = {
            "model": self.name,
            "messages": request.messages,
            "max_completion_tokens" if hosted else "max_tokens": request.max_tokens,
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
            raise ModelError("connection", f"the stream from {self._host} ended before the reply did")

    def _in_time(self, parts: Iterator[Any], deadline: float) -> Iterator[Any]:
        """The SDK's timeout is for each read, which a server that trickles would never reach."""
        for part in parts:
            yield part
            if time.monotonic() > deadline:
                raise self._timed_out()

    def _timed_out(self) -> ModelError:
        return ModelError("timeout", f"{self._host} gave no whole reply in {self._timeout_seconds:g} seconds")

    @contextmanager
    def _labelled_failures(self) -> Iterator[None]:
        import openai

        try:
            yield
        except openai.APIStatusError as error:
            raise failure(error.status_code, error.body, error.response.headers.get("retry-after")) from None
        except (json.JSONDecodeError, UnicodeDecodeError, RecursionError):
            raise ModelError("malformed-reply", f"what {self._host} sent is not JSON") from None
        except Exception as error:
            # While a body is read, errors come straight from whichever HTTP library the SDK is built on.
            if isinstance(error, openai.APIConnectionError) or type(error).__module__.startswith("httpx"):
                if "Timeout" in type(error).__name__:
                    raise self._timed_out() from None
                reason = error.__cause__ or error
                raise ModelError("connection", f"the connection to {self._host} failed: {reason}") from None
            if isinstance(error, openai.APIError):
                raise failure(200, error.body) from None
            raise

    def _priced(self, reply: Reply) -> Reply:
        if reply.usage is None:
            return reply
        cost = self._price.of(reply.usage) if self._price else listed_cost(reply.usage, self.name, self._url)
        return replace(reply, cost_usd=cost)

    def __repr__(self) -> str:
        return f"<OpenAIChat {self.name!r} at {self._host}>"


def _base_url(url: str) -> str:
    try:
        parts = urlsplit(url.strip())
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or not url.strip().isprintable():
        raise InvalidInput("a model's URL must look like http://localhost:11434/v1")
    return parts._replace(path=parts.path.rstrip("/").removesuffix("/chat/completions") or "/v1").geturl()


def _key(*, needed: bool) -> str:
    key = next(filter(None, (os.environ.get(name, "").strip() for name in _KEY_VARIABLES)), "")
    if needed and not key:
        raise InvalidInput("set OPENAI_API_KEY, or give the URL of another server (--model-url)")
    if not (key.isascii() and key.isprintable()):
        raise InvalidInput("the model's key in the environment holds a character that no key has")
    return key
