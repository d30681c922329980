"""What a reading is about: its head noun, the values that it names, and the events that it selects."""

import numpy as np

from onceward.english import lexicon
from onceward.english.clause import Parts, Reading
from onceward.english.links import Link, Rows, Test, Verb
from onceward.english.vocabulary import TOOL_CALLED
from onceward.english.words import forms
from onceward.query.plans import COUNT, Aggregate, Share, is_timed
from onceward.query.predicates import sole_condition
from onceward.query.roles import is_participle
from onceward.query.terms import TEXT, TIME, Term


class Focus:
    def __init__(self, reading: Reading) -> None:
        self.plan, self.parts = plan, parts = reading.plan, reading.parts
        self.vocabulary, self.sentence = parts.vocabulary, parts.sentence
        self.relations, self.profile = parts.vocabulary.relations, parts.vocabulary.profile
        self.mask = self.relations.mask(plan.tests)
        self.aggregate = aggregate = plan if isinstance(plan, Aggregate) else Aggregate(measures=())
        self.verbs = parts.of(Verb)
        # The tests that say "this column has this value".
        simple = (each for test in parts.tests for each in test.simplest)
        self.values = [t for t in simple if (c := sole_condition(t.predicate)) and c.op in ("eq", "in")]
        self.is_timed = is_timed(plan) or any(test.path == TIME for test in parts.tests)
        # The column whose different values are counted or listed, in place of events.
        counted = [measure.term for measure in aggregate.measures if measure.op == "distinct"]
        things = counted[0] if counted else aggregate.by if aggregate.give in ("groups", "count") else None
        self.things = things.path if things and type(things) is Term and things.path != TEXT else None
        self.counts_rows = (aggregate.measures == (COUNT,) and not self.things) or isinstance(plan, Share)
        self.head = head = self._head()
        self.noun = head.noun if isinstance(head, Rows) else forms(head.word)[-1] if head else ""

    def _head(self) -> Link | None:
        """The first word for the rows, for things, or for a value that stands for its rows."""
        heads: list[Link] = [test for test in self.parts.tests if test.plural or test.path == "kind"]
        heads += [noun for noun in self.parts.nouns if noun.term.path == self.things or noun.plural]
        if heads := [*self.parts.rows, *heads]:
            return min(heads, key=lambda link: link.start)
        sorts = (test for test in self.values if self.is_sort(test))
        return next((t for t in sorts if not is_participle(t.text) and t.word not in ("fail", "pass")), None)

    def is_sort(self, test: Test) -> bool:
        """Whether the value says what sort of event a row is."""
        profile = self.profile(test.path)
        return profile.is_sort or profile.is_http_status or test.path == TOOL_CALLED

    def holds(self, path: str, *values: object) -> bool:
        """Whether any selected event has one of these values."""
        column = self.vocabulary.column(path)
        codes = [code for value in values if (code := column.code(str(value))) is not None]
        return bool(codes and self.relations.counts(path, self.mask)[codes].any())

    def varies(self, path: str) -> bool:
        """Whether the selected events have more than one value of the column."""
        return bool(np.count_nonzero(self.relations.counts(path, self.mask)) > 1)


def said_direction(test: Test, parts: Parts) -> str | None:
    """Whether the question has the events come "from" a value, or go "to" it."""
    later = (key for key in parts.sentence.keys[test.end :] if key not in ("ever", "last", "first"))
    verb, is_subject = next(later, ""), test.leads_with("did", "has", "have", "does")
    if test.leads_with("to", "into") or (is_subject and verb in ("get", "got", "receive", "received")):
        return "to"
    acts = is_subject and "path" not in lexicon.VERBS.get(verb, ("path",))
    return "from" if test.leads_with("from", "by") or acts else None
