"""A chat model from what a caller gives: a name, another library's model, or one that is ready."""

import os
import re
import sys
from collections.abc import Mapping
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, TypeAlias

from onceward.core.errors import InvalidInput, needs_extra
from onceward.models.chat import ChatModel
from onceward.models.prices import Price

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from pydantic_ai.models import Model

ModelLike: TypeAlias = "ChatModel | str | Model[Any] | BaseChatModel"

# No model is named as one of these is, while "mistral" is both.
_PROVIDERS = ("openai", "anthropic", "google", "ollama", "vllm", "litellm")
# What follows the colon in one of Ollama's own names. "mistral:7b" names no model of Mistral's API.
_TAG = re.compile(r"latest|instruct|text|v\d.*|[\d.x]+[bm](-.*)?", re.I)


def chat_model(
    model: ModelLike,
    *,
    url: str | None = None,
    context_tokens: int | None = None,
    thinking_tokens: int | None = None,
    timeout_seconds: float = 120.0,
    price: Price | None = None,
    settings: Mapping[str, Any] | None = None,
) -> ChatModel:
    """Makes a chat model with options. Wherever a model is taken, a plain name will do too.

    Args:
        model: A name such as "anthropic:claude-sonnet-5", or a Pydantic AI or LangChain model.
        url: Replaces the provider's address. The provider's key is sent there.
        context_tokens: The most that a prompt and its reply may hold. By default the model's listed figure,
            else 128,000 for a name over HTTPS, else 8,192. Always 8,192 for Ollama and vLLM.
        thinking_tokens: Is added to each reply's limit. By default 16,000 for a model that thinks.
        timeout_seconds: For the whole reply.
        price: By default that of genai-prices, offline. Otherwise the cost is unknown.
        settings: Pydantic AI's model settings.

    Raises:
        InvalidInput: The name or an option is malformed, or the provider is unknown.
        Error: The `models` extra is not installed. The code is "missing-extra".

    Examples:
        >>> chat_model("ollama:qwen3", context_tokens=32_000).context_tokens
        32000
    """
    options: dict[str, Any] = {
        "context_tokens": context_tokens,
        "thinking_tokens": thinking_tokens,
        "timeout_seconds": timeout_seconds,
        "price": price,
    }
    given: Any = model
    if isinstance(model, str):
        provider, _, name = model.strip().partition(":")
        if not provider or not name:
            raise InvalidInput(
                f"a model's name must look like 'openai:gpt-5-mini' or 'ollama:qwen3', not {model!r}; "
                "for another server use onceward.models.OpenAIChat(name, url=...)"
            )
        with needs_extra("models", f"The model {model!r}"):
            from onceward.models.providers import named_model
        return named_model(provider, name, url, settings or {}, **options)
    if url is not None:
        raise InvalidInput("url goes with a model's name; a model object has its own")
    if _is_instance(model, "pydantic_ai.models", "Model"):
        from onceward.models.pydantic_ai_chat import PydanticAIChat

        return PydanticAIChat(lambda: given, settings or {}, **options)
    if settings is not None:
        raise InvalidInput("settings go with a model's name or a Pydantic AI model")
    if _is_instance(model, "langchain_core.language_models.chat_models", "BaseChatModel"):
        from onceward.models.langchain_chat import LangChainChat

        return LangChainChat(given, **options)
    if not all(hasattr(model, name) for name in ("name", "context_tokens", "complete")):
        raise InvalidInput(
            f"a chat model has name, context_tokens and complete(), and {type(model).__name__} does not; "
            "give a name such as 'openai:gpt-5-mini', or a Pydantic AI or LangChain chat model"
        )
    if (context_tokens, thinking_tokens, timeout_seconds, price) != (None, None, 120.0, None):
        raise InvalidInput(f"a {type(model).__name__} takes its options when it is made, not here")
    ready: ChatModel = given
    return ready


def names_a_provider(name: str, url: str | None) -> bool:
    """Whether the command line's `name` is PROVIDER:MODEL, and not a server's own name that has a colon."""
    provider, colon, rest = name.partition(":")
    # A gateway's own names may start with a provider's. `OpenAIChat` tries "openai:" both ways.
    if not colon or (url and (provider == "openai" or os.environ.get("ONCEWARD_MODEL_KEY"))):
        return False
    if provider in _PROVIDERS:
        return True
    if provider == "ft" or _TAG.fullmatch(rest):  # "ft:" starts OpenAI's fine-tuned models
        return False
    if not (url or os.environ.get("OPENAI_BASE_URL")):
        return True  # a misspelt provider is refused, where it would have gone to OpenAI
    if not os.environ.get(f"{provider.upper()}_API_KEY") or find_spec("pydantic_ai") is None:
        return False
    from onceward.models.providers import is_provider

    return is_provider(provider)


def _is_instance(value: object, module: str, name: str) -> bool:
    """Imports nothing: a library that is not loaded has made no object."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))
