"""A Pydantic AI model as a chat model: one direct request for each attempt, with our causes."""

import asyncio
import os
import sys
import weakref
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, cast

from pydantic_ai import direct, exceptions
from pydantic_ai import messages as ai
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from onceward.core.results import to_plain
from onceward.models import event_loop
from onceward.models.adaptive_model import DEFAULT_CONTEXT_TOKENS, THINKING_TOKENS, AdaptiveModel, Needs
from onceward.models.chat import ChatRequest, ModelError, Reply, TextSink
from onceward.models.failures import check_ending, failure
from onceward.models.openai_wire import PLATFORM_HEADERS
from onceward.models.prices import Price
from onceward.models.pydantic_ai_messages import to_messages, to_reply
from onceward.models.urls import server_of

# Whoever runs one of these chooses its context, whatever the model could hold.
_SELF_HOSTED = ("ollama", "vllm")
_HOSTED_CONTEXT_TOKENS = 128_000
# The first that matches counts. An error of none of these kinds is told by its status.
_CAUSES: tuple[tuple[type[Exception], str], ...] = (
    (exceptions.ModelContextWindowExceededError, "overflow"),
    (exceptions.ModelAuthenticationError, "auth"),
    (exceptions.ModelQuotaExceededError, "quota"),
    (exceptions.ModelRateLimitError, "rate-limit"),
    (exceptions.ModelTimeoutError, "timeout"),
    (exceptions.ModelConnectionError, "connection"),
    (exceptions.ModelUnavailableError, "server-error"),
    (exceptions.ModelEmptyResponseError, "empty-reply"),
    (exceptions.ContentFilterError, "refusal"),
    (exceptions.UnexpectedModelBehavior, "malformed-reply"),
)


class PydanticAIChat(AdaptiveModel):
    """A Pydantic AI model as one of ours.

    `make` gives the model, and is called again after a fork. One that `is_owned` is closed with this.
    """

    def __init__(
        self,
        make: Callable[[], Model[Any]],
        settings: Mapping[str, Any],
        *,
        is_owned: bool = False,
        context_tokens: int | None = None,
        thinking_tokens: int | None = None,
        timeout_seconds: float = 120.0,
        price: Price | None = None,
    ) -> None:
        self._make, self._is_owned = make, is_owned
        model = self._open()
        profile, client = _profile(model), getattr(model, "client", None)
        own = {**(model.settings or {}), **settings}
        self._settings = _defaults(model, profile, own) | own | {"max_retries": 0}
        if is_owned:
            self._settings["extra_headers"] = _withheld(model, client) | own.get("extra_headers", {})
        self.provider, self.server = model.system, server_of(model.base_url)
        if context_tokens is None and model.system in _SELF_HOSTED:
            context_tokens = DEFAULT_CONTEXT_TOKENS
        elif context_tokens is None:
            is_hosted = (model.base_url or "").startswith("https:")
            fallback = _HOSTED_CONTEXT_TOKENS if is_hosted else DEFAULT_CONTEXT_TOKENS
            context_tokens = model.context_window or fallback
        thinks = _thinks(profile, own)
        if thinking_tokens is None and thinks:
            thinking_tokens = max(THINKING_TOKENS, own.get("anthropic_thinking", {}).get("budget_tokens", 0))
        needs = Needs(
            thinking_tokens,
            # Pydantic AI would drop these unseen, and a trace must not say that they were sent.
            takes_temperature=_takes_temperature(profile, thinks),
            takes_seed=type(model).__name__ not in ("AnthropicModel", "OpenAIResponsesModel"),
            takes_schema=bool(profile.get("supports_json_schema_output")),
        )
        super().__init__(model.model_name, context_tokens, timeout_seconds, price, needs)
        holders = (client, getattr(client, "_api_client", None))
        self._keys = [key for holder in holders if isinstance(key := getattr(holder, "api_key", None), str)]

    def _open(self) -> Model[Any]:
        model = self._make()

        async def close() -> None:
            async with model:
                pass

        self._model, self._pid = model, os.getpid()
        if self._is_owned:
            weakref.finalize(self, event_loop.run_later, close, self._pid).atexit = False
        return model

    def _send(self, request: ChatRequest, on_text: TextSink | None) -> Reply:
        model = self._model if self._pid == os.getpid() else self._open()
        messages = to_messages(request.messages)
        said: list[str] = []

        def hear(text: str) -> None:
            said.append(text)
            if on_text:
                on_text(text)

        async def ask(emit: TextSink) -> ai.ModelResponse:
            try:
                async with asyncio.timeout(self._timeout_seconds):
                    return await self._response(model, messages, request, emit if on_text else None)
            except TimeoutError:
                raise self._timed_out() from None
            except (exceptions.AgentRunError, exceptions.UserError) as error:
                raise _labelled(error) from None
            except exceptions.FallbackExceptionGroup as errors:
                raise _labelled(errors.exceptions[-1]) from None
            except (AttributeError, LookupError, TypeError, ValueError) as error:
                if not self.server:
                    raise
                # The SDKs do not check a body's shape, and fail on whichever part of it they touch first.
                message = f"what {self.server} sent could not be read: {error!r}"
                raise ModelError("malformed-reply", message[:500]) from error

        try:
            response = event_loop.run(ask, hear)
        except ModelError as error:
            error.partial = Reply("".join(said))
            raise
        reply, details = to_reply(response), response.provider_details or {}
        reason = details.get("finish_reason") or response.finish_reason
        if on_text and reason is None and self.server:
            message = f"the stream from {self.server} ended before the reply did"
            raise ModelError("connection", message, partial=reply)
        return check_ending(reason, reply, str(details.get("refusal") or ""))

    async def _response(
        self, model: Model[Any], messages: list[ai.ModelMessage], request: ChatRequest, emit: TextSink | None
    ) -> ai.ModelResponse:
        pins = {"temperature": request.temperature, "seed": request.seed}
        settings = self._settings | {name: value for name, value in pins.items() if value is not None}
        settings["max_tokens"] = max(request.max_tokens, settings.get("max_tokens") or 0)
        options: dict[str, Any] = {
            "model_settings": cast(ModelSettings, settings),
            "model_request_parameters": _parameters(request),
            "instrument": False,
        }
        if emit is None:
            return await direct.model_request(model, messages, **options)
        async with direct.model_request_stream(model, messages, **options) as stream:
            async for event in stream:
                match event:
                    case (
                        ai.PartStartEvent(part=ai.TextPart(content=text))
                        | ai.PartDeltaEvent(delta=ai.TextPartDelta(content_delta=text))
                    ) if text:
                        emit(text)
            return stream.get()


