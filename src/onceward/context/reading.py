"""Reads a question: every typed query that its words can mean, or which words stood in the way."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import islice, product
from typing import NamedTuple

import numpy as np

from onceward.context.grammar import GRAMMAR, GRAMMAR_WORDS
from onceward.context.lexicon import SECONDS_IN
from onceward.context.parsing import Parser, TooManyReadings
from onceward.context.queries import Reading, Setting, readings_of
from onceward.context.terminals import Terminals
from onceward.context.vocabulary import Vocabulary
from onceward.context.words import FUNCTION_WORDS, Word, split_words
from onceward.core.filters import DATA_PREFIX, EVERYTHING, Filter, quoted
from onceward.core.periods import Mention, Period, find_periods
from onceward.core.queries import STATE_OPERATIONS, Query
from onceward.core.results import Note
from onceward.core.times import from_micros
from onceward.core.values import nearest
from onceward.ledger.arrays import Mask

_LONGEST_QUESTION_CHARACTERS = 2_000
_LONGEST_QUESTION_WORDS = 40
_MOST_READINGS = 24
_MOST_WORDS_NAMED = 8
_NAMES_TO_COMPARE = 200
_COURTESIES = (
    *(("please",), ("do", "you", "know"), ("i'd", "like", "to", "know"), ("i", "want", "to", "know")),
    *(("i", "need", "to", "know"), ("i", "would", "like", "to", "know")),
)
_OPENINGS = (("hey",), ("hi",), ("hello",), ("ok",), ("so",), ("can", "you"), ("could", "you"))
# These change nothing in a question about events. In one about state they would: "was it ever shut?"
_EMPHASES = (
    *(("in", "total"), ("so", "far"), ("to", "date"), ("at", "all"), ("of", "all", "time")),
    *(("in", "all"), ("altogether",), ("overall",), ("ever",), ("exactly",)),
)
_TURNS = Filter.parse({"role": {"exists": True}})
_TENSES = {
    "past": ("was", "were", "had", "did"),
    "present": ("is", "are"),
    "holds": ("has", "have"),
    "counts": ("many", "number", "count", "often"),
    "so_far": ("far", "date", "ever", "happened", "occurred"),
    "earlier": ("before", "prior", "earlier", "until", "till", "through", "up", "by"),
}
_WORD_SYMBOLS = ("number", "bucket", "row", "outcome", "role", "verb", "bare_verb", "members", "slowest")
_CODE_SYMBOLS = ("number", "amount", "status_class", "compound", "id")
_AT_THE_END = ("at", "the", "end")


class Understanding(NamedTuple):
    """`certain` means one reading, with no doubt about it."""

    queries: tuple[Query, ...] = ()
    certain: bool = False
    notes: tuple[Note, ...] = ()


def read_question(question: str, setting: Setting) -> Understanding:
    words = list(split_words(question)) if len(question) <= _LONGEST_QUESTION_CHARACTERS else []
    if not 0 < len(words) <= _LONGEST_QUESTION_WORDS:
        return Understanding(notes=(Note("not-understood", "this is not one short question"),))
    reader = _Reader(question, words, setting)
    try:
        readings = list(islice(reader.readings(), _MOST_READINGS + 1))
    except TooManyReadings:
        readings = None
    if readings is None or len(readings) > _MOST_READINGS:
        return Understanding(notes=(Note("ambiguous", "the question can be read in too many ways to list"),))
    if not readings:
        return Understanding(notes=tuple(reader.obstacles()))
    readings = _Sifter(setting.vocabulary).different(readings)
    notes = [Note("uncertain-reading", doubt) for reading in readings for doubt in reading.doubts]
    if len(readings) > 1:
        rules = "; ".join(str(reading.query) for reading in readings)
        notes.insert(0, Note("ambiguous", f"the question can be read in {len(readings)} ways: {rules}"))
    return Understanding(tuple(reading.query for reading in readings), not notes, tuple(dict.fromkeys(notes)))


class _Reader:
    def __init__(self, question: str, words: list[Word], setting: Setting) -> None:
        self._setting = setting
        vocabulary, snapshot = setting.vocabulary, setting.vocabulary.snapshot
        count, first, last = snapshot.catalog.extent()
        record = Period(from_micros(first), from_micros(last)) if count else None
        quotations = [word for word in words if word.quoted]
        self._mentions = [
            mention
            for mention in find_periods(question, setting.now, snapshot.zone, record)
            if not any(_overlap(word, mention) for word in quotations)
        ]
        if not question.isupper():
            words = [self._shielded(word) for word in words]
        self._words = _without(words, _COURTESIES)
        for opening in _OPENINGS:
            # "OK events by host" opens with a value.
            start = tuple(word.key for word in self._words[: len(opening)])
            if start == opening and self._words[len(opening) :] and not vocabulary.values_like(start[0]):
                self._words = self._words[len(opening) :]
        if [word.key for word in self._words[:2]] == ["tell", "me"] and self._words[2:]:
            self._words = self._words[2:]
        self._undated = [word for word in self._words if not any(_overlap(word, m) for m in self._mentions)]
        if len(self._mentions) == 2:
            between = range(self._mentions[0].end, self._mentions[1].start)
            self._undated = [
                w for w in self._undated if w.start not in between or w.key not in ("and", "but")
            ]
        keys = {word.key for word in self._words}
        self._tenses = {tense: True for tense, signs in _TENSES.items() if not keys.isdisjoint(signs)}
        self._stuck_at: Sequence[Word] = ()

    def _shielded(self, word: Word) -> Word:
        """A stored value in capitals, such as the level LOG or the state OR, is no word of the grammar."""
        if word.quoted or len(word.text) < 2 or not word.text.isupper():
            return word
        stored = any(value == word.text for _, value in self._setting.vocabulary.values_like(word.text))
        return word._replace(key=word.text) if stored else word

    def readings(self) -> Iterator[Reading]:
        # What looks like a date may be a stored value too, so the question is read both ways.
        if self._mentions and self._dates_may_be_values():
            yield from self._read(self._words, [None])
        periods = _periods(self._mentions)
        yield from self._read(self._undated, periods)
        if len(self._mentions) == 1 and tuple(word.key for word in self._undated[-3:]) == _AT_THE_END:
            # State has a value at the end of February. Events "at the end of" it lie in no clear period.
            closing = [Period(None, period.until) for period in periods if period and period.until]
            yield from (r for r in self._read(self._undated[:-3], closing) if r.query.op in STATE_OPERATIONS)

    def _dates_may_be_values(self) -> bool:
        places = [place for place, word in enumerate(self._words) if word not in self._undated]
        nearby = self._words[max(min(places, default=0) - 2, 0) : max(places, default=0) + 3]
        return all(word.text.isdigit() or word in self._undated for word in self._unknown(nearby))

    def _read(self, words: list[Word], periods: Sequence[Period | None]) -> Iterator[Reading]:
        plain = _without(words, _EMPHASES)
        for variant in [words, plain] if plain != words else [words]:
            parser = Parser(GRAMMAR, Terminals(variant, self._setting.vocabulary).by_name(), variant)
            meanings = parser.meanings("question")
            self._stuck_at = variant[parser.furthest :]
            for meaning, period in product(meanings, periods):
                if variant is words or meaning["op"] not in STATE_OPERATIONS:
                    yield from readings_of(meaning.having(**self._tenses), period, self._setting)

    def obstacles(self) -> Iterator[Note]:
        """Why there is no reading."""
        words = _without(self._undated, _EMPHASES)
        negations = [word for word in words if word.negates]
        alternatives = [word for word in words if word.key in ("or", "either")]
        unknown = [word for word in self._meaningless(words) if word not in negations + alternatives]
        if negations:
            yield Note("negation", f"a question with {_listed(negations)} is not answered exactly")
        if alternatives:
            yield Note("alternatives", f"a question with {_listed(alternatives)} is not answered exactly")
        if unknown:
            yield Note("not-understood", f"not understood: {_listed(unknown)}{self._hint(unknown)}")
        elif not _periods(self._mentions):
            dates = [word for word in self._words if any(_overlap(word, m) for m in self._mentions)]
            yield Note("not-understood", f"these do not make one period: {_listed(dates)}")
        elif not negations and not alternatives:
            phrase = " ".join(word.text for word in self._stuck_at or words)
            yield Note("not-understood", f"not understood as part of a query: {quoted(phrase[:200])}")

    def _unknown(self, words: list[Word]) -> Iterator[Word]:
        terminals, known_until = Terminals(words, self._setting.vocabulary), 0
        symbols = (
            terminals.literal,
            terminals.plural,
            terminals.field,
            terminals.fact_field,
            terminals.ordinal,
        )
        is_mixed_case = any(word.text.islower() for word in words)
        for start, word in enumerate(words):
            known_until = max([known_until, *(end for symbol in symbols for end, _ in symbol(start))])
            # ERROR is a level that this log lacks, although "error" is a word of the grammar.
            is_ours = word.key in GRAMMAR_WORDS and not (word.text.isupper() and is_mixed_case)
            if start >= known_until and not is_ours and word.key not in FUNCTION_WORDS:
                yield word

    def _meaningless(self, words: list[Word]) -> Iterator[Word]:
        """The unknown words that are not a number, an id or another open symbol of the grammar either."""
        symbols, known_until = Terminals(words, self._setting.vocabulary).by_name(), 0
        for word in self._unknown(words):
            start = words.index(word)
            names = _WORD_SYMBOLS if word.text.isalpha() else _CODE_SYMBOLS
            known_until = max([known_until, *(end for name in names for end, _ in symbols[name](start))])
            if start >= known_until and not word.quoted and word.key not in SECONDS_IN:
                yield word

    def _hint(self, unknown: list[Word]) -> str:
        """The name that was probably meant, where one or two words were all that stood in the way."""
        if len(unknown) > 2:
            return ""
        columns = self._setting.vocabulary.columns
        names = [*(name.removeprefix(DATA_PREFIX) for name in columns), *self._setting.vocabulary.fact_fields]
        for column in columns.values():
            names += map(str, column.values if len(column.values) <= _NAMES_TO_COMPARE else ())
        guesses = [guess for word in unknown if (guess := nearest(word.text, names[:2_000], cutoff=0.75))]
        if guesses:
            return f"; the nearest known is {quoted(guesses[0])}"
        vocabulary, (first, *_) = self._setting.vocabulary, unknown
        keys = [word.key for word in self._words]
        counted = first.key.endswith("s") and keys[:2] == ["how", "many"]
        is_log = counted and len(vocabulary.kinds) == 1 and not vocabulary.is_chat
        return (
            f'; if each event is one of the {quoted(first.text[:60])}, ask about "events"' if is_log else ""
        )


def _overlap(word: Word, mention: Mention) -> bool:
    """The 's of "last week's" goes with the date."""
    return mention.start < word.end and word.start < mention.end + (word.key == "'s")


