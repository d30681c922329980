"""From a question to its ranked readings."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from onceward.core.queries import Query
from onceward.core.results import Note
from onceward.core.values import nearest, quoted
from onceward.english import signals
from onceward.english.clause import Parts, Reading, Setting
from onceward.english.conditions import with_tests
from onceward.english.data_checks import data_doubts
from onceward.english.focus import Focus, said_direction
from onceward.english.guesses import Meanings, link_guesses
from onceward.english.lexicon import AUXILIARIES, MINOR_WORDS
from onceward.english.linker import Linker
from onceward.english.links import Cue, FactName, Link, Noun, Owned, Test, Unknown
from onceward.english.occurrences import Asked, about_occurrences
from onceward.english.operations import about_operations
from onceward.english.order import about_events
from onceward.english.sentence import Sentence
from onceward.english.signals import SECOND_CHOICE, Signal
from onceward.english.state import about_state, link_state
from onceward.english.word_checks import word_doubts
from onceward.english.words import forms, looks_like_a_code, split_words
from onceward.query.plans import Aggregate, Ready, Share
from onceward.query.predicates import containing
from onceward.query.terms import TEXT, label_of
from onceward.query.translation import Translator, Untranslatable
from onceward.views.occurrences import Occurrence, occurrences
from onceward.views.state.owner import owner_of

LONGEST_QUESTION_CHARACTERS = 2_000
LONGEST_QUESTION_WORDS = 40
_MOST_READINGS = 12
_MOST_WORDS_NAMED = 8
_NAMES_TO_COMPARE = 200
_NO_QUERY = "a reading fits, but it needs SQL that the rules cannot write, such as over the items of a list"
_VITAL = ("count", "times", "share", "not", "missing", "more")
# The cues of a question that wants a number, which no sample of events can give.
_NUMERIC = ("count", "times", "how-much", "stat", "extreme", "most", "top", "share", "rate")


class Candidate(NamedTuple):
    """A reading, ready to run. It `fits` if it accounts for every word; `notes` say what speaks against it.

    A result of more than `most_rows` rows is a tie. For a plain count, `counted` stands for its events: two
    counts of different events do not agree, though they may be equal.
    """

    query: Query
    rule: str
    fits: bool
    notes: tuple[Note, ...]
    signals: tuple[Signal, ...]
    most_rows: int | None
    counted: bytes | None


class Understanding(NamedTuple):
    """The readings, best first, or else `notes` on why there is none."""

    candidates: tuple[Candidate, ...] = ()
    notes: tuple[Note, ...] = ()
    is_about_numbers: bool = False
    occurrences: Sequence[Occurrence] = ()


class Reader:
    """Reads one question within one snapshot."""

    def __init__(self, question: str, setting: Setting) -> None:
        words = list(split_words(question)) if len(question) <= LONGEST_QUESTION_CHARACTERS else []
        self._question, self._setting, self._vocabulary = question, setting, setting.vocabulary
        self._sentence = sentence = Sentence(question, words if len(words) <= LONGEST_QUESTION_WORDS else [])
        if sentence.words:
            Linker(sentence, setting.vocabulary).link(setting.now)
            link_state(sentence, setting)
        self._unknown = [Unknown(text=sentence.words[place].text) for place in sentence.unlinked()]

    def meanings(self) -> Meanings | None:
        """The words worth looking up by meaning. With any such word, no answer is exact anyway."""
        cues = self._sentence.of(Cue)
        words = [link.word for link in self._unknown if link.word.isalpha() and link.word not in MINOR_WORDS]
        words += [cue.word for cue in cues if cue.kind == "extreme" and cue.measure == "?"]
        is_question = cues or self._sentence.key(0) in AUXILIARIES
        is_worth_it = words and is_question and self._vocabulary.has_data and self._vocabulary.is_log
        return Meanings(self._vocabulary, words) if is_worth_it else None

    def read(self) -> Understanding:
        sentence, vocabulary = self._sentence, self._vocabulary
        if not sentence.words:
            return Understanding(notes=(Note("not-understood", "this is not one short question"),))
        readings = self._ranked() if not self._unknown or sentence.of(FactName) else []
        # What people said is not guessed at: a count of their words is no answer about their lives.
        if not any(reading.fits for reading in readings) and vocabulary.is_log:
            link_guesses(sentence, vocabulary, self._setting.near)
            readings = self._ranked()
        candidates, failures = self._candidates(list(filter(self._is_worth_offering, readings)))
        done = about_operations(self._question, self._setting)
        candidates = (
            *(Candidate(q, rule, True, notes, (), None, None) for q, rule, notes in done),
            *candidates,
        )
        unread = self._unknown or (readings[0].unread if readings else ())
        is_numeric = any(cue.kind in _NUMERIC for cue in sentence.of(Cue)) and bool(
            candidates or vocabulary.is_log
        )
        asked = Asked() if any(candidate.fits for candidate in candidates) else self._about_occurrences()
        if asked.sql:
            query = Query("sql", self._setting.within, sql=asked.sql)
            candidates, is_numeric = (Candidate(query, asked.rule, False, (), (), None, None),), False
        notes = () if candidates else failures or (self._not_understood(unread),)
        return Understanding(candidates, notes, is_numeric, asked.found)

    def _about_occurrences(self) -> Asked:
        snapshot = self._vocabulary.snapshot
        known = occurrences(snapshot, self._setting.within)
        return about_occurrences(self._sentence, known, owner_of(snapshot)) if known else Asked()

    def _is_worth_offering(self, reading: Reading) -> bool:
        may_guess = self._vocabulary.is_log or (isinstance(reading.plan, Ready) and not reading.unread)
        # With one of these left out, it answers another question, or the opposite one.
        if any(isinstance(link, Cue) and link.kind in _VITAL for link in reading.unread):
            return False
        return reading.fits or (may_guess and signals.score(reading.signals) >= signals.LEAST_SCORE)

    def _ranked(self) -> list[Reading]:
        best: dict[str, Reading] = {}
        for reading in sorted(self._readings(), key=lambda reading: reading.rank):
            if len(best) < 2 * _MOST_READINGS:
                best.setdefault(repr(reading.plan), reading)
        fitting = [reading for reading in best.values() if reading.fits]
        # "The latest status" is the committed one, not that of the last event.
        facts = [each for each in fitting if isinstance(each.plan, Ready) and each.plan.ready.op == "fact"]
        readings = facts or fitting or list(best.values())
        for reading in readings:
            self._check(reading)
        return sorted(readings, key=lambda reading: reading.rank)[:_MOST_READINGS]

    def _check(self, reading: Reading) -> None:
        """Adds what only the events can say against a reading."""
        plan = reading.plan
        tests = plan.all_tests if isinstance(plan, Share) else plan.tests
        is_known_absent = any(name == "absent" for name, _ in reading.signals)
        if not is_known_absent and not self._vocabulary.relations.mask(tests).any():
            reading.signals += (Signal("no_rows", 0.3 if reading.parts.is_yes_or_no else 1),)
        if reading.fits and not isinstance(plan, Ready):
            focus = Focus(reading)
            reading.doubts += (*word_doubts(focus), *data_doubts(focus))

    def _readings(self) -> Iterator[Reading]:
        for linked in self._sentence.covers():
            if any(isinstance(link, FactName) for link in linked):
                yield from about_state(Parts(linked, self._sentence, self._setting))
                continue
            cover = tuple(self._sentence.unknown(n.start) if isinstance(n, Owned) else n for n in linked)
            for links in with_tests(cover, self._vocabulary):
                parts = Parts(links, self._sentence, self._setting)
                tests = (each for test in parts.tests for each in test.simplest)
                if not any(self._is_misdirected(test, parts) for test in tests):
                    for each in (parts, *self._with_text_for_a_value(parts)):
                        yield from about_events(each)

    def _is_misdirected(self, test: Test, parts: Parts) -> bool:
        """Whether "from Oslo" was linked to the destination, though the origin holds Oslo too."""
        others = (link for link in self._sentence.links[test.start] if isinstance(link, Test))
        rivals = [link.path for link in others if link.end == test.end and link.path != test.path]
        said = said_direction(test, parts) if rivals and test.path and not test.named else None
        direction = self._vocabulary.direction
        return bool(said and direction(test.path) != said and said in map(direction, rivals))

    def _with_text_for_a_value(self, parts: Parts) -> Iterator[Parts]:
        """Also reads a value as a word of the text, as "errors" may be the level ERROR or that word."""
        vocabulary, relations = self._vocabulary, self._vocabulary.relations
        for test in (
            t for t in parts.tests if isinstance(t.value, str) and ("." in t.path or t.path == "tags")
        ):
            is_spelt_so = test.text == test.value or looks_like_a_code(test.text)
            is_placed = test.named or test.signals or test.leads_with("from", "on", "in", "by", "to", "for")
            if is_spelt_so or is_placed or (vocabulary.snapshot.sources and not test.plural):
                continue
            word = forms(test.text)[-1] if test.plural else test.text
            if word.lower() not in vocabulary.lines(TEXT):
                continue
            rival, own = containing(TEXT, word), relations.mask([test.predicate])
            elsewhere = relations.mask([rival, *parts.predicates(without=[test])]) & ~own
            if vocabulary.speaker == "role" and not relations.counts("role", own).any():
                elsewhere &= relations.codes("role") < 0  # talk about a log's errors is not one more error
            if elsewhere.any():
                yield parts.replacing(
                    test, Test(rival, TEXT, word, plural=test.plural).of(test, SECOND_CHOICE)
                )

    def _candidates(self, readings: list[Reading]) -> tuple[tuple[Candidate, ...], tuple[Note, ...]]:
        """The readings that can be run, and a note if one that fits cannot."""
        translator, written = Translator(self._vocabulary.snapshot), []
        failures: tuple[Note, ...] = ()
        for reading in readings:
            try:
                written.append((reading, *reading.plan.query(translator, self._setting.within)))
            except Untranslatable:
                failures = (Note("reading-failed", _NO_QUERY),) if reading.fits else failures
        candidates = []
        for reading, query, rule in written:
            plan, notes, counted = reading.plan, (*self._notes(reading), *failures), None
            if reading.fits and written[1:] and plan == Aggregate(tests=plan.tests):
                counted = self._vocabulary.relations.mask(plan.tests).tobytes()
            candidates.append(
                Candidate(query, rule, reading.fits, notes, reading.signals, plan.most_rows, counted)
            )
        return tuple(candidates), failures

    def _notes(self, reading: Reading) -> Iterator[Note]:
        if reading.unread:
            yield self._not_understood(reading.unread)
        used = (link for link in reading.parts.links if link not in reading.unread)
        guesses = "; ".join(_guess_in_words(link) for link in used if not signals.are_sure(link.signals))
        if guesses or not (reading.fits or reading.unread):
            yield Note("guessed", guesses or "a column or an event is left unsaid")
        yield from (Note("uncertain-reading", doubt) for doubt in dict.fromkeys(reading.doubts))

    def _not_understood(self, links: Sequence[Link]) -> Note:
        if not links:
            return Note("not-understood", "the words make no query")
        texts = list(dict.fromkeys(quoted(link.text[:60]) for link in links))
        listed = ", ".join(texts[:_MOST_WORDS_NAMED]) + (" and more" if texts[_MOST_WORDS_NAMED:] else "")
        # Where one or two words were all that stood in the way, a name was probably misspelt.
        words = (link.text for link in links if isinstance(link, Unknown) and len(links) < 3)
        hint = next((f"; the nearest known is {quoted(n)}" for n in map(self._nearest_name, words) if n), "")
        return Note("not-understood", f"not understood: {listed}{hint}")

    def _nearest_name(self, word: str) -> str | None:
        vocabulary, names = self._vocabulary, list(map(label_of, self._vocabulary.paths))
        for path in vocabulary.worded:
            if len(values := vocabulary.column(path).values) <= _NAMES_TO_COMPARE:
                # Only those that the caller's filter lets through.
                counts = vocabulary.relations.counts(path, vocabulary.relations.mask(()))
                names += (str(value) for value, count in zip(values, counts, strict=True) if count)
        alike = (
            name for name in names if abs(len(name) - len(word)) < 3 and name[:1].lower() == word[0].lower()
        )
        return nearest(word, alike, 0.8)


def _guess_in_words(link: Link) -> str:
    match link:
        case Noun(meant) | Test(meant):
            return f"{quoted(link.text[:60])} is taken for {meant}"
    return f"{quoted(link.text[:60])} is taken for {'a measure' if isinstance(link, Cue) else 'the events'}"
