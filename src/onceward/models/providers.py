"""A provider's model by name, made by Pydantic AI with that provider's own key and address."""

import inspect
import os
import re
from collections.abc import Mapping
from typing import Any

from pydantic_ai.exceptions import UserError
from pydantic_ai.models import Model, infer_model
from pydantic_ai.providers import Provider, infer_provider, infer_provider_class

from onceward.core.errors import InvalidInput, MissingExtra
from onceward.models.pydantic_ai_chat import PydanticAIChat
from onceward.models.urls import split_url

_OLLAMA_URL = "http://localhost:11434"
_NUMBERED = re.compile(r"(gpt-|o)([5-9]|\d\d)")
_URL_ARGUMENTS = ("base_url", "api_base", "azure_endpoint")


def is_provider(name: str) -> bool:
    try:
        infer_provider_class(name)
    except ImportError:
        return True
    except (ValueError, UserError):
        return False
    return True


def named_model(
    provider: str, name: str, url: str | None, settings: Mapping[str, Any], **options: Any
) -> PydanticAIChat:
    if not is_provider(provider):
        raise InvalidInput(
            f"{provider!r} is no provider; use openai, anthropic, google, ollama or another of "
            "Pydantic AI's, or give the URL of a server that has a model of this name"
        )

    def make() -> Model[Any]:
        try:
            served = _provider(provider, url)
            model = infer_model(f"{provider}:{name}", lambda _: served)
            is_too_new = provider == "openai" and model.context_window is None and _NUMBERED.match(name)
            return _reasoning_model(name, served) if is_too_new else model
        except ImportError as error:
            raise _missing(provider, error) from error
        except UserError as error:
            # What follows is advice for those who call Pydantic AI themselves.
            reason = re.split(r" or pass it via|\n", str(error))[0]
            raise InvalidInput(f"the model '{provider}:{name}' cannot be used: {reason}") from None

    return PydanticAIChat(make, settings, is_owned=True, **options)


def responses_model(name: str, client_options: Mapping[str, Any]) -> Model[Any]:
    """The model of this name behind the Responses API, with a client of OpenAI's made from these options."""
    from openai import AsyncOpenAI
    from pydantic_ai.providers.openai import OpenAIProvider

    return _reasoning_model(name, OpenAIProvider(openai_client=AsyncOpenAI(**client_options)))


def _reasoning_model(name: str, provider: Provider[Any]) -> Model[Any]:
    """Makes a model that keeps its reasoning, which Pydantic AI drops for an unknown name."""
    from pydantic_ai.models.openai import OpenAIResponsesModel
    from pydantic_ai.profiles.openai import OpenAIModelProfile

    profile = OpenAIModelProfile(openai_supports_encrypted_reasoning_content=True)
    return OpenAIResponsesModel(name, provider=provider, profile=profile)


def _provider(name: str, url: str | None) -> Provider[Any]:
    if name == "ollama":
        parts = split_url(url or os.environ.get("OLLAMA_BASE_URL") or _OLLAMA_URL)
        url = parts._replace(path=parts.path or "/v1").geturl()
    if url is None:
        return infer_provider(name)
    made: Any = infer_provider_class(name)
    taken = inspect.signature(made).parameters
    argument = next((argument for argument in _URL_ARGUMENTS if argument in taken), None)
    if argument is None or name.startswith("gateway/"):
        raise InvalidInput(f"the provider {name!r} takes no URL")
    provider: Provider[Any] = made(**{argument: split_url(url).geturl()})
    return provider


def _missing(provider: str, error: ImportError) -> MissingExtra:
    group = re.search(r"pydantic-ai-slim\[([\w-]+)\]", str(error))
    if group and group[1] not in ("openai", "anthropic", "google"):
        return MissingExtra(f"The provider {provider!r} needs its SDK. Run: pip install '{group[0]}'")
    return MissingExtra(
        f"The provider {provider!r} needs its SDK, which comes with the 'models' extra. "
        "In a clone of Onceward, run: pip install '.[models]'"
    )
