"""What a reranker is."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from onceward.core.errors import ModelUnavailable


class Reranker(Protocol):
    def rerank(self, query: str, texts: Sequence[str]) -> ArrayLike:
        """A score for each text, in their order. Higher is more relevant."""


def checked_scores(reranker: Reranker, query: str, texts: Sequence[str]) -> NDArray[np.float64]:
    """The reranker's scores. Any failure of it is a `ModelUnavailable`."""
    try:
        scores = np.asarray(reranker.rerank(query, texts), np.float64)
    except ModelUnavailable:
        raise
    except Exception as error:
        raise ModelUnavailable(f"the reranker failed with {type(error).__name__}: {error}") from error
    if scores.shape != (len(texts),) or not np.isfinite(scores).all():
        raise ModelUnavailable(f"the reranker did not return one finite score for each of {len(texts)} texts")
    return scores
