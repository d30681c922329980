"""Orders the candidates, lets slower models look again at the best, and makes hits of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from onceward.core.events import Entry
from onceward.ledger.arrays import Mask
from onceward.ledger.snapshot import Snapshot
from onceward.models.reranking import Reranker, checked_scores
from onceward.views.recall.documents import texts_to_embed
from onceward.views.recall.kernels import Scores
from onceward.views.recall.passages import spans_of
from onceward.views.recall.results import Hit, Passage
from onceward.views.recall.signals import Candidates

# Not fitted: an event with the id asked for comes first, and one with the identifier before any without.
EXACT = {"id": 100.0, "identifier": 10.0}
_RERANKER_RANGE = 9.0
_MOST_PASSAGES = 3
_GOOD_PASSAGE_SHARE = 0.6


class Finalist(NamedTuple):
    entry: Entry
    passage_scores: Scores  # its own come first
    before: list[Entry]  # the turn before it, and the one before that

    def best_text(self) -> str:
        texts = texts_to_embed(self.entry)
        return texts[int(self.passage_scores[: len(texts)].argmax())]


@dataclass(frozen=True, slots=True)
class Ranking:
    """`parts[s, i]` is what the signal `names[s]` adds to the score of `finalists[i]`."""

    finalists: Sequence[Finalist]
    names: Sequence[str]
    parts: Scores

    def adding(self, signals: Mapping[str, Scores], weights: Mapping[str, float]) -> "Ranking":
        added = [weights[name] * values for name, values in signals.items()]
        return replace(self, names=[*self.names, *signals], parts=np.vstack([self.parts, *added]))

    def hits(self, count: int) -> tuple[Hit, ...]:
        best = np.argsort(-self.parts.sum(axis=0), kind="stable")[:count]
        hits = []
        for place, parts in zip(
            best.tolist(), self.parts.T[best].astype(float).round(4).tolist(), strict=True
        ):
            why = {name: part for name, part in zip(self.names, parts, strict=True) if part}
            finalist = self.finalists[place]
            hits.append(Hit(finalist.entry.event(), round(sum(parts), 4), why, _passages(finalist)))
        return tuple(sorted(hits, key=lambda hit: -hit.score))


def rank(
    snapshot: Snapshot,
    candidates: Candidates,
    weights: Mapping[str, float],
    count: int,
    *,
    with_context: bool,
) -> Ranking:
    """The best `count` candidates; the later of two that are equal comes first."""
    names = list(candidates.signals)
    factors = np.array([EXACT.get(name) or weights[name] for name in names], np.float32)
    parts = np.array(list(candidates.signals.values()), np.float32) * factors[:, None]
    at = snapshot.catalog.at[candidates.events]
    best = np.lexsort((at, parts.sum(axis=0)))[::-1][:count]
    seqs = (candidates.events[best] + 1).tolist()
    earlier = (candidates.before[best] + 1).tolist() if with_context else [[]] * len(seqs)
    entries = {entry.seq: entry for entry in snapshot.entries_at(set(seqs).union(*earlier))}
    finalists = [
        Finalist(entries[seq], candidates.passage_scores[first:], [entries[turn] for turn in turns if turn])
        for seq, first, turns in zip(seqs, candidates.firsts[best].tolist(), earlier, strict=True)
    ]
    return Ranking(finalists, names, _without_stand_ins(names, parts[:, best], ~candidates.is_turn[best]))


def _without_stand_ins(names: list[str], parts: Scores, alone: Mask) -> Scores:
    """An event that is no turn stood in for its neighbours, so all of that is its own words or meaning."""
    if alone.any():
        for row, name in enumerate(names):
            if name.endswith(("_words", "_meaning")):
                parts[names.index(name.rpartition("_")[2])] += parts[row] * alone
                parts[row] *= ~alone
    return parts


def _passages(finalist: Finalist) -> tuple[Passage, ...]:
    text = finalist.entry.text
    spans = spans_of(text)
    scores = finalist.passage_scores[: len(spans)].tolist()
    if len(spans) == 1:
        return (Passage(text[slice(*spans[0])], *spans[0], round(scores[0], 4)),)
    best = sorted(zip(scores, spans, strict=True), key=lambda pair: -pair[0])[:_MOST_PASSAGES]
    good = best[:1] + [pair for pair in best[1:] if pair[0] > _GOOD_PASSAGE_SHARE * best[0][0]]
    return tuple(Passage(text[start:end], start, end, round(score, 4)) for score, (start, end) in good)


def reranked(ranking: Ranking, reranker: Reranker, query: str) -> Ranking:
    """The reranker's order, below the exact matches."""
    scores = checked_scores(reranker, query, [finalist.best_text() for finalist in ranking.finalists])
    spread = (scores - scores.min()) / (np.ptp(scores) or 1)
    exact = Ranking(
        ranking.finalists, list(EXACT), ranking.parts[[ranking.names.index(name) for name in EXACT]]
    )
    return exact.adding({"reranker": spread.astype(np.float32)}, {"reranker": _RERANKER_RANGE})
