"""The options that name a chat model, for every command that calls one."""

from typing import Annotated, Any

import typer

from onceward.core.errors import InvalidInput
from onceward.models.chat import ChatModel


def _option(name: str, metavar: str, help: str) -> Any:
    variable = "ONCEWARD_" + name.removeprefix("--").upper().replace("-", "_")
    return typer.Option(name, envvar=variable, metavar=metavar, help=help, rich_help_panel="Model")


ModelName = Annotated[
    str | None, _option("--model", "NAME", "PROVIDER:MODEL, or a model as --model-url's server names it.")
]
ModelUrl = Annotated[
    str | None,
    _option("--model-url", "URL", "An OpenAI-compatible server, such as http://localhost:11434/v1."),
]
ContextTokens = Annotated[
    int | None,
    _option("--context-tokens", "N", "What the model's context holds, if not its listed figure or 8,192."),
]
ThinkingTokens = Annotated[
    int | None,
    _option("--thinking-tokens", "N", "Added to each reply's limit; 16,000 for a model that thinks."),
]
ModelTimeout = Annotated[float, _option("--model-timeout", "SECONDS", "How long one call may take.")]
# With a variable of its own, so that a model set for other commands is not sent everyone's messages.
ExtractingModel = Annotated[
    str | None,
    typer.Option(
        "--model",
        envvar="ONCEWARD_EXTRACT_MODEL",
        metavar="NAME",
        help="A chat model that extracts facts from messages, in the background.",
        rich_help_panel="Model",
    ),
]


def open_model(
    name: str | None,
    url: str | None,
    context_tokens: int | None = None,
    timeout_seconds: float = 120.0,
    thinking_tokens: int | None = None,
) -> ChatModel:
    from onceward.models.model_names import chat_model, names_a_provider
    from onceward.models.openai_chat import OpenAIChat

    if not name:
        raise InvalidInput("name a chat model with --model, such as openai:gpt-5-mini or ollama:qwen3")
    make = chat_model if names_a_provider(name, url) else OpenAIChat
    return make(
        name,
        url=url,
        context_tokens=context_tokens,
        timeout_seconds=timeout_seconds,
        thinking_tokens=thinking_tokens,
    )
