"""`thorough=True`: matches each token of the query with the most like token of each finalist."""

from collections.abc import Sequence

import numpy as np

from onceward.core.errors import ModelUnavailable
from onceward.models.embedding import TokenEmbedder
from onceward.views.recall.documents import texts_to_embed
from onceward.views.recall.english import STOP_WORDS
from onceward.views.recall.kernels import Scores
from onceward.views.recall.ranking import Finalist

_STOP_WORD_WEIGHT = 0.3
_LEAST_LIKENESS = 0.05
_LEAST_SPREAD = 0.05


def token_signals(embedder: TokenEmbedder, gist: str, finalists: Sequence[Finalist]) -> dict[str, Scores]:
    """How much of the query is in a finalist with the turn before it, and with the two before it."""
    windows = [[each.best_text(), *(texts_to_embed(turn)[-1] for turn in each.before)] for each in finalists]
    texts = list(dict.fromkeys(text for window in windows for text in window))
    try:
        (asked,) = embedder.embed_tokens([gist], purpose="query")
        matrices = embedder.embed_tokens(texts, purpose="document")
        likeness = {
            text: (asked @ tokens.T).max(axis=1) for text, tokens in zip(texts, matrices, strict=True)
        }
        # A token that every finalist has tells them apart least.
        telling = 1 - np.mean([likeness[window[0]] for window in windows], axis=0)
        telling *= [_weight(token) for token in embedder.tokenize(gist, purpose="query")]
    except Exception as error:
        raise ModelUnavailable(f"the embedder gave no vectors for tokens: {error}") from error

    def best_in(turns: int) -> Scores:
        return np.array([np.max([likeness[text] for text in window[:turns]], axis=0) for window in windows])

    # The logarithm asks for all of the query: one token without a match costs more than the others gain.
    exchange = np.log(np.maximum(best_in(2), _LEAST_LIKENESS)) @ telling
    return {
        "exchange_tokens": _above_average(exchange),
        "window_tokens": _above_average(best_in(3) @ telling),
    }


def _weight(token: str) -> float:
    word = token.strip("#\u2581\u0120").lower()  # without the marks that tokenizers put on pieces of words
    return 1 if word.isalnum() and word not in STOP_WORDS else _STOP_WORD_WEIGHT


def _above_average(values: Scores) -> Scores:
    lift = values - values.mean()
    return np.asarray(np.maximum(lift / max(lift.max(), _LEAST_SPREAD), -1), np.float32)
