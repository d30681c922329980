"""`thorough=True`: compares the query with each finalist token by token."""

from collections.abc import Sequence

import numpy as np

from onceward.core.errors import ModelUnavailable
from onceward.models.embedding import TokenEmbedder, Vectors
from onceward.views.recall.english import FILLER
from onceward.views.recall.kernels import Scores
from onceward.views.recall.ranking import Finalist
from onceward.views.recall.searchable_text import texts_to_embed

# What a match is worth in the finalist itself, in the turn before it, and in the one before that.
_BY_DISTANCE = np.array([1, 0.9, 0.8], np.float32)
_FILLER_WEIGHT = 0.3
# Brings the differences between cosines to the range of the other signals.
_STRETCH = 5


def token_signals(embedder: TokenEmbedder, gist: str, finalists: Sequence[Finalist]) -> dict[str, Scores]:
    """How much more of the query each finalist covers than the average one."""
    windows = [[each.best_text(), *(texts_to_embed(turn)[-1] for turn in each.before)] for each in finalists]
    texts = list(dict.fromkeys(text for window in windows for text in window))
    try:
        (asked,) = embedder.embed_tokens([gist], purpose="query")
        weights = np.array([_weight(token) for token in embedder.tokenize(gist, purpose="query")] or [1])
        matrices = dict(zip(texts, embedder.embed_tokens(texts, purpose="document"), strict=True))
        coverage = _coverage(asked, weights, matrices, windows)
    except Exception as error:
        raise ModelUnavailable(f"the embedder gave no vectors for tokens: {error}") from error
    return {"tokens": np.asarray(_STRETCH * (coverage - coverage.mean()), np.float32)}


def _coverage(
    asked: Vectors, weights: Scores, matrices: dict[str, Vectors], windows: list[list[str]]
) -> Scores:
    """How well each token of the query is matched in each window of texts, on average."""
    likeness = {text: (tokens @ asked.T).max(axis=0) for text, tokens in matrices.items()}
    best = [
        (_BY_DISTANCE[: len(texts), None] * [likeness[t] for t in texts]).max(axis=0) for texts in windows
    ]
    # A token that every finalist has tells them apart least.
    weights = weights * (1.001 - np.mean([likeness[own] for own, *_ in windows], axis=0))
    return np.asarray(np.array(best) @ weights / weights.sum())


def _weight(token: str) -> float:
    word = token.strip("#\u2581\u0120").lower()  # without the marks that tokenizers put on pieces of words
    return 1 if word.isalnum() and word not in FILLER else _FILLER_WEIGHT
