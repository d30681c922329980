"""The embedder and reranker of every command, chosen in the environment so that all commands agree."""

import os
from typing import Any

from onceward.core.errors import InvalidInput


def models_from_environment() -> dict[str, Any]:
    """Keywords for `onceward.open`, from ONCEWARD_EMBEDDER (and its _URL or _FILE) and ONCEWARD_RERANKER."""
    name, url, file = (os.environ.get(f"ONCEWARD_EMBEDDER{suffix}") for suffix in ("", "_URL", "_FILE"))
    models: dict[str, Any] = {}
    if name == "none":
        models["embedder"] = None
    elif name and url:
        from onceward.models.openai_embedding import OpenAIEmbedder

        models["embedder"] = OpenAIEmbedder(name, url=url)
    elif name:
        from onceward.models.onnx import DEFAULT_FILE, OnnxEmbedder

        models["embedder"] = OnnxEmbedder(name, file=file or DEFAULT_FILE)
    elif url or file:
        raise InvalidInput(
            "ONCEWARD_EMBEDDER_URL and ONCEWARD_EMBEDDER_FILE need a model in ONCEWARD_EMBEDDER"
        )
    if reranker := os.environ.get("ONCEWARD_RERANKER"):
        from onceward.models.onnx import OnnxReranker

        models["reranker"] = OnnxReranker(reranker)
    return models
