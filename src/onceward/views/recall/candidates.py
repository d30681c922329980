"""The first stage: cheap scores over the whole memory choose a few hundred events to look at closely."""

from dataclasses import dataclass

import numpy as np

from onceward.ledger.arrays import Mask, Positions, distinct
from onceward.ledger.snapshot import Snapshot
from onceward.views.recall.bm25 import WordMatch
from onceward.views.recall.cues import Cues
from onceward.views.recall.kernels import Scores, among, highest, share_of_best
from onceward.views.recall.overview import thinned
from onceward.views.recall.question import Question
from onceward.views.recall.text_index import TextIndex
from onceward.views.recall.turns import Turns
from onceward.views.recall.vector_index import Scan, VectorIndex

_LEAST_SEEDS = 64
_POOL_PER_SEED = 2


@dataclass(frozen=True, slots=True)
class Meaning:
    """The memory's vectors, and how a query's compares with them."""

    vectors: VectorIndex
    scan: Scan
    usual: float  # the cosine that a passage has by chance
    related_above: float


@dataclass(frozen=True, slots=True)
class Search:
    """One query against one snapshot."""

    snapshot: Snapshot
    question: Question
    allowed: Mask
    text: TextIndex
    turns: Turns
    words: WordMatch
    cues: Cues
    meaning: Meaning | None


def find_candidates(search: Search, wanted: int) -> tuple[Positions, int]:
    """The events worth a close look, with the turns around them; and how many events match by words."""
    seeds = max(_LEAST_SEEDS, wanted + wanted // 2)
    size = _POOL_PER_SEED * seeds
    matching, scores = search.words.events_among(search.allowed)
    if search.question.asks_overview:
        return distinct(search.cues.with_id, thinned(search.cues.to_sample(), search.turns, wanted)), len(
            matching
        )
    focuses = search.cues.focus()
    pools = [search.cues.with_id, matching[highest(scores, size)]]
    if search.meaning:
        pools += _nearest(search.meaning, search.text, search.allowed, focuses, seeds)
    for focus in focuses:
        inside = focus[matching].nonzero()[0]
        pools.append(matching[inside[highest(scores[inside], seeds)]])
        if not search.question.has_topic:
            pools.append(focus.nonzero()[0][-seeds:])
    for holders in search.cues.with_identifier:
        inside = np.flatnonzero(among(matching, holders))
        pools.append(matching[inside[highest(scores[inside], seeds)]])
    pool = distinct(*pools)
    if len(pool) > seeds:
        pool = pool[highest(_rough_scores(search, pool), seeds)]
    candidates = with_neighbours(search.turns, pool)
    return candidates[search.allowed[candidates]], len(matching)


def with_neighbours(turns: Turns, events: Positions) -> Positions:
    around = turns.around(events).ravel()
    return distinct(events, around[around >= 0])


def _nearest(
    meaning: Meaning, text: TextIndex, allowed: Mask, focuses: list[Mask], seeds: int
) -> list[Positions]:
    """The events nearest in meaning: of all that are allowed, and of each focus."""

    def shortlist(events: Mask, count: int) -> tuple[Positions, Scores]:
        rows = text.row_mask(events & meaning.vectors.held)
        return text.best_passages(*meaning.scan.shortlist(rows, count))

    events, cosines = shortlist(allowed, _POOL_PER_SEED * seeds)
    pools = [events[highest(cosines, _POOL_PER_SEED * seeds)]]
    for focus in focuses:
        inside = focus[events].nonzero()[0]
        # A focus that is a fair part of the memory is well served by the search of the whole.
        own = (events[inside], cosines[inside]) if len(inside) >= 2 * seeds else shortlist(focus, seeds)
        pools.append(own[0][highest(own[1], seeds)])
    return pools


def _rough_scores(search: Search, events: Positions) -> Scores:
    rows, firsts = search.text.passages_of(events)

    def best(of_rows: Scores) -> Scores:
        return of_rows if len(rows) == len(events) else np.maximum.reduceat(of_rows, firsts)

    words = best(search.words.scores[rows])
    scores = share_of_best(words, words.max())
    if meaning := search.meaning:
        lift = best(meaning.scan.cosines(rows)) - meaning.usual
        scores = scores + np.where(meaning.vectors.held[events], share_of_best(lift, lift.max()), scores)
    cues, question = search.cues, search.question
    for present, weight, cue in (
        (question.actors, 0.6, cues.actor),
        (question.periods, 1, cues.date),
        (question.periods, 1, cues.told_date),
        (question.identifiers, 3, cues.identifier),
        (cues.with_id, 9, cues.id),
    ):
        if len(present):
            scores += weight * cue(events)
    return scores
