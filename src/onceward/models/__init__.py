"""Chat models, embedders and token counters."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from onceward.models.chat import ChatModel, ChatRequest, ModelError, Reply, ToolCall, Usage
    from onceward.models.onnx import OnnxEmbedder, OnnxReranker
    from onceward.models.openai_chat import OpenAIChat
    from onceward.models.openai_embedding import OpenAIEmbedder
    from onceward.models.prices import Price
    from onceward.models.scripted import ScriptedModel

__all__ = [
    "ChatModel",
    "ChatRequest",
    "ModelError",
    "OnnxEmbedder",
    "OnnxReranker",
    "OpenAIChat",
    "OpenAIEmbedder",
    "Price",
    "Reply",
    "ScriptedModel",
    "ToolCall",
    "Usage",
]

# Imported on first use, since every process loads this package and few of them chat.
_HOMES = {
    "OnnxEmbedder": "onnx",
    "OnnxReranker": "onnx",
    "OpenAIEmbedder": "openai_embedding",
    "OpenAIChat": "openai_chat",
    "Price": "prices",
    "ScriptedModel": "scripted",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'chat')}"), name)
