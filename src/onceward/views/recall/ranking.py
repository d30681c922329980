"""Orders the candidates, lets slower models look again at the best, and makes hits of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np

from onceward.core.documents import citation_of
from onceward.core.events import Entry
from onceward.ledger.arrays import Mask
from onceward.ledger.snapshot import Snapshot
from onceward.models.reranking import Reranker, checked_scores
from onceward.views.recall.kernels import Scores
from onceward.views.recall.overview import spread
from onceward.views.recall.passages import spans_of
from onceward.views.recall.results import Hit, Passage
from onceward.views.recall.searchable_text import texts_to_embed
from onceward.views.recall.signals import Candidates
from onceward.views.recall.turns import NOBODY

# Not fitted: an event with the id asked for comes first, and an identifier outweighs a likeness.
# The labelled conversations never repeat a question, so they cannot weigh that either.
FIXED = {"id": 100.0, "identifier": 10.0, "asked_again": -4.0}
_RERANKER_RANGE = 9.0
_MOST_PASSAGES = 3
_GOOD_PASSAGE_SHARE = 0.6


class Finalist(NamedTuple):
    entry: Entry
    passage_scores: Scores  # one for each of its passages, then other events', which are ignored
    before: list[Entry]  # the turn before it, and the one before that

    def best_text(self) -> str:
        texts = texts_to_embed(self.entry)
        return texts[int(self.passage_scores[: len(texts)].argmax())]


@dataclass(frozen=True, slots=True)
class Ranking:
    """The finalists of one memory, with their signals.

    `signals[s, i]` is the value of the signal `names[s]` for `finalists[i]`.
    """

    memory: str
    finalists: Sequence[Finalist]
    is_turn: Mask
    names: Sequence[str]
    signals: Scores
    weights: Mapping[str, float]

    def adding(self, signals: Mapping[str, Scores], weights: Mapping[str, float]) -> "Ranking":
        """Returns a ranking with more signals, and these weights for all of them."""
        joined = np.vstack([self.signals, *signals.values()])
        return replace(self, names=[*self.names, *signals], signals=joined, weights=weights)

    def hits(self, count: int) -> tuple[Hit, ...]:
        parts = self._parts().T.astype(float).round(4)
        scores = parts.sum(axis=1).round(4)
        best = np.argsort(-scores, kind="stable")[:count]
        events = [self.finalists[place].entry.event() for place in best.tolist()]
        return tuple(
            Hit(
                event,
                score,
                {name: part for name, part in zip(self.names, own, strict=True) if part},
                _passages(self.finalists[place]),
                self.memory,
                citation_of(event),
            )
            for event, place, score, own in zip(
                events, best.tolist(), scores[best].tolist(), parts[best].tolist(), strict=True
            )
        )

    def _parts(self) -> Scores:
        parts = self.signals * _factors(self.names, self.weights)[:, None]
        if self.is_turn.all():
            return parts
        # An event that is no turn stood in for its neighbours, so all of that is its own words or meaning.
        return np.where(self.is_turn, parts, _without_stand_ins(tuple(self.names)) @ parts)


def rank(
    snapshot: Snapshot,
    candidates: Candidates,
    weights: Mapping[str, float],
    count: int,
    *,
    with_context: bool,
) -> Ranking:
    """The best `count` candidates; the later of two that are equal comes first."""
    names, signals, scores = _weighed(candidates, weights)
    best = np.lexsort((snapshot.catalog.at[candidates.events], scores))[::-1][:count]
    seqs = (candidates.events[best] + 1).tolist()
    earlier = (candidates.before[best] + 1).tolist() if with_context else [[]] * len(seqs)
    entries = {entry.seq: entry for entry in snapshot.entries_at(set(seqs).union(*earlier))}
    finalists = [
        Finalist(entries[seq], candidates.passage_scores[first:], [entries[turn] for turn in turns if turn])
        for seq, first, turns in zip(seqs, candidates.firsts[best].tolist(), earlier, strict=True)
    ]
    is_turn = candidates.threads[best] != NOBODY
    return Ranking(snapshot.name, finalists, is_turn, names, signals[:, best], weights)


def overview(snapshot: Snapshot, candidates: Candidates, weights: Mapping[str, float], count: int) -> Ranking:
    """Ranks `count` candidates that cover their threads and their time.

    The weights choose among neighbours.
    """
    merit = _weighed(candidates, weights)[2]
    signals = {name: candidates.signals[name] for name in ("id", "identifier")}
    signals["spread"] = spread(snapshot.catalog.at[candidates.events], candidates.threads, merit)
    return rank(snapshot, replace(candidates, signals=signals), {"spread": 1.0}, count, with_context=False)


def _weighed(candidates: Candidates, weights: Mapping[str, float]) -> tuple[list[str], Scores, Scores]:
    """The signals' names, their values, and each candidate's score."""
    names = list(candidates.signals)
    signals = np.array(list(candidates.signals.values()), np.float32)
    # Summed row by row: a matrix product may give equal columns unequal sums.
    return names, signals, (signals * _factors(names, weights)[:, None]).sum(axis=0)


def _factors(names: Sequence[str], weights: Mapping[str, float]) -> Scores:
    return np.array([FIXED.get(name) or weights[name] for name in names], np.float32)


def family_of(name: str) -> str:
    """Returns a signal's family, such as `words` for `window_words`."""
    return name.rpartition("_")[2] if name.endswith(("_words", "_meaning")) else name


@cache
def _without_stand_ins(names: tuple[str, ...]) -> Scores:
    """The matrix that adds each signal to the head of its family."""
    return np.array([[family_of(name) == head for name in names] for head in names], np.float32)


def _passages(finalist: Finalist) -> tuple[Passage, ...]:
    text = finalist.entry.text
    spans = spans_of(text)
    scores = finalist.passage_scores[: len(spans)].tolist()
    if len(spans) == 1:
        return (Passage(text[slice(*spans[0])], *spans[0], round(scores[0], 4)),)
    best = sorted(zip(scores, spans, strict=True), key=lambda pair: -pair[0])[:_MOST_PASSAGES]
    good = best[:1] + [pair for pair in best[1:] if pair[0] > _GOOD_PASSAGE_SHARE * best[0][0]]
    return tuple(Passage(text[start:end], start, end, round(score, 4)) for score, (start, end) in good)


def reranked(rankings: Sequence[Ranking], reranker: Reranker, query: str) -> list[Ranking]:
    """The reranker's order, below the exact matches."""
    texts = [finalist.best_text() for ranking in rankings for finalist in ranking.finalists]
    scores = checked_scores(reranker, query, texts)
    spread = (1 - (scores.max() - scores) / (np.ptp(scores) or 1)).astype(np.float32)
    shares = np.split(spread, np.cumsum([len(ranking.finalists) for ranking in rankings])[:-1])
    return [
        ranking.adding({"reranker": own}, dict.fromkeys(ranking.names, 0.0) | {"reranker": _RERANKER_RANGE})
        for ranking, own in zip(rankings, shares, strict=True)
    ]
