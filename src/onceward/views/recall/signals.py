"""The second stage: the named signals of each candidate. A score is their weighted sum.

Each signal is about 0 to 1, or -1 to 1, and those of relevance are relative to the best candidate.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from onceward.ledger.arrays import Mask, Positions
from onceward.views.recall.blocks import Trait
from onceward.views.recall.bm25 import saturated
from onceward.views.recall.candidates import Search, with_neighbours
from onceward.views.recall.kernels import Scores, share_of_best
from onceward.views.recall.turns import NOBODY

TWO_BEFORE, BEFORE, AFTER, TWO_AFTER = range(4)
# An event that is no turn has no neighbours. Its own score stands in for theirs, at what is usual for a turn.
_STAND_IN = 0.5
_MOST_PASSAGES_PENALISED = 8


@dataclass(frozen=True, slots=True)
class Candidates:
    """Events that bear on the query. The `passage_scores` of `events[i]` begin at `firsts[i]`."""

    events: Positions
    signals: dict[str, Scores]
    threads: NDArray[np.int32]  # NOBODY for an event that is no turn
    before: Positions  # for each, the turn before it and the one before that, or NOBODY
    firsts: Positions
    passage_scores: Scores


class _Area:
    """The candidates and the turns around them. `own` and `around` are the places of each in `events`.

    An array over the area has one more place, which holds 0 and stands for a missing neighbour.
    """

    def __init__(self, search: Search, candidates: Positions) -> None:
        self.events = with_neighbours(search.turns, candidates)
        self.rows, self.firsts = search.text.passages_of(self.events)
        self.shown = search.snapshot.catalog.visible[self.events] | search.allowed[self.events]
        self.own = self.events.searchsorted(candidates)
        self.is_turn = search.turns.threads[candidates] != NOBODY
        around = search.turns.around(candidates)
        self.has_neighbour = around != NOBODY
        self.around = np.where(self.has_neighbour, self.events.searchsorted(around), len(self.events))
        threads = search.turns.threads[candidates]
        self._threads = np.sort(threads).searchsorted(threads)
        self.traits = self.by_event(np.add, search.text.traits.take(self.rows, axis=0).T.astype(np.float32))

    def by_event(self, combine: np.ufunc, of_rows: Scores) -> Scores:
        """Combines the values of each event's passages. A replaced event has none."""
        if len(self.rows) > len(self.events):
            of_rows = combine.reduceat(of_rows, self.firsts, axis=-1)
        values = np.zeros((*of_rows.shape[:-1], len(self.events) + 1), np.float32)
        np.multiply(of_rows, self.shown, out=values[..., :-1])
        return values

    def of_neighbour(self, values: Scores, which: int) -> Scores:
        return np.where(self.is_turn, values[self.around[which]], _STAND_IN * values[self.own])

    def of_question(self, values: Scores) -> Scores:
        """The value of the turn before, if that asked something."""
        before = self.around[BEFORE]
        return np.asarray(values[before] * (self.traits[Trait.QUESTIONS, before] > 0))

    def best_in_thread(self, values: Scores) -> Scores:
        own = values[self.own]
        best = np.zeros(len(own), np.float32)
        np.maximum.at(best, self._threads, own)
        return np.where(self.is_turn, best[self._threads], own)


def measure(search: Search, events: Positions) -> Candidates:
    """The signals of those of `events` that have something to do with the query."""
    area = _Area(search, events)
    passage_scores = search.words.scores[area.rows]
    passage_scores = share_of_best(passage_scores, area.by_event(np.maximum, passage_scores)[area.own].max())
    words = area.by_event(np.maximum, passage_scores)
    related = words > 0
    counts = area.by_event(np.add, search.words.counts(area.rows))
    signals = _word_signals(search, area, words, counts)
    if search.meaning:
        cosines = search.meaning.scan.cosines(area.rows)
        best = area.by_event(np.maximum, cosines)
        related |= best > search.meaning.related_above
        usual = search.meaning.usual
        lift = share_of_best(cosines - usual, best[area.own].max() - usual)
        # Until a passage has its vector, its words speak for its meaning.
        lift = np.where(search.meaning.vectors.has_vector(area.rows), lift, passage_scores)
        meaning = area.by_event(np.maximum, lift)
        signals["meaning"] = meaning[area.own]
        signals["window_meaning"] = np.maximum(signals["meaning"], meaning[area.around].max(axis=0))
        # A long message says at its start what it is about. A document need not.
        signals["lead_meaning"] = np.where(area.is_turn, lift[area.firsts[area.own]], signals["meaning"])
        passage_scores = (passage_scores + lift) / 2
    cues = search.cues
    signals |= {"actor": cues.actor(events), "date": cues.date(events), "told_date": cues.told_date(events)}
    signals |= _priors(search, area, events)
    signals |= {"identifier": cues.identifier(events), "id": cues.id(events)}
    signals["asked_again"] = _asked_again(search, area, counts)
    keep = _relevant(search, area, related, signals)
    before = np.append(np.where(area.shown, area.events, NOBODY), NOBODY)[area.around[[BEFORE, TWO_BEFORE]].T]
    kept = signals if keep.all() else {name: values[keep] for name, values in signals.items()}
    return Candidates(
        events[keep],
        kept,
        search.turns.threads[events[keep]],
        before[keep],
        area.firsts[area.own[keep]],
        passage_scores,
    )


