"""Makes the rankings of several memories comparable.

A memory scores words and meaning as shares of its own best match, so its best hit looks perfect however poor
it is. Each memory's shares are therefore scaled by how its best match compares with the best of all, with
terms weighed by their rarity in all the memories together. A hit then scores about as it would in one memory
that held everything, whatever the sizes. Nothing of this outlasts the call.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from onceward.ledger.arrays import Positions
from onceward.views.recall.bm25 import rarity, saturated
from onceward.views.recall.candidates import Search
from onceward.views.recall.kernels import Scores
from onceward.views.recall.ranking import Ranking, family_of


class Match(NamedTuple):
    """How well one memory's candidates match a query, in terms that do not depend on that memory."""

    passages: int
    holders: Mapping[int, int]  # by term, how many passages have it
    weights: Scores  # for each of those terms and each candidate passage, BM25's weight without the rarity
    best_cosine: float | None
    usual_cosine: float


def match_of(search: Search, candidates: Positions) -> Match:
    text, words, meaning = search.text, search.words, search.meaning
    rows = text.passages_of(candidates)[0]
    weights = saturated(words.counts(rows), text.lengths.take(rows) * np.float32(1 / words.mean_length))
    best = float(meaning.scan.cosines(rows).max()) if meaning and len(rows) else None
    return Match(text.held_rows, words.holder_counts, weights, best, meaning.usual if meaning else 0.0)


def pooled(rankings: Sequence[Ranking], matches: Sequence[Match]) -> list[Ranking]:
    passages, holders = sum(match.passages for match in matches), Counter[int]()
    for match in matches:
        holders.update(match.holders)
    by_words = _shares_of_best(
        [
            float(
                (np.array([rarity(holders[term], passages) for term in match.holders]) @ match.weights).max()
            )
            for match in matches
        ]
    )
    usual = min((match.usual_cosine for match in matches if match.best_cosine is not None), default=0.0)
    by_meaning = _shares_of_best([(match.best_cosine or usual) - usual for match in matches])
    return [
        _scaled(ranking, {"words": words, "meaning": meaning})
        for ranking, words, meaning in zip(rankings, by_words, by_meaning, strict=True)
    ]


def _shares_of_best(values: Sequence[float]) -> list[float]:
    return [max(value, 0) / max(*values, 1e-6) for value in values]


def _scaled(ranking: Ranking, factors: Mapping[str, float]) -> Ranking:
    column = np.array([factors.get(family_of(name), 1) for name in ranking.names], np.float32)[:, None]
    return replace(ranking, signals=ranking.signals * column)
