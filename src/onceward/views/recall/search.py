"""Searches one memory, and any others that the caller names.

A model never runs inside a snapshot. So a recall reads the query in one, embeds it, and ranks in another.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from onceward.core import limits
from onceward.core.errors import InvalidInput, ModelUnavailable
from onceward.core.filters import EVERYTHING, Filter
from onceward.core.results import Note
from onceward.core.times import TimeLike, parse_time
from onceward.core.values import check_text, check_whole, quoted
from onceward.ledger.arrays import Positions, distinct
from onceward.ledger.coverage import caveats_for
from onceward.ledger.ledger import Ledger
from onceward.ledger.snapshot import Snapshot
from onceward.models.embedding import Embedder, TokenEmbedder
from onceward.models.reranking import Reranker
from onceward.views.recall import backlog, weights
from onceward.views.recall.bm25 import MOST_TERMS, WordMatch
from onceward.views.recall.candidates import Search, find_candidates, with_neighbours
from onceward.views.recall.cues import Cues
from onceward.views.recall.index_loading import recall_snapshot
from onceward.views.recall.kernels import among
from onceward.views.recall.query_embedding import QueryEmbedding
from onceward.views.recall.question import Question, read_question
from onceward.views.recall.ranking import Ranking, overview, rank, reranked
from onceward.views.recall.results import Indexed, Recalled
from onceward.views.recall.score_fusion import Match, match_of, pooled
from onceward.views.recall.signals import Candidates, measure
from onceward.views.recall.text_index import TextIndex
from onceward.views.recall.token_matching import token_signals
from onceward.views.recall.turns import Turns

# How many of the best a slower model looks at again.
FINALISTS = 40


class Found(NamedTuple):
    """What the first two stages give. `candidates` is None where nothing is relevant."""

    snapshot: Snapshot
    question: Question
    candidates: Candidates | None
    searched: int
    matched: int
    notes: list[Note]
    search: Search | None = None


class _Ranked(NamedTuple):
    """One memory's part in a recall. `match` is there only if it is to be pooled with others."""

    found: Found
    ranking: Ranking | None = None
    match: Match | None = None


class Recall:
    def __init__(self, ledger: Ledger, embedder: Embedder | None, reranker: Reranker | None) -> None:
        self._ledger = ledger
        self._embedder = embedder
        self._reranker = reranker

    def search(
        self,
        query: str,
        where: Filter,
        *,
        k: int = 10,
        thorough: bool = False,
        now: TimeLike | None = None,
        lexical: bool = False,
        also: Sequence["Recall"] = (),
    ) -> Recalled:
        """Finds the best `k` hits.

        `lexical` searches by words alone, and touches no model. `where` does not apply to `also`.
        """
        _check_query(query)
        check_whole(k, "k", 1)
        reranker = None if lexical else self._reranker
        count = max(k, FINALISTS) if thorough or reranker else k
        parts = [self._ranked(query, where, k, count, thorough, now, lexical, is_pooled=bool(also))]
        notes, is_overview = parts[0].found.notes, parts[0].found.question.asks_overview
        if also and is_overview:
            notes.append(Note("own-memory-only", "a query with no topic is an overview of this memory alone"))
        for other in () if is_overview else also:
            parts.append(other._ranked(query, EVERYTHING, k, count, thorough, now, lexical, is_pooled=True))
        notes = _joined_notes([part.found for part in parts])
        searched, matched = sum(p.found.searched for p in parts), sum(p.found.matched for p in parts)
        rankings = [part.ranking for part in parts if part.ranking]
        if not rankings:
            return Recalled((), searched, matched, (*notes, Note("nothing-relevant", _why_nothing(searched))))
        if len(rankings) > 1:
            rankings = pooled(rankings, [part.match for part in parts if part.match])
        if reranker and not is_overview:
            try:
                rankings = reranked(rankings, reranker, query)
            except ModelUnavailable as error:
                notes.append(Note("reranker-unavailable", f"the hits were not reranked: {error}"))
        hits = sorted((hit for ranking in rankings for hit in ranking.hits(k)), key=lambda hit: -hit.score)
        return Recalled(tuple(hits[:k]), searched, matched, tuple(notes))

    def _ranked(
        self,
        query: str,
        where: Filter,
        k: int,
        count: int,
        thorough: bool,
        now: TimeLike | None,
        lexical: bool,
        *,
        is_pooled: bool,
    ) -> _Ranked:
        with self.find(query, where, count, now=now, lexical=lexical) as found:
            if found.candidates is None or found.search is None:
                return _Ranked(found)
            if found.question.asks_overview:
                return _Ranked(found, overview(found.snapshot, found.candidates, weights.LEXICAL, k))
            by_meaning = "meaning" in found.candidates.signals
            fitted = weights.HYBRID if by_meaning else weights.LEXICAL
            ranking = rank(found.snapshot, found.candidates, fitted, count, with_context=thorough)
            match = match_of(found.search, found.candidates.events) if is_pooled else None
        if thorough and not lexical:
            ranking = self._matched_by_tokens(ranking, found, by_meaning)
        return _Ranked(found, ranking, match)

    def index(self, *, reembed: bool = False, progress: Callable[[int, int], None] | None = None) -> Indexed:
        return backlog.drain(self._ledger, self._embedder, reembed=reembed, progress=progress)

    @contextmanager
    def find(
        self, query: str, where: Filter, count: int, *, now: TimeLike | None = None, lexical: bool = False
    ) -> Iterator[Found]:
        """The candidates and their signals, before any weight. Fitting the weights starts here too."""
        notes: list[Note] = []
        by_meaning = not lexical and self._embedder is not None
        with recall_snapshot(self._ledger, with_vectors=by_meaning) as snapshot:
            moment = snapshot.now if now is None else parse_time(now, snapshot.zone, "now")
            question = read_question(query, snapshot, Turns.of(snapshot), moment)
            if lexical or self._embedder is None or not snapshot.seq or question.asks_overview:
                yield _find(snapshot, question, where, count, None, notes)
                return
            embedding = QueryEmbedding(snapshot, self._embedder, notes)
        embedding.run(self._ledger, question.gist)
        with recall_snapshot(self._ledger, with_vectors=True) as later:
            if not later.extends(snapshot):
                question = read_question(query, later, Turns.of(later), moment)  # actors have new codes
            yield _find(later, question, where, count, embedding, notes)

    def _matched_by_tokens(self, ranking: Ranking, found: Found, by_meaning: bool) -> Ranking:
        reason = "it needs an embedder that works and gives a vector for each token"
        if by_meaning and isinstance(self._embedder, TokenEmbedder):
            try:
                signals = token_signals(self._embedder, found.question.gist, ranking.finalists)
            except ModelUnavailable as error:
                reason = str(error)
            else:
                return ranking.adding(signals, weights.THOROUGH)
        found.notes.append(Note("not-thorough", f"tokens were not matched: {reason}"))
        return ranking