def _without(words: list[Word], phrases: Sequence[tuple[str, ...]]) -> list[Word]:
    keys = tuple(word.key for word in words)
    dropped = {
        start + offset
        for phrase in phrases
        if phrase[0] in keys
        for start in range(len(keys))
        if keys[start : start + len(phrase)] == phrase
        for offset in range(len(phrase))
    }
    return [word for position, word in enumerate(words) if position not in dropped]


def _periods(mentions: list[Mention]) -> Sequence[Period | None]:
    """One date, or one that opens a period and one that closes it."""
    if len(mentions) < 2:
        return mentions[0].readings if mentions else [None]
    if len(mentions) > 2:
        return []
    both_orders = (*product(*(m.readings for m in mentions)), *product(*(m.readings for m in mentions[::-1])))
    return [
        Period(opening.since, closing.until)
        for opening, closing in both_orders
        if not opening.until and not closing.since and opening.since and closing.until
        if opening.since < closing.until
    ]


def _listed(words: Sequence[Word]) -> str:
    texts = list(dict.fromkeys(quoted(word.text[:60]) for word in words))
    return ", ".join(texts[:_MOST_WORDS_NAMED]) + (" and more" if texts[_MOST_WORDS_NAMED:] else "")


class _Sifter:
    """Tells readings that differ from those that only spell the same thing another way."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._masks: dict[str, Mask] = {}

    def different(self, readings: list[Reading]) -> list[Reading]:
        # "The latest status" is the committed one, not the last event of a kind called status.
        readings = [reading for reading in readings if reading.query.op == "fact"] or readings
        readings.sort(key=lambda reading: (len(reading.doubts), len(reading.query.filter.contains)))
        readings = list({repr(reading.query): reading for reading in reversed(readings)}.values())[::-1]
        if len(readings) == 1:
            return readings
        kept: dict[Hashable, Reading] = {}
        for reading in readings:
            if not (reading.rival and any(self._adds_nothing(reading.query, k.query) for k in kept.values())):
                kept.setdefault(self._essence(reading.query), reading)
        return list(kept.values())

    def _mask(self, where: Filter) -> Mask:
        if (key := repr(where)) not in self._masks:
            self._masks[key] = self._vocabulary.snapshot.select(where)
        return self._masks[key]

    def _adds_nothing(self, rival: Query, query: Query) -> bool:
        """Whether the word is only in the text of events that have the value anyway."""
        sides = ((rival.filter, query.filter), (rival.then or EVERYTHING, query.then or EVERYTHING))
        return _shape(rival) == _shape(query) and not any(self._elsewhere(*side).any() for side in sides)

    def _elsewhere(self, rival: Filter, where: Filter) -> Mask:
        """Talk about a log's errors, the question itself among it, is not one more error."""
        ours, talk = self._mask(where), self._mask(_TURNS)
        others = self._mask(rival) & ~ours
        return others if (ours & talk).any() else others & ~talk

    def _essence(self, query: Query) -> Hashable:
        state, field = self._vocabulary.state, query.field or ""
        if query.op == "fact":
            fact = state.get(query.subject or "", field, as_of=query.as_of)
            return _shape(query), fact and quoted(fact.value)
        if query.op == "subjects":
            return _shape(query), tuple(state.subjects(field, query.value, as_of=query.as_of))
        filters = (query.filter, query.then or EVERYTHING, query.within)
        interval = (query.filter.since, query.filter.until) if query.op == "rate" else None
        return _shape(query), interval, *(np.packbits(self._mask(where)).tobytes() for where in filters)


def _shape(query: Query) -> str:
    """All of a query but the events and the moment that it is about."""
    return repr(
        replace(
            query,
            filter=EVERYTHING,
            then=None if query.then is None else EVERYTHING,
            within=EVERYTHING,
            as_of=None,
        )
    )
