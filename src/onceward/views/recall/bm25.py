"""BM25 for the terms of one query."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onceward.ledger.arrays import Mask, Positions
from onceward.views.recall.kernels import Scores
from onceward.views.recall.text_index import TextIndex

MOST_TERMS = 64
_SATURATION = 0.7  # BM25's k1
_LENGTH_WEIGHT = 0.6  # BM25's b


class WordMatch:
    """The BM25 match of one query.

    `scores` has a score for every passage of the memory. Of a very long query, the rarest terms count.
    """

    def __init__(self, text: TextIndex, terms: tuple[int, ...]) -> None:
        self._text = text
        self._postings = dict(zip(terms, text.postings.of(terms), strict=True))
        known = sorted(
            (pair for pair in self._postings.items() if len(pair[1].rows)), key=lambda pair: len(pair[1].rows)
        )
        self._used, self.terms_left_out = [each for _, each in known[:MOST_TERMS]], len(known[MOST_TERMS:])
        self.holder_counts = {term: len(posting.rows) for term, posting in known[:MOST_TERMS]}
        holders = list(self.holder_counts.values())
        self.rarity: Scores = np.array([rarity(n, text.held_rows) for n in holders], np.float32)
        self.mean_length = max(1.0, text.total_words / text.held_rows)
        self.scores: Scores = np.zeros(text.rows, np.float32)
        if self._used:
            rows, counts = map(np.concatenate, zip(*self._used, strict=True))
            lengths = text.lengths.take(rows) * np.float32(1 / self.mean_length)
            np.add.at(self.scores, rows, self.rarity.repeat(holders) * saturated(counts, lengths))

    def events_among(self, allowed: Mask) -> tuple[Positions, Scores]:
        """The allowed events that hold a term, and the score of each one's best passage."""
        rows = (self.scores > 0).nonzero()[0]
        events, scores = self._text.best_passages(rows, self.scores.take(rows))
        is_allowed = allowed.take(events)
        return (events, scores) if is_allowed.all() else (events[is_allowed], scores[is_allowed])

    def counts(self, rows: Positions) -> Scores:
        """How often each term stands in each of these ascending rows."""
        counts = np.empty((len(self._used), len(rows)), np.float32)
        for line, posting in zip(counts, self._used, strict=True):
            places = posting.rows.searchsorted(rows)
            found = posting.rows.take(places, mode="clip") == rows
            np.multiply(posting.counts.take(places, mode="clip"), found, out=line)
        return counts

    def holders(self, term: int) -> Positions:
        """The events that hold a term, ascending. One may be there for each of its passages."""
        return self._text.events_of((self._postings.get(term) or self._text.postings.of([term])[0]).rows)


def rarity(holders: int, passages: int) -> float:
    """BM25's inverse document frequency."""
    return math.log1p((passages - holders + 0.5) / (holders + 0.5))


def saturated(counts: NDArray[Any], relative_lengths: NDArray[np.float32]) -> Scores:
    """BM25's weight for a term that stands so often in a text of this length."""
    damping = relative_lengths * (_SATURATION * _LENGTH_WEIGHT) + _SATURATION * (1 - _LENGTH_WEIGHT)
    return np.asarray(counts / (counts + damping))