def _relevant(search: Search, area: _Area, related: Mask, signals: dict[str, Scores]) -> Mask:
    """Priors only order events. To be returned, one must match, or be next to a turn that does."""
    if search.question.asks_overview:
        return np.ones(len(area.own), bool)
    matches = related[area.own] | related[area.around].any(axis=0)
    matches |= signals["id"] + signals["identifier"] > 0
    if not search.question.has_topic:
        matches |= signals["actor"] > 0.5
    elif matches.any():
        # "What did she achieve in May?" shares little with its answer, but says where to look.
        matches |= area.is_turn & (signals["date"] == 1)
        matches |= signals["told_date"] > 0.5
    return np.asarray(matches)


def _word_signals(search: Search, area: _Area, words: Scores, counts: Scores) -> dict[str, Scores]:
    own, near = counts.take(area.own, axis=1), counts.take(area.around, axis=1)
    lengths = area.traits[Trait.WORDS]
    usual_length = np.float32(5 * search.words.mean_length * search.text.held_rows / search.text.held_events)
    window_lengths = (lengths[area.own] + lengths[area.around].sum(axis=0)) / usual_length
    window = search.words.rarity @ saturated(own + near.sum(axis=1), window_lengths)
    new = search.words.rarity @ ((own > 0) & (near[:, TWO_BEFORE] + near[:, BEFORE] == 0))
    return {
        "words": words[area.own],
        "new_words": np.where(area.is_turn, share_of_best(new, new.max()), words[area.own]),
        "window_words": np.where(area.is_turn, share_of_best(window, window.max()), words[area.own]),
        "question_words": area.of_question(words),
        "earlier_words": area.of_neighbour(words, TWO_BEFORE),
        "thread_words": _in_thread(search, area, words),
    }


def _asked_again(search: Search, area: _Area, counts: Scores) -> Scores:
    """1 for each turn that puts this very question, and for its reply; but for the last such exchange.

    A question that is often asked would otherwise bury its evidence under its own copies.
    """
    question, nobody = search.question, np.zeros(len(area.own), np.float32)
    # Terms leave out the speakers' names, and `counts` those that no event has.
    if question.actors or len(counts) < len(question.terms):
        return nobody
    again = (area.traits[Trait.WORDS] == question.length) & (area.traits[Trait.QUESTIONS] > 0)
    again &= counts.all(axis=0)
    askings = (again[area.own] & area.is_turn).nonzero()[0]
    if len(askings) < 2:
        return nobody
    answered = askings[area.has_neighbour[AFTER, askings]]
    again[area.own[answered[-1] if len(answered) else askings[-1]]] = False
    return np.asarray((again[area.own] | again[area.around[BEFORE]]) & area.is_turn, np.float32)


def _in_thread(search: Search, area: _Area, values: Scores) -> Scores:
    # The answers to "which places has she seen?" lie in many threads, so the best thread must not take all.
    return values[area.own] if search.question.asks_several else area.best_in_thread(values)


def _priors(search: Search, area: _Area, events: Positions) -> dict[str, Scores]:
    traits = area.traits.take(area.own, axis=1)
    mine, yours = traits[Trait.FIRST_PERSON], traits[Trait.SECOND_PERSON]
    form = np.zeros(len(events), np.float32)
    for trait in search.question.answer_form:
        form += np.minimum(traits[trait] / (2 if trait == Trait.NAMES else 1), 1)
    passages = np.minimum(search.text.passage_counts(events), _MOST_PASSAGES_PENALISED)
    return {
        "answer_form": form,
        "listed_names": np.minimum(traits[Trait.NAMES] / 2, 1) * search.question.asks_several,
        "other_side": _by_other_side(search, events) * area.is_turn,
        "first_person": (mine - yours) / (mine + yours + 1) * area.is_turn,
        "asks": np.minimum(traits[Trait.QUESTIONS], 1) * area.is_turn,
        "opening": (area.is_turn & ~area.has_neighbour[TWO_BEFORE]).astype(np.float32),
        "length": np.log(passages, dtype=np.float32) / 2,
    }


def _by_other_side(search: Search, events: Positions) -> Scores:
    other = search.question.other_side
    found = np.zeros(len(events), bool)
    for column in map(search.snapshot.column, ("role", "actor")):
        if other and (code := column.code(other)) is not None:
            found |= column.dense(search.snapshot.seq)[events] == code
    return found.astype(np.float32)
