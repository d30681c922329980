"""BM25 for the terms of one query."""

import numpy as np
from numpy.typing import NDArray

from onceward.ledger.arrays import Mask, Positions
from onceward.views.recall.kernels import Scores
from onceward.views.recall.text_index import TextIndex

MOST_TERMS = 64
_SATURATION = 0.7  # BM25's k1
_LENGTH_WEIGHT = 0.6  # BM25's b


class WordMatch:
    """`scores` has a score for every passage of the memory. Of a very long query, the rarest terms count."""

    def __init__(self, text: TextIndex, terms: tuple[int, ...]) -> None:
        self._text = text
        self._postings = {term: posting for term in terms if len((posting := text.postings.of(term)).rows)}
        self.terms_left_out = max(0, len(self._postings) - MOST_TERMS)
        self._used = sorted(self._postings.values(), key=lambda posting: len(posting.rows))[:MOST_TERMS]
        holders = np.array([len(posting.rows) for posting in self._used], np.float32)
        self.rarity: Scores = np.log1p((text.rows - holders + 0.5) / (holders + 0.5))
        self.mean_length = max(1.0, text.total_words / text.rows)
        self.scores: Scores = np.zeros(text.rows, np.float32)
        for rarity, (rows, counts) in zip(self.rarity, self._used, strict=True):
            lengths = text.lengths.take(rows) * np.float32(1 / self.mean_length)
            np.add.at(self.scores, rows, rarity * saturated(counts.astype(np.float32), lengths))

    def events_among(self, allowed: Mask) -> tuple[Positions, Scores]:
        """The allowed events that hold a term, and the score of each one's best passage."""
        rows = np.flatnonzero((self.scores > 0) & self._text.row_mask(allowed))
        events, scores = self._text.events_of(rows), self.scores[rows]
        if self._text.rows == self._text.events or not len(rows):
            return events, scores
        firsts = np.flatnonzero(np.diff(events, prepend=-1))
        return events[firsts], np.maximum.reduceat(scores, firsts)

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
        return self._text.events_of((self._postings.get(term) or self._text.postings.of(term)).rows)


def saturated(counts: NDArray[np.float32], relative_lengths: NDArray[np.float32]) -> Scores:
    """BM25's weight for a term that stands so often in a text of this length."""
    damping = relative_lengths * (_SATURATION * _LENGTH_WEIGHT) + _SATURATION * (1 - _LENGTH_WEIGHT)
    return counts / (counts + damping)