def _joined_notes(founds: Sequence[Found]) -> list[Note]:
    """The first memory's notes, and the others' under their names. An id is missing only if all lack it."""
    own, *others = founds
    lacking = [found.notes for found in founds if found.searched]
    notes = [
        note for note in own.notes if note.cause != "no-such-id" or all(note in each for each in lacking)
    ]
    for found in others:
        news = (note for note in found.notes if note.cause != "no-such-id" and note not in notes)
        notes += [Note(note.cause, f"in {quoted(found.snapshot.name)}: {note.message}") for note in news]
    return notes


def _check_query(query: str) -> None:
    if not check_text(query, "the query").strip():
        raise InvalidInput("the query is empty; to list events, use events()")
    if len(query) > limits.QUESTION_CHARACTERS:
        raise InvalidInput(
            f"the query has {len(query):,} characters; the limit is {limits.QUESTION_CHARACTERS:,}"
        )


def _find(
    snapshot: Snapshot,
    question: Question,
    where: Filter,
    count: int,
    embedding: QueryEmbedding | None,
    notes: list[Note],
) -> Found:
    text = TextIndex.of(snapshot)
    allowed = snapshot.select(where) & text.searchable
    notes += caveats_for(snapshot, where).notes
    if not (searched := int(np.count_nonzero(allowed))):
        return Found(snapshot, question, None, 0, 0, notes)
    words = WordMatch(text, question.terms)
    if words.terms_left_out:
        notes.append(Note("long-query", f"only the {MOST_TERMS} rarest words of the query were searched for"))
    cues = Cues(snapshot, question, words, allowed)
    meaning = embedding.meaning(snapshot, text) if embedding else None
    search = Search(snapshot, question, allowed, text, Turns.of(snapshot), words, cues, meaning)
    events, matched = _candidates(search, count, notes)
    candidates = measure(search, events) if len(events) else None
    relevant = candidates if candidates and len(candidates.events) else None
    return Found(snapshot, question, relevant, searched, matched, notes, search)


def _candidates(search: Search, count: int, notes: list[Note]) -> tuple[Positions, int]:
    events, matched = find_candidates(search, count)
    unknown = search.cues.unknown_identifiers()
    respelt = [search.cues.with_every_part(identifier) for identifier in unknown]
    absent = [quoted(each.spelt) for each, holders in zip(unknown, respelt, strict=True) if not len(holders)]
    if absent:
        notes.append(Note("no-such-id", f"no such id: none of the events searched has {', '.join(absent)}"))
    if search.question.only_identifiers and len(unknown) == len(search.question.identifiers):
        # An id that is merely like the one asked for is a wrong answer.
        holders = distinct(*respelt)
        return holders[-max(count, FINALISTS) :], len(holders)
    if search.question.only_identifiers and not search.question.actors:
        # Nor is a line that shares only the "blk" of "blk_7042".
        spellings = map(search.cues.with_every_part, search.question.identifiers)
        if len(holders := distinct(search.cues.with_id, *search.cues.with_identifier, *spellings)):
            near = with_neighbours(search.turns, events[among(events, holders)])
            return events[among(events, near)], len(holders)
    return events, matched


def _why_nothing(searched: int) -> str:
    if not searched:
        return "there are no events to search"
    return f"none of the {searched:,} events searched is relevant to the query"
