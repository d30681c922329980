"""What a query says besides its topic: an id, an identifier, an actor, a date."""

from functools import reduce

import numpy as np

from onceward.ledger.arrays import Mask, Positions, distinct
from onceward.ledger.snapshot import Snapshot
from onceward.views.recall.bm25 import WordMatch
from onceward.views.recall.kernels import Scores, among
from onceward.views.recall.mentioned_date_index import MentionedDateIndex
from onceward.views.recall.question import Identifier, Question
from onceward.views.recall.text_index import TextIndex

_DAY = 86_400_000_000
# People tell of a thing in the days after it happened.
_AFTERMATH = 7 * _DAY
# The first name in a question is most often whom it is about.
_FIRST_OF_SEVERAL, _LATER_NAME = 0.75, 0.15
# A name that is in more than this share of the texts is a way of addressing someone, and no topic.
_COMMON_NAME_SHARE = 0.05
_FEW_MENTIONS = 3
# An event is about a period that holds this share of the days it tells of, as Sunday does of a weekend.
_MOSTLY = 0.3


class Cues:
    def __init__(self, snapshot: Snapshot, question: Question, words: WordMatch, allowed: Mask) -> None:
        self._snapshot = snapshot
        self._question = question
        self._words = words
        self._allowed = allowed
        query = "SELECT seq, id FROM ow_events WHERE memory = ? AND id IN (...)"
        found = [
            row for row in snapshot.look_up(query, snapshot.memory, among=question.ids) if allowed[row[0] - 1]
        ]
        self.with_id = np.array(sorted(seq - 1 for seq, _ in found), np.intp)
        self._ids = {event_id.casefold() for _, event_id in found}
        self.with_identifier = [self._holders(identifier.term) for identifier in question.identifiers]
        self._mentions = self._rare_mentions()
        self._tellers, self._told_shares = (
            MentionedDateIndex.of(snapshot).within(question.days)
            if question.days
            else (np.zeros(0, np.intp), np.zeros(0, np.float32))
        )

    def _rare_mentions(self) -> list[tuple[Positions, float]]:
        """The events whose text has a name from the query, and how much that says."""
        common = _COMMON_NAME_SHARE * TextIndex.of(self._snapshot).held_events
        mentions = map(self._words.holders, self._question.name_terms)
        weighed = ((holders, 1 - max(0, len(holders) - _FEW_MENTIONS) / common) for holders in mentions)
        return [(holders, rarity) for holders, rarity in weighed if rarity > 0]

    def _holders(self, term: int) -> Positions:
        events = self._words.holders(term)
        return events[self._allowed[events]]

    def unknown_identifiers(self) -> list[Identifier]:
        return [
            identifier
            for identifier, holders in zip(self._question.identifiers, self.with_identifier, strict=True)
            if not len(holders) and not self._names_something(identifier.spelt)
        ]

    def _names_something(self, spelt: str) -> bool:
        return any(spelt.casefold() in event_id for event_id in self._ids) or any(
            self._snapshot.column(name).spelt_like(spelt) for name in ("actor", "thread")
        )

    def with_every_part(self, identifier: Identifier) -> Positions:
        """The events that spell it in another way, as "pump 3" does "pump-3"."""
        return self._holding_all(identifier.parts)

    def _holding_all(self, terms: tuple[int, ...]) -> Positions:
        holders = sorted(map(self._holders, terms), key=len)
        return distinct(reduce(lambda a, b: a[among(a, b)], holders))

    def id(self, events: Positions) -> Scores:
        return among(events, self.with_id).astype(np.float32)

    def identifier(self, events: Positions) -> Scores:
        """The share of the query's identifiers that each event holds."""
        share = np.zeros(len(events), np.float32)
        for holders in self.with_identifier:
            share += among(events, holders) / np.float32(len(self.with_identifier))
        return share

    def actor(self, events: Positions) -> Scores:
        """1 for an event by the actor that the query names, or about them."""
        named = self._question.actors
        signal = np.zeros(len(events), np.float32)
        if not named:
            return signal
        actors = self._snapshot.column("actor")
        value_of = np.zeros(len(actors.values) + 1, np.float32)  # the last is for an event without an actor
        for codes in named[1:]:
            value_of[codes] = _LATER_NAME
        value_of[named[0]] = most = _FIRST_OF_SEVERAL if named[1:] else 1
        signal = value_of[actors.dense(self._snapshot.seq)[events]]
        for holders, rarity in self._mentions:
            np.maximum(signal, among(events, holders) * np.float32(most * rarity), out=signal)
        return signal

    def date(self, events: Positions) -> Scores:
        """1 within a period that the query names, fading in the days after it."""
        signal = np.zeros(len(events), np.float32)
        at = self._snapshot.catalog.at[events] if self._question.periods else events
        for since, until in self._question.periods:
            fading = 0.9 * np.exp(-np.maximum(at - until, 0) / min(_AFTERMATH, 7 * max(1, until - since)))
            np.maximum(signal, np.where(at < until, 1, fading) * (at >= since), out=signal)
        return signal

    def told_date(self, events: Positions) -> Scores:
        """How surely each event tells of a day in a period that the query names."""
        signal = np.zeros(len(events), np.float32)
        if len(self._tellers):
            tells = among(events, self._tellers)
            signal[tells] = np.sqrt(self._told_shares[self._tellers.searchsorted(events[tells])])
        return signal

    def in_period(self, after: int = 0) -> Mask:
        """The allowed events of a named period or up to `after` later, and those that tell of it."""
        at = self._snapshot.catalog.at
        spans = ((at >= since) & (at < until + after) for since, until in self._question.periods)
        inside: Mask = reduce(np.logical_or, spans)
        inside[self._tellers[self._told_shares >= _MOSTLY]] = True
        return inside & self._allowed

    def to_sample(self) -> Mask:
        """The events of which an overview is asked: the period's, and of those the named actors'."""
        events = self.in_period() if self._question.periods else self._allowed.copy()
        if self._question.date_terms:
            events[self._holding_all(self._question.date_terms)] = True
        if self._question.actors:
            events[events] = self.actor(events.nonzero()[0]) > 0.5
        return events

    def focus(self) -> list[Mask]:
        """The allowed events of the named actor, and those of the named period: each gets its own search."""
        masks = []
        if self._question.actors:
            actors = self._snapshot.column("actor").dense(self._snapshot.seq)
            named = reduce(np.logical_or, (actors == code for code in self._question.actors[0]))
            masks.append(named & self._allowed)
        if self._question.periods:
            masks.append(self.in_period(_AFTERMATH))
        return masks