def _parameters(request: ChatRequest) -> ModelRequestParameters:
    tools = [
        ToolDefinition(
            name=tool.name,
            description=tool.description,
            parameters_json_schema=to_plain(tool.parameters),
            strict=False,
        )
        for tool in request.tools
    ]
    parameters = ModelRequestParameters(function_tools=tools)
    if not request.schema:
        return parameters
    form = OutputObjectDefinition(to_plain(request.schema), name="reply")
    return replace(parameters, output_mode="native", output_object=form)


def _labelled(error: Exception) -> ModelError:
    if isinstance(error, exceptions.ModelHTTPError):
        labelled = failure(error.status_code, error.body or error.message)
    elif isinstance(error, exceptions.UserError | exceptions.ModelRequestRejectedError):
        labelled = ModelError("bad-request", str(error)[:500])
    else:
        labelled = ModelError("malformed-reply" if "JSON" in str(error) else "error-body", str(error)[:500])
    cause = next((cause for kind, cause in _CAUSES if isinstance(error, kind)), labelled.cause)
    return ModelError(cause, labelled.message, retry_after_seconds=getattr(error, "retry_after", None))


def _profile(model: Model[Any]) -> Mapping[str, Any]:
    try:
        return model.profile
    except NotImplementedError:  # a FallbackModel has none of its own
        return {}


def _thinks(profile: Mapping[str, Any], settings: Mapping[str, Any]) -> bool:
    if profile.get("thinking_always_enabled"):
        return True
    for name in ("anthropic_thinking", "openai_reasoning_effort", "google_thinking_config", "thinking"):
        if name in settings:
            return settings[name] not in (False, "none", {"type": "disabled"})
    return bool(profile.get("thinking_enabled_by_default"))


def _takes_temperature(profile: Mapping[str, Any], thinks: bool) -> bool:
    while_thinking = ("openai_supports_reasoning", "anthropic_restricts_sampling_with_thinking")
    is_refused = thinks and any(map(profile.get, while_thinking))
    return not (is_refused or profile.get("anthropic_disallows_sampling_settings"))


def _defaults(model: Model[Any], profile: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    defaults: dict[str, Any] = {}
    if profile.get("openai_supports_encrypted_reasoning_content") and model.system == "openai":
        # Forgetting could not reach a copy kept by the provider.
        defaults["openai_store"] = False
    if profile.get("anthropic_binds_thinking_blocks") and "thinking" not in own:
        # A prompt changes when results are dropped or the steps run out. Without this the request is
        # refused, and Pydantic AI sends it again where no trace can see it.
        binding = {"prefix_mismatch_behavior": "drop_block"}
        defaults["anthropic_thinking"] = {"type": "adaptive", "block_binding": binding}
    return defaults


def _withheld(model: Model[Any], client: Any) -> dict[str, Any]:
    """Headers that an SDK would add: about this machine, and OpenAI's own on another provider's requests."""
    sdk = type(client).__module__.partition(".")[0]
    if sdk not in ("openai", "anthropic"):
        return {}
    names = list(PLATFORM_HEADERS)
    own: dict[str, Any] = {}
    if sdk == "openai" and model.system != "openai":
        lines = os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()
        names += ["OpenAI-Organization", "OpenAI-Project", *(line.split(":")[0].strip() for line in lines)]
        own = {name: f"Bearer {client.api_key}" for name in names if name.lower() == "authorization"}
    return dict.fromkeys(names, sys.modules[sdk].Omit()) | own
