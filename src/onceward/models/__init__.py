"""Chat models, embedders and token counters.

A chat model makes one attempt, and returns a reply or raises a failure with a cause (`chat`). All else is
done once, in `caller`: the budget, the retries, finding the JSON, and the record of each attempt.
`model_names` makes a model from whatever a user gives, and those that call a server learn from its refusals
(`adaptive_model`).

Embedders and rerankers run on this machine (`onnx`) or behind a server (`openai_embedding`). No SDK or model
is loaded until it is used.
"""

from typing import TYPE_CHECKING

from onceward.core.lazy_imports import lazy_names

if TYPE_CHECKING:
    from onceward.models.chat import ChatModel, ChatRequest, ModelError, Reply, ToolCall, Usage
    from onceward.models.model_names import chat_model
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
    "chat_model",
]

# Imported on first use, since every process loads this package and few of them chat.
if not TYPE_CHECKING:
    __getattr__ = lazy_names(
        __name__,
        {
            "chat": ("ChatModel", "ChatRequest", "ModelError", "Reply", "ToolCall", "Usage"),
            "model_names": ("chat_model",),
            "onnx": ("OnnxEmbedder", "OnnxReranker"),
            "openai_chat": ("OpenAIChat",),
            "openai_embedding": ("OpenAIEmbedder",),
            "prices": ("Price",),
            "scripted": ("ScriptedModel",),
        },
    )
