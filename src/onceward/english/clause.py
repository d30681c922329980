"""A cover's links by the part that each can play, and the reading that is made of them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from onceward.core.filters import Filter
from onceward.english.guesses import Near, measures_for
from onceward.english.lexicon import AUXILIARIES, INTENSIVE, CueKind
from onceward.english.links import Choices, Cue, Link, Noun, Number, Remark, Rows, Test, Unknown, Verb
from onceward.english.sentence import AnyLink, Sentence
from onceward.english.signals import Signal, are_sure, score
from onceward.english.vocabulary import Vocabulary
from onceward.english.words import forms, stem
from onceward.query.plans import Aggregate, Plan
from onceward.query.predicates import Predicate, condition
from onceward.query.terms import TEXT, TIME, Derived, Duration, Product, Term
from onceward.views.state import State

# These ask for no more than the rest of the question does.
_IDLE_CUES: tuple[CueKind, ...] = ("which", "list", "ever", "total", "now")
_GROUPING = ("by", "per", "each", "every")


class Setting(NamedTuple):
    """What a question is asked against: the memory, the caller's filter, the moment, and words' meanings."""

    vocabulary: Vocabulary
    state: State
    within: Filter
    now: datetime
    near: Near


@dataclass(slots=True)
class Reading:
    """A plan, and what speaks against it. `unread` are the links that have no part in it."""

    plan: Plan
    parts: "Parts"
    signals: tuple[Signal, ...]
    doubts: tuple[str, ...]
    unread: tuple[Link, ...]

    @property
    def fits(self) -> bool:
        return are_sure(self.signals)

    @property
    def rank(self) -> tuple[bool, float, int]:
        """A key to sort readings by, the best first."""
        return not self.fits, -score(self.signals), len(self.doubts)


class Parts:
    def __init__(self, links: Sequence[Link], sentence: Sentence, setting: Setting) -> None:
        self.links = links
        self.sentence = sentence
        self.setting = setting
        self.vocabulary = setting.vocabulary
        self.cues, self.tests = self.of(Cue), self.of(Test)
        self.rows, self.nouns = self.of(Rows), self.of(Noun)
        # What to group by, as in "per host" and "daily", and the nouns that are free for another part.
        marked = (n for n in self.nouns if n.leads_with(*_GROUPING) or n.word.endswith("ly"))
        self.group = next(marked, None)
        joined = (
            n for n in self.nouns if self.group and n.start == self.group.end + 1 and n.lead == ("and",)
        )
        self.second_group = next(joined, None)
        grouped = [noun.term for noun in (self.group, self.second_group) if noun]
        self.free = [noun for noun in self.nouns if noun.term not in grouped]
        self.measures = [noun for noun in self.free if self.is_measure(noun)]
        is_inverted = sentence.key(0) in (*AUXILIARIES, "anything") and not self.cue("which", "count")
        self.is_yes_or_no = is_inverted or "any" in sentence.keys[: links[0].start if links else 0]

    def of(self, kind: type[AnyLink]) -> list[AnyLink]:
        return [link for link in self.links if isinstance(link, kind)]

    def cue(self, *kinds: CueKind) -> Cue | None:
        return next((cue for cue in self.cues if cue.kind in kinds), None)

    def cues_of(self, *kinds: CueKind) -> list[Cue]:
        return [cue for cue in self.cues if cue.kind in kinds]

    def with_links(self, links: Sequence[Link]) -> "Parts":
        return Parts(links, self.sentence, self.setting)

    def replacing(self, old: Link, new: Link) -> "Parts":
        return self.with_links([new if link is old else link for link in self.links])

    def is_measure(self, noun: Noun) -> bool:
        """Tells whether a noun stands for numbers to measure.

        Orders and users do not, though their ids are numbers.
        """
        if type(noun.term) is not Term:
            return isinstance(noun.term, Duration | Product)
        name, held = self.vocabulary.name(noun.term.path), self.vocabulary.profile(noun.term.path).type
        if not held.is_number or name.noun in forms(noun.word) or (noun.plural and name.words[-1] == "id"):
            return False
        is_plural_of_name = noun.plural and forms(noun.word)[-1] == name.words[-1] != noun.word
        is_compared = any(cue.argument != "sum" for cue in self.cues_of("stat", "extreme"))
        is_compared = is_compared or bool(
            self.cue("top") and not self.nouns[1:] and not (self.tests or self.rows)
        )
        return is_compared or not (is_plural_of_name and held.kind == "integer")

    @property
    def is_intensive(self) -> bool:
        """Whether the question's measure is one that has no total, as a temperature has none."""
        return any(INTENSIVE.intersection(noun.text.lower().split()) for noun in self.nouns)

    @cached_property
    def how_many(self) -> Number | None:
        """The number in "top 5" or "the last three"."""
        numbers = (n for n in self.of(Number) if not n.unit and n.value in range(2, 1_001))
        last_plural = max((link.start for link in self.links if link.plural), default=0)
        return next((number for number in numbers if self.cue("top") or number.start < last_plural), None)

    @cached_property
    def guessed_rows(self) -> Unknown | None:
        """Returns the unknown noun that may be the rows' name, in a log with one sort of row."""
        if self.vocabulary.kinds[1:] or not self.vocabulary.is_log or any(rows.plural for rows in self.rows):
            return None
        nouns = [link for link in self.of(Unknown) if link.signals[0].name == "unknown_word"]
        picks = {cue.end + gap for cue in self.cues_of("ordinal", "extreme", "which") for gap in (0, 1)}
        likeliest = [noun for noun in nouns if noun.plural]
        likeliest += [n for n in nouns if n.leads_with("a", "an", "the", "each", "per") or n.start in picks]
        likeliest += [noun for noun in nouns if any(measure.start == noun.end for measure in self.measures)]
        return next(iter(likeliest), None)

    @cached_property
    def row_nouns(self) -> list[Link]:
        kinds = (test for test in self.tests if test.path == "kind")
        return [*self.rows, *kinds, *filter(None, [self.guessed_rows])]

    def grouped(self, group: Noun | None) -> tuple[Aggregate, list[Remark]]:
        """A count by the groups that are named, or by the values that are compared, as in "cash vs card"."""
        plan, second = Aggregate(tests=self.predicates()), self.second_group
        if group:
            return replace(plan, by=group.term, and_by=second.term if second else None), [group, second]
        compared = (test for test in self.tests if test.members and test.path not in ("", TEXT, TIME))
        test = next(compared, None) if self.sentence.has("vs", "versus", "compare", "compared") else None
        return replace(plan, by=Term(test.path)) if test else plan, []

    def predicates(self, without: Collection[Link] = ()) -> tuple[Predicate, ...]:
        found = [rows.predicate for rows in self.rows if rows.predicate and rows not in without]
        found += [test.predicate for test in self.tests if test not in without]
        for family in (noun for noun in self.nouns if noun.members):
            if len(family.members) < len(self.vocabulary.column("subject").values):
                found.append(condition("subject", "in", family.members))
        return tuple(dict.fromkeys(found))

    def reading(self, plan: Plan, *remarks: Remark) -> Reading:
        """All tests, verbs and nouns for the rows count as used, and so does a second mention of a term."""
        terms = [noun.term for noun in self.nouns if noun in remarks]
        used = {*remarks, *(noun for noun in self.nouns if noun.term in terms), *self.cues_of(*_IDLE_CUES)}
        whole, unread = Link().mark(*remarks, Signal("links", len(self.links))), []
        guessed = self.guessed_rows and stem(self.guessed_rows.word)
        for link in self.links:
            if isinstance(link, Unknown) and stem(link.word) == guessed:
                whole.mark(Signal("guessed_rows", 1 + bool(self.vocabulary.row_nouns)))
            elif link in used or isinstance(link, Test | Rows | Verb):
                whole.mark(*link.signals, *link.doubts)
            else:
                whole.mark(*link.signals, not isinstance(link, Unknown) and Signal("unused"))
                unread.append(link)
        return Reading(plan, self, whole.signals, whole.doubts, tuple(unread))

    def implied_measures(self, cue: Cue) -> Choices[Term]:
        """What "the slowest" or "how long" may measure, where no column is named."""
        vocabulary = self.vocabulary
        near = [Term(path) for path, value, _ in self.setting.near.get(cue.word, ()) if not value]
        terms = [*measures_for(cue.measure, vocabulary), *near]
        terms = [term for term in terms if isinstance(term, Derived) or term.path in vocabulary.measures]
        for rank, term in enumerate(terms):
            is_sure = cue.measure == "took" and not terms[1:] and type(term) is Term
            yield term, [not is_sure and Signal("implied", 1 + 0.2 * rank)]
        if not terms:
            for path in vocabulary.measures[:3]:
                yield Term(path), [Signal("implied", 1 + len(vocabulary.measures[:6]))]
